"""Which module registers each built-in pass, so that a run imports only the passes it uses."""

PASS_MODULES = {
    # General
    "canonicalize": "pyopt.passes.canonicalize",
    "cse": "pyopt.passes.cse",
    # Lowering of affine and scf
    # Lowering of linalg
    # Lowering of vectors
    # Memref views and offsets
    # Stores
    # Bufferization
    # Tiling and fusion
    # Loops
    # Differentiation
    # GPU
}
