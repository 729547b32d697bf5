"""The workload of `benchmarks.bill`, and one client of it for each library."""
