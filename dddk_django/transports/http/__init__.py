"""The HTTP transport: short POST requests, each of which any process can serve."""
