# Prometheus rules for the API. Each has an entry in runbook.md, and cases in alerts.test.yml.
# Every selector names its job: the chart rewrites that name, so that each release watches only itself.
groups:
  - name: w2v-api
    rules:
      - alert: W2VApiDown
        expr: absent(sum(w2v_served_generation{job="w2v-api"}) > 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No API replica is running with a snapshot.
          runbook: services/api/runbook.md#w2vapidown

      - alert: W2VReplicaDown
        expr: |
          up{job="w2v-api"} == 0 or min without (worker) (w2v_served_generation{job="w2v-api"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An API replica does not answer, or has no snapshot.
          runbook: services/api/runbook.md#w2vreplicadown

      - alert: W2VSnapshotStale
        # The age also grows while there is nothing to publish, or a model is pinned, which is no fault.
        expr: |
          max without (worker) (w2v_served_snapshot_age_seconds{job="w2v-api"}) > 300
          and on () rate(w2v_events_total{job="w2v-learner"}[4m]) > 0
          unless on () w2v_pinned{job="w2v-learner"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The learner is learning, but a replica answers from an old snapshot.
          runbook: services/api/runbook.md#w2vsnapshotstale

      - alert: W2VStoreUnreadable
        expr: min without (worker) (w2v_follow_up{job="w2v-api"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica cannot read new snapshots.
          runbook: services/api/runbook.md#w2vstoreunreadable

      - alert: W2VApiErrors
        expr: |
          sum by (job, route) (rate(w2v_request_duration_seconds_count{job="w2v-api", route=~"/v1/.+", status=~"5.."}[5m]))
          / sum by (job, route) (rate(w2v_request_duration_seconds_count{job="w2v-api"}[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of a route's requests fail.
          runbook: services/api/runbook.md#w2vapierrors

      - alert: W2VApiSlow
        # Batches and writes take longer by nature.
        expr: |
          histogram_quantile(0.99, sum by (job, route, le) (rate(
            w2v_request_duration_seconds_bucket{job="w2v-api", route=~"/v1/(similar|search|recommend|rank|features)"}[5m]
          ))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of a route's answers take longer than 100 ms.
          runbook: services/api/runbook.md#w2vapislow
