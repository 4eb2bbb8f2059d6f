"""What comes in: tables, files, Kafka records and the simulator, all decoded to the same batches."""
