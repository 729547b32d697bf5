"""The agent loop: triggers, leases, model calls, tool calls and waits."""
