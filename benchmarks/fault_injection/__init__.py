"""The simulated clients and the consistency audit of `benchmarks.faults`."""
