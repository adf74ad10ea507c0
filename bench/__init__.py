"""Benchmarks. `make bench` runs them; docs/internals/performance.md has the method and the figures."""
