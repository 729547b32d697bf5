"""Delivers session events to subscribers in this process and in others."""
