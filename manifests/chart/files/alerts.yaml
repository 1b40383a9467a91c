groups:
  - name: zonespread
    rules:
      - alert: ZonespreadDown
        expr: absent(zonespread_build_info)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No replica is up, so new pods get no zone rules."}
      - alert: ZonespreadFailingOpen
        # The API server's own count. Its series appears with the first miss, which shows as no increase.
        expr: |
          sum(increase(apiserver_admission_webhook_fail_open_count{name="pods.zonespread.dev"}[10m])) > 0
          or sum(apiserver_admission_webhook_fail_open_count{name="pods.zonespread.dev"}
            unless apiserver_admission_webhook_fail_open_count{name="pods.zonespread.dev"} offset 10m) > 0
        labels: {severity: warning}
        annotations: {summary: "The API server admitted pods without an answer. Run zonespread doctor."}
      - alert: ZonespreadRefusing
        expr: sum by (reason) (increase(zonespread_refusals_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Calls keep going unanswered: {{ $labels.reason }}."}
      - alert: ZonespreadPanics
        expr: sum(increase(zonespread_panics_total[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "The webhook panicked. Its log has the place."}
      - alert: ZonespreadSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(zonespread_review_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One review in a hundred takes over 250 ms."}
      - alert: ZonespreadConfigNotInForce
        expr: max by (reason) (zonespread_config_errors) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Config is {{ $labels.reason }}. A restart loses its last good version."}
      - alert: ZonespreadConfigDiverged
        expr: count(count by (revision) (zonespread_config_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The replicas have different configs in force."}
      - alert: ZonespreadWatchStale
        expr: max by (watch) (zonespread_watch_staleness_seconds) > 300
        labels: {severity: warning}
        annotations: {summary: "Changes to {{ $labels.watch }} are not being seen."}
      - alert: ZonespreadCertificateExpiring
        expr: min(zonespread_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "The certificate expires within a week, and has not been rotated."}
      - alert: ZonespreadPodWarnings
        expr: sum by (reason) (increase(zonespread_warnings_total[30m])) > 0
        labels: {severity: info}
        annotations: {summary: "Pods get a warning that only their controller sees: {{ $labels.reason }}."}
      - alert: ZonespreadCordonForgotten
        expr: max by (zone) (zonespread_cordons) > 0
        for: 24h
        labels: {severity: info}
        annotations: {summary: "{{ $labels.zone }} has been cordoned for a day."}
