"""The WebSocket endpoint and the HTTP views."""
