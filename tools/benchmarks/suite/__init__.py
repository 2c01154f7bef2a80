"""The parts of the kernel benchmark, which docs/benchmarks.md describes."""
