"""The buffers that hold the derivatives of other buffers."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.marks import ZEROED
from pyopt.build.accesses import store
from pyopt.build.control import for_each
from pyopt.build.values import typed_sizes
from pyopt.dialects import arith
from pyopt.dialects.arrays import cast_to
from pyopt.dialects.memref.layouts import are_cast_compatible
from pyopt.ir import ANY_MEMREF, UNIT, Builder, CompileError, Value, element_type


def is_table(value: Value) -> bool:
    """Whether it is a memref of memrefs."""
    return is_memref(value) and isinstance(element_type(value.type), ANY_MEMREF)


def cast_like(b: Builder, buffer: Value, model: Value) -> Value:
    """A contiguous buffer under the type of `model`, whose place it takes."""
    if buffer.type is not model.type and not are_cast_compatible(buffer.type, model.type):
        raise CompileError(
            model.loc, f"cannot make a stand-in for a '{model.type}'; make its layout dynamic"
        )
    return cast_to(b, buffer, model.type)


def mark_zeroed(buffer: Value) -> Value:
    """Has a new allocation filled with zeros once it is in its final place."""
    assert buffer.defining_op is not None
    buffer.defining_op.attributes[ZEROED] = UNIT
    return buffer


def fill_with_zeros(b: Builder, buffer: Value) -> None:
    if not is_table(buffer):
        box = for_each(b, typed_sizes(buffer))
        store(box.b, arith.constant(box.b, element_type(buffer.type), 0), buffer, *box.counters)
