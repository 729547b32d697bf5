"""Sends the emails that `conversations.outbox` has stored."""
