"""Timings of catreg beside its peers. Run ``python -m benchmarks --help``."""
