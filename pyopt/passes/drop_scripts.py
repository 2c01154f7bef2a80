"""The drop-transform-scripts pass."""

from __future__ import annotations

from pyopt.dialects import transform
from pyopt.ir import Operation
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass


@register_pass("drop-transform-scripts")
def drop_transform_scripts(root: Operation, options: CompileOptions) -> None:
    """Erase every transform sequence, and each nested module that held nothing else."""
    for sequence in root.find(transform.NamedSequenceOp):
        block, module = sequence.block, sequence.parent_op
        sequence.erase()
        if module is not None and module is not root and block.first is None:
            module.erase()
