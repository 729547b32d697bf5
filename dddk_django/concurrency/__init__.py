"""Thread pools, background event loops and cancellation."""
