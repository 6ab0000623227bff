"""Stand-ins and the harness that the tests, the benchmarks and the tools share."""
