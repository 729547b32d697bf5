"""Hand-written and vendor-specific SQL."""
