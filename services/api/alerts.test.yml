# promtool test rules alerts.test.yml
# A series has a sample a minute: `5+2x60` starts at 5 and adds 2, sixty times. `_` is a missing sample.
rule_files: [alerts.yml]
tests:
  - name: One replica is enough; then it comes back empty, and then it is gone
    interval: 1m
    input_series:
      - {series: 'w2v_served_generation{job="w2v-api", instance="a"}', values: 7x9 0x9 stale}
      - {series: 'w2v_served_generation{job="w2v-api", instance="b"}', values: 7 stale}
    alert_rule_test:
      - {alertname: W2VApiDown, eval_time: 9m, exp_alerts: []}
      - alertname: W2VApiDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: &W2VApiDown
              summary: No API replica is running with a snapshot.
              runbook: services/api/runbook.md#w2vapidown
      - alertname: W2VApiDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: *W2VApiDown

  - name: A replica starts, goes away, and comes back with a worker that never loads
    interval: 1m
    input_series:
      - {series: 'up{job="w2v-api", instance="a"}', values: 1x19 0x19 1x19}
      - {series: 'w2v_served_generation{job="w2v-api", instance="a", worker="0"}', values: 0x4 7x14 stale _x19 7x19}
      - {series: 'w2v_served_generation{job="w2v-api", instance="a", worker="1"}', values: 0x4 7x14 stale _x19 0x19}
    alert_rule_test:
      - {alertname: W2VReplicaDown, eval_time: 4m, exp_alerts: []}
      - {alertname: W2VReplicaDown, eval_time: 19m, exp_alerts: []}
      - alertname: W2VReplicaDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-api, instance: a}
            exp_annotations: &W2VReplicaDown
              summary: An API replica does not answer, or has no snapshot.
              runbook: services/api/runbook.md#w2vreplicadown
      - alertname: W2VReplicaDown
        eval_time: 59m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-api, instance: a}
            exp_annotations: *W2VReplicaDown

  - name: A snapshot grows old without events, then with them
    interval: 1m
    input_series:
      - {series: 'w2v_served_snapshot_age_seconds{job="w2v-api", instance="a", worker="0"}', values: 0+60x40}
      - {series: 'w2v_served_snapshot_age_seconds{job="w2v-api", instance="b", worker="0"}', values: 0+60x19 1x20}
      - {series: 'w2v_events_total{job="w2v-learner"}', values: 5x19 6+100x20}
    alert_rule_test:
      - {alertname: W2VSnapshotStale, eval_time: 19m, exp_alerts: []}
      - alertname: W2VSnapshotStale
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: w2v-api, instance: a}
            exp_annotations:
              summary: The learner is learning, but a replica answers from an old snapshot.
              runbook: services/api/runbook.md#w2vsnapshotstale

  - name: A pinned model is old, and that is no fault
    interval: 1m
    input_series:
      - {series: 'w2v_served_snapshot_age_seconds{job="w2v-api", instance="a", worker="0"}', values: 0+60x30}
      - {series: 'w2v_events_total{job="w2v-learner"}', values: 0+100x30}
      - {series: 'w2v_pinned{job="w2v-learner"}', values: 1x30}
    alert_rule_test:
      - {alertname: W2VSnapshotStale, eval_time: 30m, exp_alerts: []}

  - name: Redis restarts, then stays away
    interval: 1m
    input_series:
      - {series: 'w2v_follow_up{job="w2v-api", instance="a", worker="0"}', values: 1 0 0 1 0x10}
    alert_rule_test:
      - {alertname: W2VStoreUnreadable, eval_time: 2m, exp_alerts: []}
      - alertname: W2VStoreUnreadable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-api, instance: a}
            exp_annotations:
              summary: A replica cannot read new snapshots.
              runbook: services/api/runbook.md#w2vstoreunreadable

  - name: Unknown items and failed probes are quiet, and failed answers are not
    interval: 1m
    input_series:
      - {series: 'w2v_request_duration_seconds_count{job="w2v-api", route="/v1/similar", status="200"}', values: 0+900x50}
      - {series: 'w2v_request_duration_seconds_count{job="w2v-api", route="/v1/similar", status="404"}', values: 0+100x50}
      - {series: 'w2v_request_duration_seconds_count{job="w2v-api", route="/v1/similar", status="500"}', values: 0+1x24 25+50x25}
      - {series: 'w2v_request_duration_seconds_count{job="w2v-api", route="/readyz", status="503"}', values: 0+6x50}
    alert_rule_test:
      - {alertname: W2VApiErrors, eval_time: 24m, exp_alerts: []}
      - alertname: W2VApiErrors
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, job: w2v-api, route: /v1/similar}
            exp_annotations:
              summary: Over 1% of a route's requests fail.
              runbook: services/api/runbook.md#w2vapierrors

  - name: Slow batches are quiet, and slow single answers are not
    interval: 1m
    input_series:
      - {series: 'w2v_request_duration_seconds_bucket{job="w2v-api", route="/v1/recommend", le="0.1"}', values: 0+1000x24 25000+900x25}
      - {series: 'w2v_request_duration_seconds_bucket{job="w2v-api", route="/v1/recommend", le="0.25"}', values: 0+1000x50}
      - {series: 'w2v_request_duration_seconds_bucket{job="w2v-api", route="/v1/recommend", le="+Inf"}', values: 0+1000x50}
      - {series: 'w2v_request_duration_seconds_bucket{job="w2v-api", route="/v1/recommend/batch", le="0.25"}', values: 0+10x50}
      - {series: 'w2v_request_duration_seconds_bucket{job="w2v-api", route="/v1/recommend/batch", le="+Inf"}', values: 0+10x50}
    alert_rule_test:
      - {alertname: W2VApiSlow, eval_time: 24m, exp_alerts: []}
      - alertname: W2VApiSlow
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-api, route: /v1/recommend}
            exp_annotations:
              summary: Over 1% of a route's answers take longer than 100 ms.
              runbook: services/api/runbook.md#w2vapislow
