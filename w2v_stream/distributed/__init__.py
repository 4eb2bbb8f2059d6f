"""One model, learnt by several processes on a Ray cluster. docs/distributed.md says how."""
