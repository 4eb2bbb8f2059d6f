"""A replica's model, which deltas change in place."""
