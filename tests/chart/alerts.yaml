rule_files: [../../manifests/chart/files/alerts.yaml]
tests:
  - name: a healthy install, with old faults and a fresh cordon, raises nothing
    interval: 1m
    input_series:
      - {series: 'zonespread_build_info{pod="a"}', values: 1x60}
      - {series: 'zonespread_config_info{pod="a",revision="1"}', values: 1x60}
      - {series: 'zonespread_config_info{pod="b",revision="1"}', values: 1x60}
      - {series: 'zonespread_config_errors{reason="rejected"}', values: 0x60}
      - {series: 'zonespread_refusals_total{reason="busy"}', values: 3x60}
      - {series: 'zonespread_warnings_total{reason="invalid_flag"}', values: 3x60}
      - {series: 'zonespread_warnings_total{reason="invalid_flag",dry_run="true"}', values: 0+1x60}
      - {series: zonespread_panics_total, values: 1x60}
      - {series: 'zonespread_watch_staleness_seconds{watch="configmaps"}', values: 45x60}
      - {series: zonespread_certificate_expiry_timestamp_seconds, values: 9000000x60}
      - {series: 'zonespread_cordons{zone="c"}', values: 1x60}
      - {series: 'zonespread_review_duration_seconds_bucket{le="0.1024"}', values: 0+100x60}
      - {series: 'zonespread_review_duration_seconds_bucket{le="+Inf"}', values: 0+100x60}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="pods.zonespread.dev"}', values: 2x60}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="another"}', values: 0+1x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 50m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'zonespread_config_info{pod="a",revision="1"}', values: 1x60}
      - {series: 'zonespread_config_info{pod="b",revision="2"}', values: 1x60}
      - {series: 'zonespread_config_errors{reason="rejected"}', values: 1x60}
      - {series: 'zonespread_refusals_total{reason="busy"}', values: 0+1x60}
      - {series: 'zonespread_warnings_total{reason="invalid_flag"}', values: 0+1x60}
      - {series: zonespread_panics_total, values: 0x45 1x15}
      - {series: 'zonespread_watch_staleness_seconds{watch="configmaps"}', values: 0+60x60}
      - {series: zonespread_certificate_expiry_timestamp_seconds, values: 90000x60}
      - {series: 'zonespread_review_duration_seconds_bucket{le="0.1024"}', values: 0+50x60}
      - {series: 'zonespread_review_duration_seconds_bucket{le="0.4096"}', values: 0+100x60}
      - {series: 'zonespread_review_duration_seconds_bucket{le="+Inf"}', values: 0+100x60}
      # One miss, which is also the series' first sample.
      - {series: 'apiserver_admission_webhook_fail_open_count{name="pods.zonespread.dev"}', values: _x45 1x15}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="ZonespreadDown"}', value: 1}
          - {labels: '{alertname="ZonespreadFailingOpen"}', value: 1}
          - {labels: '{alertname="ZonespreadRefusing"}', value: 1}
          - {labels: '{alertname="ZonespreadPanics"}', value: 1}
          - {labels: '{alertname="ZonespreadSlow"}', value: 1}
          - {labels: '{alertname="ZonespreadConfigNotInForce"}', value: 1}
          - {labels: '{alertname="ZonespreadConfigDiverged"}', value: 1}
          - {labels: '{alertname="ZonespreadWatchStale"}', value: 1}
          - {labels: '{alertname="ZonespreadCertificateExpiring"}', value: 1}
          - {labels: '{alertname="ZonespreadPodWarnings"}', value: 1}

  - name: a cordon is called forgotten after a day
    interval: 2m
    input_series:
      - {series: 'zonespread_cordons{zone="c",force="false"}', values: 1x800}
    alert_rule_test:
      - {alertname: ZonespreadCordonForgotten, eval_time: 23h, exp_alerts: []}
      - alertname: ZonespreadCordonForgotten
        eval_time: 25h
        exp_alerts:
          - exp_labels: {zone: c, severity: info}
            exp_annotations:
              summary: c has been cordoned for a day.
              runbook_url: docs/runbooks.md#zonespreadcordonforgotten

  - name: a certificate of two days is overdue only in its last eight hours
    interval: 2m
    input_series:
      - {series: zonespread_certificate_start_timestamp_seconds, values: 0x1400}
      - {series: zonespread_certificate_expiry_timestamp_seconds, values: 172800x1400}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="ZonespreadCertificateExpiring"}', eval_time: 39h, exp_samples: []}
      - expr: count(ALERTS{alertname="ZonespreadCertificateExpiring",alertstate="firing"})
        eval_time: 41h
        exp_samples: [{value: 1}]

  - name: the view's alerts name what is wrong and nothing else, whatever the number of replicas
    interval: 1m
    input_series:
      - {series: 'zonespread_build_info{pod="a"}', values: 1x90}
      - {series: 'zonespread_addresses_known{pod="a"}', values: 1x90}
      - {series: 'zonespread_addresses_known{pod="b"}', values: 0 1x59 0x30}
      - {series: 'zonespread_view_synced{pod="a"}', values: 1x90}
      - {series: 'zonespread_view_synced{pod="b"}', values: 0x2 1x57 0x30}
      - {series: 'zonespread_zone_sick{pod="a",zone="a",signal="nodesDown"}', values: 0x90}
      - {series: 'zonespread_zone_sick{pod="b",zone="a",signal="nodesDown"}', values: 0x90}
      - {series: 'zonespread_zone_sick{pod="a",zone="b",signal="podsNotStarting"}', values: 0x60 1x30}
      - {series: 'zonespread_zone_sick{pod="b",zone="b",signal="podsNotStarting"}', values: 0x60 1x30}
      - {series: 'zonespread_pool_oldest_waiting_seconds{pod="a",pool="even"}', values: 600x90}
      - {series: 'zonespread_pool_oldest_waiting_seconds{pod="b",pool="even"}', values: 600x90}
      - {series: 'zonespread_pool_oldest_waiting_seconds{pod="a",pool="stuck"}', values: 0+60x90}
      - {series: 'zonespread_pool_oldest_waiting_seconds{pod="b",pool="stuck"}', values: 0+60x90}
      - {series: 'zonespread_missed_pods{pod="a",pool="even",age="older"}', values: 9x90}
      - {series: 'zonespread_missed_pods{pod="b",pool="even",age="older"}', values: 9x90}
      - {series: 'zonespread_missed_pods{pod="a",pool="missed",age="recent"}', values: 0x60 2x30}
      - {series: 'zonespread_missed_pods{pod="b",pool="missed",age="recent"}', values: 0x60 2x30}
      - {series: 'zonespread_gangs{pod="a",pool="one-gang",state="whole"}', values: 1x90}
      - {series: 'zonespread_gangs{pod="b",pool="one-gang",state="whole"}', values: 1x90}
      - {series: 'zonespread_pool_load{pod="a",pool="even",zone="a"}', values: 50x90}
      - {series: 'zonespread_pool_load{pod="a",pool="even",zone="b"}', values: 30x90}
      - {series: 'zonespread_pool_load{pod="b",pool="even",zone="a"}', values: 50x90}
      - {series: 'zonespread_pool_load{pod="b",pool="even",zone="b"}', values: 30x90}
      - {series: 'zonespread_pool_pods{pod="a",pool="even",zone="a",state="running"}', values: 80x90}
      - {series: 'zonespread_pool_pods{pod="b",pool="even",zone="a",state="running"}', values: 80x90}
      - {series: 'zonespread_pool_load{pod="a",pool="skewed",zone="a"}', values: 50x90}
      - {series: 'zonespread_pool_load{pod="a",pool="skewed",zone="b"}', values: 0x90}
      - {series: 'zonespread_pool_load{pod="b",pool="skewed",zone="a"}', values: 50x90}
      - {series: 'zonespread_pool_load{pod="b",pool="skewed",zone="b"}', values: 0x90}
      - {series: 'zonespread_pool_pods{pod="a",pool="skewed",zone="a",state="running"}', values: 50x90}
      - {series: 'zonespread_pool_pods{pod="b",pool="skewed",zone="a",state="running"}', values: 50x90}
      - {series: 'zonespread_pool_load{pod="a",pool="small",zone="a"}', values: 20x90}
      - {series: 'zonespread_pool_load{pod="a",pool="small",zone="b"}', values: 0x90}
      - {series: 'zonespread_pool_load{pod="b",pool="small",zone="a"}', values: 20x90}
      - {series: 'zonespread_pool_load{pod="b",pool="small",zone="b"}', values: 0x90}
      - {series: 'zonespread_pool_pods{pod="a",pool="small",zone="a",state="running"}', values: 20x90}
      - {series: 'zonespread_pool_pods{pod="b",pool="small",zone="a",state="running"}', values: 20x90}
      - {series: 'zonespread_pool_load{pod="a",pool="one-gang",zone="a"}', values: 50x90}
      - {series: 'zonespread_pool_load{pod="a",pool="one-gang",zone="b"}', values: 0x90}
      - {series: 'zonespread_pool_load{pod="b",pool="one-gang",zone="a"}', values: 50x90}
      - {series: 'zonespread_pool_load{pod="b",pool="one-gang",zone="b"}', values: 0x90}
      - {series: 'zonespread_pool_pods{pod="a",pool="one-gang",zone="a",state="running"}', values: 50x90}
      - {series: 'zonespread_pool_pods{pod="b",pool="one-gang",zone="a",state="running"}', values: 50x90}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - expr: count by (alertname, pool, zone) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="ZonespreadZoneSick",zone="b"}', value: 1}
          - {labels: '{alertname="ZonespreadPoolSkewed",pool="skewed"}', value: 1}
          - {labels: '{alertname="ZonespreadPodsPending",pool="stuck"}', value: 1}
          - {labels: '{alertname="ZonespreadPodsMissed",pool="missed"}', value: 1}
          - {labels: '{alertname="ZonespreadViewBlind"}', value: 1}
          - {labels: '{alertname="ZonespreadAddressesUnknown"}', value: 1}
  - name: pins, stalls, caps and a pause
    interval: 1m
    input_series:
      - {series: 'zonespread_build_info{pod="a"}', values: 1x90}
      - {series: 'zonespread_pauses{pod="a"}', values: 1x90}
      - {series: 'zonespread_fence{pod="a",zone="a"}', values: 1x8 0x2 1x79}
      - {series: 'zonespread_fence{pod="a",zone="b"}', values: 1x60 0x30}
      - {series: 'zonespread_fence{pod="b",zone="b"}', values: 1x60 0x30}
      - {series: 'zonespread_zone_stall_seconds{pod="a",zone="a"}', values: 180x2 360x87}
      - {series: 'zonespread_zone_stall_seconds{pod="a",zone="c"}', values: 180x60 720x30}
      - {series: 'zonespread_lease_calls_total{outcome="capped"}', values: 0 5x40 6+1x49}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 11m, exp_samples: []}
      - expr: count by (alertname, zone) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="ZonespreadPaused"}', value: 1}
          - {labels: '{alertname="ZonespreadFenceMissing",zone="b"}', value: 1}
          - {labels: '{alertname="ZonespreadZoneStalling",zone="c"}', value: 1}
          - {labels: '{alertname="ZonespreadLeasesCapped"}', value: 1}
  - name: costly work that lasts, and a released namespace
    interval: 1m
    input_series:
      - {series: 'zonespread_build_info{pod="a"}', values: 1x60}
      - {series: 'zonespread_pool_costly_cpus{pod="a",pool="brief",zone="c"}', values: 16x20 0x39}
      - {series: 'zonespread_pool_costly_cpus{pod="a",pool="batch",zone="a"}', values: 0x60}
      - {series: 'zonespread_pool_costly_cpus{pod="a",pool="batch",zone="c"}', values: 16x60}
      - {series: 'zonespread_pool_costly_cpus{pod="b",pool="batch",zone="c"}', values: 16x60}
      - {series: 'zonespread_released_namespaces{pod="a"}', values: 0x40 1x19}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 20m, exp_samples: []}
      - expr: count by (alertname, pool, zone) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="ZonespreadCostlyWork",pool="batch",zone="c"}', value: 1}
          - {labels: '{alertname="ZonespreadPinsReleased"}', value: 1}
