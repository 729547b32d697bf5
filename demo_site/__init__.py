"""A coffee-gear shop that uses dddk_django through its public API."""
