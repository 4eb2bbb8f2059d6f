"""The running services: the learner, the HTTP API, their settings and metrics, and the demo."""
