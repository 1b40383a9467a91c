groups:
  - name: zonespread
    rules:
      - alert: ZonespreadDown
        expr: absent(zonespread_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica is up, so new pods get no zone rules."
          runbook_url: docs/runbooks.md#zonespreaddown
      - alert: ZonespreadFailingOpen
        # The API server's own count. Its series appears with the first miss, which shows as no increase.
        expr: |
          sum(increase(apiserver_admission_webhook_fail_open_count{name="pods.zonespread.dev"}[10m])) > 0
          or sum(apiserver_admission_webhook_fail_open_count{name="pods.zonespread.dev"}
            unless apiserver_admission_webhook_fail_open_count{name="pods.zonespread.dev"} offset 10m) > 0
        labels: {severity: warning}
        annotations:
          summary: "The API server admitted pods without an answer. Run zonespread doctor."
          runbook_url: docs/runbooks.md#zonespreadfailingopen
      - alert: ZonespreadRefusing
        expr: sum by (reason) (increase(zonespread_refusals_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Calls keep going unanswered: {{ $labels.reason }}."
          runbook_url: docs/runbooks.md#zonespreadrefusing
      - alert: ZonespreadPanics
        expr: sum(increase(zonespread_panics_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The webhook panicked. Its log has the place."
          runbook_url: docs/runbooks.md#zonespreadpanics
      - alert: ZonespreadSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(zonespread_review_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One review in a hundred takes over 250 ms."
          runbook_url: docs/runbooks.md#zonespreadslow
      - alert: ZonespreadConfigNotInForce
        expr: max by (reason) (zonespread_config_errors) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Config is {{ $labels.reason }}. A restart loses its last good version."
          runbook_url: docs/runbooks.md#zonespreadconfignotinforce
      - alert: ZonespreadConfigDiverged
        expr: count(count by (revision) (zonespread_config_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The replicas have different configs in force, so pods are treated differently by each."
          runbook_url: docs/runbooks.md#zonespreadconfigdiverged
      - alert: ZonespreadWatchStale
        expr: max by (watch) (zonespread_watch_staleness_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: "Changes to {{ $labels.watch }} are not being seen."
          runbook_url: docs/runbooks.md#zonespreadwatchstale
      - alert: ZonespreadCertificateExpiring
        # Renewal is due with a third of the lifetime left, which for a short-lived certificate is less than a week.
        expr: |
          min(
            zonespread_certificate_expiry_timestamp_seconds - time() < 7 * 86400
            unless zonespread_certificate_expiry_timestamp_seconds - time()
              > (zonespread_certificate_expiry_timestamp_seconds - zonespread_certificate_start_timestamp_seconds) / 6
          )
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The certificate expires within a week, and has not been rotated."
          runbook_url: docs/runbooks.md#zonespreadcertificateexpiring
      - alert: ZonespreadPodWarnings
        expr: sum by (reason) (increase(zonespread_warnings_total{dry_run!="true"}[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: "Pods get a warning that only their controller sees: {{ $labels.reason }}."
          runbook_url: docs/runbooks.md#zonespreadpodwarnings
      - alert: ZonespreadCordonForgotten
        expr: max by (zone) (zonespread_cordons) > 0
        for: 24h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.zone }} has been cordoned for a day."
          runbook_url: docs/runbooks.md#zonespreadcordonforgotten
      - alert: ZonespreadPaused
        expr: max(zonespread_pauses) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "zonespread has been paused for an hour. Run zonespread resume to end that."
          runbook_url: docs/runbooks.md#zonespreadpaused
      # The rest need the cluster view. Every replica reports the whole cluster, so they never add replicas up.
      - alert: ZonespreadZoneSick
        expr: max by (zone, signal) (zonespread_zone_sick) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.zone }} is sick: {{ $labels.signal }}."
          runbook_url: docs/runbooks.md#zonespreadzonesick
      - alert: ZonespreadAddressesUnknown
        expr: min(zonespread_addresses_known) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A replica cannot read the page of free addresses, so a subnet could fill up unnoticed."
          runbook_url: docs/runbooks.md#zonespreadaddressesunknown
      - alert: ZonespreadPoolSkewed
        # A few pods, or one gang, cannot be even.
        expr: |
          max by (pool) (max by (pool, zone) (zonespread_pool_load))
            > 2 * min by (pool) (max by (pool, zone) (zonespread_pool_load))
          and sum by (pool) (max by (pool, zone, state) (zonespread_pool_pods{state!="waiting"})) >= 30
          unless max by (pool) (zonespread_gangs{state="whole"}) > 0 < 6
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "For an hour, one zone of {{ $labels.pool }} has had over twice the load of another."
          runbook_url: docs/runbooks.md#zonespreadpoolskewed
      - alert: ZonespreadPodsPending
        expr: max by (pool) (zonespread_pool_oldest_waiting_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Patched pods of {{ $labels.pool }} have had no node for over 15 minutes."
          runbook_url: docs/runbooks.md#zonespreadpodspending
      - alert: ZonespreadPodsMissed
        expr: max by (pool) (zonespread_missed_pods{age="recent"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "New pods of {{ $labels.pool }} should have been patched, and were not."
          runbook_url: docs/runbooks.md#zonespreadpodsmissed
      - alert: ZonespreadViewBlind
        expr: min(zonespread_view_synced) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A replica cannot see the cluster, so it only prefers zones and judges none."
          runbook_url: docs/runbooks.md#zonespreadviewblind
      - alert: ZonespreadZoneStalling
        # A stall lasts 180 s, and doubles each time that it comes back.
        expr: max by (zone) (zonespread_zone_stall_seconds) >= 720
        labels: {severity: warning}
        annotations:
          summary: "For the third time in a row, pods that were sent to {{ $labels.zone }} got no node in time."
          runbook_url: docs/runbooks.md#zonespreadzonestalling
      - alert: ZonespreadLeasesCapped
        expr: sum(increase(zonespread_lease_calls_total{outcome="capped"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Gangs keep getting no Lease because of a cap, so they may be split."
          runbook_url: docs/runbooks.md#zonespreadleasescapped
      - alert: ZonespreadFenceMissing
        expr: max by (zone) (zonespread_fence) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.zone }} has no fence, so pods that are pinned to other zones can land there."
          runbook_url: docs/runbooks.md#zonespreadfencemissing
      - alert: ZonespreadCostlyWork
        expr: max by (pool, zone) (zonespread_pool_costly_cpus) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Pods of {{ $labels.pool }} run in {{ $labels.zone }} in a worse class than another zone is getting."
          runbook_url: docs/runbooks.md#zonespreadcostlywork
      - alert: ZonespreadPinsReleased
        expr: max(zonespread_released_namespaces) > 0
        for: 2m
        labels: {severity: info}
        annotations:
          summary: "All pins of a namespace are released, so its gangs may be split. Run zonespread report -A."
          runbook_url: docs/runbooks.md#zonespreadpinsreleased
