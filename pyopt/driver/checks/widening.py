"""A program with f64 for each narrower float, in which differences can resolve small slopes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyopt.dialects import arith, memref
from pyopt.dialects.builtin import ModuleOp
from pyopt.ir import (
    F64,
    Attribute,
    CompileError,
    DenseElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    FloatType,
    FunctionLike,
    Operation,
    verify,
)
from pyopt.ir.retyping import converter, retype


def widened(source: ModuleOp) -> ModuleOp | None:
    """None if the program depends on the width of its floats."""
    module = source.clone()
    if any(map(_depends_on_width, module.walk())):
        return None
    retype(module, _wide)
    for op in module.walk():
        if isinstance(op, arith.ExtFOp | arith.TruncFOp):
            op.result.replace_uses_with(op.source)
            op.erase()
    try:
        verify(module)
    except CompileError:
        return None
    return module


def _depends_on_width(op: Operation) -> bool:
    if isinstance(op, FunctionLike) and op.is_declaration:
        return _wide(op.function_type) is not op.function_type
    has_raw_data = any(isinstance(a, DenseResourceAttr) for a in op.attributes.values())
    return has_raw_data or isinstance(op, arith.BitcastOp | memref.ViewOp)


@converter
def _wide(attribute: Attribute, wide: Callable[[Any], Any]) -> Attribute | None:
    match attribute:
        case FloatType(width=width) if width < F64.width:
            return F64
        case FloatAttr(type_) if wide(type_) is not type_:
            return FloatAttr.of(F64, attribute.value)
        case DenseElementsAttr(type_, data) if attribute.is_numeric:
            stored = map(attribute.element_at, range(len(data)))
            return DenseElementsAttr.of(wide(type_), map(wide, stored))
    return None
