"""`TaskAgent` and its Python API."""
