# promtool test rules alerts.test.yml
# A series has a sample a minute: `5+2x60` starts at 5 and adds 2, sixty times. `_` is a missing sample.
rule_files: [alerts.yml]
tests:
  - name: A restart is quiet, and a learner that stays away is not
    interval: 1m
    input_series:
      - {series: 'w2v_events_total{job="w2v-learner"}', values: 0+9x9 stale _ _ 99+9x6 stale}
    alert_rule_test:
      - {alertname: W2VLearnerDown, eval_time: 12m, exp_alerts: []}
      - {alertname: W2VLearnerDown, eval_time: 19m, exp_alerts: []}
      - alertname: W2VLearnerDown
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical, job: w2v-learner}
            exp_annotations:
              summary: No learner is running.
              runbook: services/learner/runbook.md#w2vlearnerdown

  - name: An idle topic is quiet, as is a backlog that is being read
    interval: 1m
    input_series:
      - {series: 'w2v_kafka_lag_records{job="w2v-learner"}', values: 0x19 500x40}
      - {series: 'w2v_records_total{job="w2v-learner"}', values: 0x19 0+99x19 1881x20}
    alert_rule_test:
      - {alertname: W2VLearnerStalled, eval_time: 19m, exp_alerts: []}
      - {alertname: W2VLearnerStalled, eval_time: 39m, exp_alerts: []}
      - alertname: W2VLearnerStalled
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: critical, job: w2v-learner}
            exp_annotations:
              summary: Records are waiting, and the learner reads none.
              runbook: services/learner/runbook.md#w2vlearnerstalled

  - name: A pause is no fault, until it is forgotten
    interval: 1m
    input_series:
      - {series: 'w2v_kafka_lag_records{job="w2v-learner"}', values: 0+9000x250}
      - {series: 'w2v_records_total{job="w2v-learner"}', values: 0x250}
      - {series: 'w2v_events_total{job="w2v-learner"}', values: 5x250}
      - {series: 'w2v_paused{job="w2v-learner"}', values: 1x250}
      - {series: 'w2v_pinned{job="w2v-learner"}', values: 0x250}
    alert_rule_test:
      - {alertname: W2VLearnerStalled, eval_time: 3h, exp_alerts: []}
      - {alertname: W2VNoEvents, eval_time: 3h, exp_alerts: []}
      - {alertname: W2VLagGrowing, eval_time: 3h, exp_alerts: []}
      - {alertname: W2VPausedOrPinned, eval_time: 3h, exp_alerts: []}
      - alertname: W2VPausedOrPinned
        eval_time: 245m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-learner}
            exp_annotations:
              summary: An operator has left the learner paused or pinned.
              runbook: services/learner/runbook.md#w2vpausedorpinned

  - name: A short outage of Kafka, then a long one
    interval: 1m
    input_series:
      - {series: 'w2v_kafka_up{job="w2v-learner"}', values: 1 0 0 0 1 0x10}
    alert_rule_test:
      - {alertname: W2VKafkaUnreachable, eval_time: 3m, exp_alerts: []}
      - alertname: W2VKafkaUnreachable
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: w2v-learner}
            exp_annotations:
              summary: The learner cannot reach Kafka.
              runbook: services/learner/runbook.md#w2vkafkaunreachable

  - name: A topic is recreated, and later deleted
    interval: 1m
    input_series:
      - {series: 'w2v_kafka_missing_topics{job="w2v-learner"}', values: 0 1 1 0 1x10}
    alert_rule_test:
      - {alertname: W2VTopicMissing, eval_time: 2m, exp_alerts: []}
      - alertname: W2VTopicMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: w2v-learner}
            exp_annotations:
              summary: A topic does not exist, or may not be read.
              runbook: services/learner/runbook.md#w2vtopicmissing

  - name: A lull, then silence
    interval: 1m
    input_series:
      - {series: 'w2v_events_total{job="w2v-learner"}', values: 0+9x9 81x39 90x70}
    alert_rule_test:
      - {alertname: W2VNoEvents, eval_time: 49m, exp_alerts: []}
      - alertname: W2VNoEvents
        eval_time: 115m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-learner}
            exp_annotations:
              summary: The model has stopped getting events.
              runbook: services/learner/runbook.md#w2vnoevents

  - name: A large lag that shrinks, a small one that grows, then a large one that grows
    interval: 1m
    input_series:
      - {series: 'w2v_kafka_lag_records{job="w2v-learner"}', values: 900000-30000x29 0+100x29 100000+9000x29}
    alert_rule_test:
      - {alertname: W2VLagGrowing, eval_time: 20m, exp_alerts: []}
      - {alertname: W2VLagGrowing, eval_time: 59m, exp_alerts: []}
      - alertname: W2VLagGrowing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-learner}
            exp_annotations:
              summary: Records arrive faster than the learner reads them.
              runbook: services/learner/runbook.md#w2vlaggrowing

  - name: Offsets that expired before the first scrape, and later a rewind
    interval: 1m
    input_series:
      - {series: 'w2v_kafka_expired_offsets_total{job="w2v-learner"}', values: 700x99}
      - {series: 'w2v_kafka_rewinds_total{job="w2v-learner"}', values: 0x59 1x39}
    alert_rule_test:
      - alertname: W2VRecordsLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-learner}
            exp_annotations: &W2VRecordsLost
              summary: Kafka no longer had the records that the learner was to read next.
              runbook: services/learner/runbook.md#w2vrecordslost
      - {alertname: W2VRecordsLost, eval_time: 40m, exp_alerts: []}
      - alertname: W2VRecordsLost
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-learner}
            exp_annotations: *W2VRecordsLost
      - {alertname: W2VRecordsLost, eval_time: 95m, exp_alerts: []}

  - name: One record in a hundred is rejected, then one in ten
    interval: 1m
    input_series:
      - {series: 'w2v_records_total{job="w2v-learner"}', values: 0+1000x60}
      - {series: 'w2v_rejects_total{job="w2v-learner", reason="malformed"}', values: 0+10x29 300+100x30}
    alert_rule_test:
      - {alertname: W2VRejects, eval_time: 29m, exp_alerts: []}
      - alertname: W2VRejects
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-learner}
            exp_annotations:
              summary: Over 5% of the records are rejected.
              runbook: services/learner/runbook.md#w2vrejects

  - name: Offsets are held for a moment, then for good
    interval: 1m
    input_series:
      - {series: 'w2v_kafka_offsets_held{job="w2v-learner", topic="events"}', values: 0 1 0 1x9}
    alert_rule_test:
      - {alertname: W2VOffsetsHeld, eval_time: 1m, exp_alerts: []}
      - alertname: W2VOffsetsHeld
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: w2v-learner, topic: events}
            exp_annotations:
              summary: Nearly all of a topic is rejected, so its offsets are held.
              runbook: services/learner/runbook.md#w2voffsetsheld

  - name: Dead letters fail for a moment, then for good
    interval: 1m
    input_series:
      - {series: 'w2v_dead_letters_up{job="w2v-learner"}', values: 1 0 1 0x10}
    alert_rule_test:
      - {alertname: W2VDeadLettersFailing, eval_time: 1m, exp_alerts: []}
      - alertname: W2VDeadLettersFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: w2v-learner}
            exp_annotations:
              summary: Rejected records cannot be written, which holds up checkpoints.
              runbook: services/learner/runbook.md#w2vdeadlettersfailing

  - name: A bad record of attributes, and later a full catalogue
    interval: 1m
    input_series:
      - {series: 'w2v_catalogue_rejects_total{job="w2v-learner", kind="item"}', values: 0x9 1x70}
      - {series: 'w2v_catalogue_overflows_total{job="w2v-learner"}', values: 0x59 5x20}
    alert_rule_test:
      - {alertname: W2VCatalogueChangesSkipped, eval_time: 9m, exp_alerts: []}
      - alertname: W2VCatalogueChangesSkipped
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-learner, kind: item}
            exp_annotations: &W2VCatalogueChangesSkipped
              summary: Changes to items or users were skipped.
              runbook: services/learner/runbook.md#w2vcataloguechangesskipped
      - {alertname: W2VCatalogueChangesSkipped, eval_time: 50m, exp_alerts: []}
      - alertname: W2VCatalogueChangesSkipped
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-learner}
            exp_annotations: *W2VCatalogueChangesSkipped

  - name: One checkpoint fails, then all do
    interval: 1m
    input_series:
      - {series: 'w2v_checkpoint_age_seconds{job="w2v-learner"}', values: 20x19 20+60x20}
      - {series: 'w2v_checkpoint_up{job="w2v-learner"}', values: 1x9 0 1x8 0x20}
    alert_rule_test:
      - {alertname: W2VCheckpointsFailing, eval_time: 10m, exp_alerts: []}
      - alertname: W2VCheckpointsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: w2v-learner}
            exp_annotations: &W2VCheckpointsFailing
              summary: What the learner learns is not being saved.
              runbook: services/learner/runbook.md#w2vcheckpointsfailing

  - name: A checkpoint hangs
    interval: 1m
    input_series:
      - {series: 'w2v_checkpoint_age_seconds{job="w2v-learner"}', values: 0+60x70}
      - {series: 'w2v_checkpoint_up{job="w2v-learner"}', values: 1x70}
    alert_rule_test:
      - {alertname: W2VCheckpointsFailing, eval_time: 30m, exp_alerts: []}
      - alertname: W2VCheckpointsFailing
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: critical, job: w2v-learner}
            exp_annotations: *W2VCheckpointsFailing

  - name: Redis restarts, then stays away
    interval: 1m
    input_series:
      - {series: 'w2v_store_up{job="w2v-learner", store="redis"}', values: 1 0 0 1 0x10}
      - {series: 'w2v_store_up{job="w2v-learner", store="folder"}', values: 1x14}
    alert_rule_test:
      - {alertname: W2VPublishingFails, eval_time: 2m, exp_alerts: []}
      - alertname: W2VPublishingFails
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-learner, store: redis}
            exp_annotations:
              summary: The learner cannot publish to a store.
              runbook: services/learner/runbook.md#w2vpublishingfails

  - name: Redis restarts once, and later keeps evicting
    interval: 1m
    input_series:
      - {series: 'w2v_snapshot_losses_total{job="w2v-learner", store="redis"}', values: 0x29 1x39 2+1x20}
    alert_rule_test:
      - {alertname: W2VStoreLosesSnapshots, eval_time: 60m, exp_alerts: []}
      - alertname: W2VStoreLosesSnapshots
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-learner, store: redis}
            exp_annotations:
              summary: A store keeps losing what was published to it.
              runbook: services/learner/runbook.md#w2vstorelosessnapshots

  - name: A young model is behind, then ahead, then behind again
    interval: 1m
    input_series:
      - {series: 'w2v_hit_rate{job="w2v-learner", recommender="model"}', values: 0.1x39 0.5x39 0.1x39}
      - {series: 'w2v_hit_rate{job="w2v-learner", recommender="trending"}', values: 0.2x120}
      - {series: 'w2v_predictions_total{job="w2v-learner"}', values: 0+50x120}
    alert_rule_test:
      - {alertname: W2VQualityBelowBaseline, eval_time: 39m, exp_alerts: []}
      - {alertname: W2VQualityBelowBaseline, eval_time: 79m, exp_alerts: []}
      - alertname: W2VQualityBelowBaseline
        eval_time: 115m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-learner}
            exp_annotations:
              summary: The model predicts the next item less often than the trending list does.
              runbook: services/learner/runbook.md#w2vqualitybelowbaseline

  - name: A full model sheds a few items, then many
    interval: 1m
    input_series:
      - {series: 'w2v_vocabulary_items{job="w2v-learner"}', values: 100000x180}
      - {series: 'w2v_evicted_items_total{job="w2v-learner"}', values: 0+20x89 1800+1000x90}
    alert_rule_test:
      - {alertname: W2VEvictionChurn, eval_time: 89m, exp_alerts: []}
      - alertname: W2VEvictionChurn
        eval_time: 150m
        exp_alerts:
          - exp_labels: {severity: warning, job: w2v-learner}
            exp_annotations:
              summary: Over a tenth of the items are evicted in an hour.
              runbook: services/learner/runbook.md#w2vevictionchurn
