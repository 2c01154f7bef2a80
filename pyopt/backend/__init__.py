"""Native code, through llvmlite."""
