"""Networks as torch-mlir and JAX export them, and the same in JAX."""
