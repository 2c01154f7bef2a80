"""pyopt: an mlir-opt-style compiler driver that differentiates, schedules and compiles MLIR."""

__version__ = "0.1.0"
