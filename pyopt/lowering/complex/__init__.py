"""Complex numbers as pairs of floats."""

from pyopt.ir import ComplexType, Operation
from pyopt.passes import CompileOptions, run_pipeline


def split_if_complex(root: Operation, options: CompileOptions) -> None:
    """What must precede the reading of nests. It loads nothing for a program of real numbers."""
    if any(
        isinstance(v.type, ComplexType) for op in root.walk() for v in (*op.operands, *op.results)
    ):
        run_pipeline(root, "split-complex,canonicalize,cse", options)
