"""Benchmarks. Each figure is measured beside its baseline, against simulated servers on loopback."""
