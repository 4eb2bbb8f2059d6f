"""Replay of a log, baselines, reports and tuning."""
