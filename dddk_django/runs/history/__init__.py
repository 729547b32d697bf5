"""Reads a session's log as model steps and model messages."""
