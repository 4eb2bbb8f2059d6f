"""What outlives a process: checkpoints in a model folder, and snapshots there or in Redis."""
