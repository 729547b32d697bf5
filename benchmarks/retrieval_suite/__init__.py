"""The parts of `benchmarks.retrieval`."""
