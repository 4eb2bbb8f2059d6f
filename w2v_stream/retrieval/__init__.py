"""The model as it answers: an immutable snapshot, its search and its ranking."""
