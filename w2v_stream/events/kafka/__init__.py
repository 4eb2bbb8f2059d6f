"""Kafka: a reader of every partition of some topics and a writer of events, on either of two clients."""
