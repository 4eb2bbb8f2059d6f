"""The HTTP API: its processes, the gate that requests pass, and the routes."""
