"""Escalation to staff, and takeover by staff."""
