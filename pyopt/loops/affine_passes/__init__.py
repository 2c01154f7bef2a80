"""MLIR's affine loop passes. They rewrite affine ops, and ask the Loop IR what is legal."""
