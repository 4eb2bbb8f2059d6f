# Prometheus rules for the learner. Each has an entry in runbook.md, and cases in alerts.test.yml.
# Every selector names its job: the chart rewrites that name, so that each release watches only itself.
groups:
  - name: w2v-learner
    rules:
      - alert: W2VLearnerDown
        # Unlike `up`, this metric is also missing where there is no target, or only a standby.
        expr: absent(w2v_events_total{job="w2v-learner"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No learner is running.
          runbook: services/learner/runbook.md#w2vlearnerdown

      - alert: W2VLearnerStalled
        expr: |
          sum by (job) (w2v_kafka_lag_records{job="w2v-learner"}) > 0
          and sum by (job) (rate(w2v_records_total{job="w2v-learner"}[5m])) == 0
          unless on (job) w2v_paused{job="w2v-learner"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Records are waiting, and the learner reads none.
          runbook: services/learner/runbook.md#w2vlearnerstalled

      - alert: W2VPausedOrPinned
        # Either one quiets the alerts that it would set off, and this one keeps it from being forgotten.
        expr: max by (job) (w2v_paused{job="w2v-learner"} + w2v_pinned{job="w2v-learner"}) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: An operator has left the learner paused or pinned.
          runbook: services/learner/runbook.md#w2vpausedorpinned

      - alert: W2VKafkaUnreachable
        expr: w2v_kafka_up{job="w2v-learner"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The learner cannot reach Kafka.
          runbook: services/learner/runbook.md#w2vkafkaunreachable

      - alert: W2VTopicMissing
        expr: w2v_kafka_missing_topics{job="w2v-learner"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A topic does not exist, or may not be read.
          runbook: services/learner/runbook.md#w2vtopicmissing

      - alert: W2VNoEvents
        expr: |
          sum by (job) (rate(w2v_events_total{job="w2v-learner"}[30m])) == 0
          unless on (job) w2v_paused{job="w2v-learner"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The model has stopped getting events.
          runbook: services/learner/runbook.md#w2vnoevents

      - alert: W2VLagGrowing
        expr: |
          sum by (job) (w2v_kafka_lag_records{job="w2v-learner"}) > 100000
          and sum by (job) (deriv(w2v_kafka_lag_records{job="w2v-learner"}[10m])) > 0
          unless on (job) w2v_paused{job="w2v-learner"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Records arrive faster than the learner reads them.
          runbook: services/learner/runbook.md#w2vlaggrowing

      - alert: W2VRecordsLost
        # These mostly rise as a learner starts, before the first scrape, where `increase` would not see it.
        expr: |
          (w2v_kafka_expired_offsets_total{job="w2v-learner"} > 0
            unless w2v_kafka_expired_offsets_total{job="w2v-learner"}
              == w2v_kafka_expired_offsets_total{job="w2v-learner"} offset 30m)
          or (w2v_kafka_rewinds_total{job="w2v-learner"} > 0
            unless w2v_kafka_rewinds_total{job="w2v-learner"} == w2v_kafka_rewinds_total{job="w2v-learner"} offset 30m)
        labels: {severity: warning}
        annotations:
          summary: Kafka no longer had the records that the learner was to read next.
          runbook: services/learner/runbook.md#w2vrecordslost

      - alert: W2VRejects
        expr: |
          sum by (job) (rate(w2v_rejects_total{job="w2v-learner"}[5m]))
          / sum by (job) (rate(w2v_records_total{job="w2v-learner"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the records are rejected.
          runbook: services/learner/runbook.md#w2vrejects

      - alert: W2VOffsetsHeld
        expr: w2v_kafka_offsets_held{job="w2v-learner"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Nearly all of a topic is rejected, so its offsets are held.
          runbook: services/learner/runbook.md#w2voffsetsheld

      - alert: W2VDeadLettersFailing
        expr: w2v_dead_letters_up{job="w2v-learner"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Rejected records cannot be written, which holds up checkpoints.
          runbook: services/learner/runbook.md#w2vdeadlettersfailing

      - alert: W2VCatalogueChangesSkipped
        expr: |
          rate(w2v_catalogue_rejects_total{job="w2v-learner"}[30m]) > 0
          or rate(w2v_catalogue_overflows_total{job="w2v-learner"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Changes to items or users were skipped.
          runbook: services/learner/runbook.md#w2vcataloguechangesskipped

      - alert: W2VCheckpointsFailing
        # The second half is for a write that hangs, and so never counts as a failure.
        expr: |
          w2v_checkpoint_up{job="w2v-learner"} == 0 or w2v_checkpoint_age_seconds{job="w2v-learner"} > 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: What the learner learns is not being saved.
          runbook: services/learner/runbook.md#w2vcheckpointsfailing

      - alert: W2VPublishingFails
        expr: w2v_store_up{job="w2v-learner"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The learner cannot publish to a store.
          runbook: services/learner/runbook.md#w2vpublishingfails

      - alert: W2VStoreLosesSnapshots
        expr: increase(w2v_snapshot_losses_total{job="w2v-learner"}[1h]) > 3
        labels: {severity: warning}
        annotations:
          summary: A store keeps losing what was published to it.
          runbook: services/learner/runbook.md#w2vstorelosessnapshots

      - alert: W2VQualityBelowBaseline
        # A hit rate is over the last 2,000 predictions, so a younger model is not judged.
        expr: |
          w2v_hit_rate{job="w2v-learner", recommender="model"}
          < ignoring (recommender) w2v_hit_rate{job="w2v-learner", recommender="trending"}
          and w2v_predictions_total{job="w2v-learner"} >= 2000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The model predicts the next item less often than the trending list does.
          runbook: services/learner/runbook.md#w2vqualitybelowbaseline

      - alert: W2VEvictionChurn
        expr: |
          increase(w2v_evicted_items_total{job="w2v-learner"}[1h]) > 0.1 * w2v_vocabulary_items{job="w2v-learner"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the items are evicted in an hour.
          runbook: services/learner/runbook.md#w2vevictionchurn
