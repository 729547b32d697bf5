"""Runs host code inside the middleware of the host project, as a view runs."""
