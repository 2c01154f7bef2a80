"""Code that finds out at run time whether two memrefs have a byte in common."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from pyopt.autodiff.context import Derivatives
from pyopt.build.control import if_else
from pyopt.dialects import arith, cf, func, memref
from pyopt.dialects.memref.layouts import strides_of
from pyopt.ir import I1, Builder, MemRefType, UnrankedMemRefType, Value
from pyopt.ir.attributes.shaped import row_major_strides
from pyopt.memory.buffer_types import with_any_strides
from pyopt.passes.marks.inactivity import INACTIVE
from pyopt.target.costs import element_bytes

# A memref of unknown rank gets code for each rank up to this.
_HIGHEST_RANK = 8


class Extent(NamedTuple):
    """Where a memref lies, in bytes."""

    first: Value  # the address of the element whose indices are all zero
    strides: list[Value]
    steps: list[tuple[Value, Value]]  # a count and a stride for each loop of a nest over its bytes


def is_dense(value: Value) -> bool:
    """Whether its type says that it has no gaps."""
    type_ = value.type_as(MemRefType)
    strides = strides_of(type_).strides
    return type_.layout is None or (
        None not in strides and strides == row_major_strides(type_.shape)
    )


def are_apart(b: Builder, pairs: Iterable[tuple[Value, Value]], library: Derivatives) -> Value:
    """Whether no pair has a byte in common."""
    extent = cache(lambda value: extent_of(b, value))
    overlaps = arith.constant(b, I1, 0)
    for x, y in pairs:
        overlaps = b.folded(arith.OrIOp(overlaps, share_memory(b, extent(x), extent(y), library)))
    return b.value(arith.XOrIOp(overlaps, arith.constant(b, I1, 1)))


def extent_of(b: Builder, value: Value) -> Extent:
    def times(x: Value, y: Value) -> Value:
        return b.folded(arith.MulIOp(x, y))

    if isinstance(value.type, UnrankedMemRefType):
        return _unranked_extent(b, value)
    base = b.value(memref.ExtractAlignedPointerAsIndexOp(value))
    if value.type_as(MemRefType).strided_layout is None:  # no view can take a part of it
        return Extent(base, [], [(arith.index_value(b, 1), arith.index_value(b, 1))])
    layout = b.insert(memref.ExtractStridedMetadataOp(value))
    run = width = arith.index_value(b, element_bytes(value.type_as(MemRefType).element))
    first = b.value(arith.AddIOp(base, times(layout.offset, width)))
    strides = [times(stride, width) for stride in layout.strides]
    steps = list[tuple[Value, Value]](zip(layout.sizes, strides, strict=True))
    while steps and is_dense(value):
        run = times(run, steps.pop()[0])
    return Extent(first, strides, [*steps, (run, arith.index_value(b, 1))])


def _unranked_extent(b: Builder, value: Value) -> Extent:
    """Only a cast to its rank shows its strides. Dimensions of one element pad it to the most."""
    type_, rank = value.type_as(UnrankedMemRefType), b.value(memref.RankOp(value))
    zero, one, most = (arith.index_value(b, n) for n in (0, 1, _HIGHEST_RANK))
    message = (
        f"cannot test a memref of unknown rank for overlap, as its rank is above {_HIGHEST_RANK}; "
        "cast it to that rank, or mark the argument llvm.noalias"
    )
    b.insert(cf.AssertOp(b.value(arith.CmpIOp("ule", rank, most)), message))

    def fields_at(known: int, b: Builder) -> list[Value]:
        ranked = with_any_strides(
            MemRefType((None,) * known, type_.element, None, type_.memory_space)
        )
        first, _, steps = extent_of(b, b.value(memref.CastOp(value, ranked)))
        return [first, *chain(*steps[:-1], *[(one, zero)] * (_HIGHEST_RANK - known))]

    def fields_from(least: int, b: Builder) -> Sequence[Value]:
        if least == _HIGHEST_RANK:
            return fields_at(least, b)
        is_it = b.value(arith.CmpIOp("eq", rank, arith.index_value(b, least)))
        return if_else(b, is_it, partial(fields_at, least), partial(fields_from, least + 1))

    first, *fields = fields_from(0, b)
    sizes, strides = fields[::2], fields[1::2]
    width = arith.index_value(b, element_bytes(type_.element))
    return Extent(first, strides, [*zip(sizes, strides, strict=True), (width, one)])


def share_memory(b: Builder, x: Extent, y: Extent, library: Derivatives) -> Value:
    depth, operands = max(len(x.steps), len(y.steps)), []
    for first, _, steps in (x, y):
        once = [arith.index_value(b, 1) for _ in range(2 * (depth - len(steps)))]
        operands += [first, *once, *(entry for step in steps for entry in step)]
    return b.value(func.CallOp(library.helper(_source(depth)), operands, [I1]))


def _source(depth: int) -> str:
    """Spans that meet may yet interleave, as two columns do; then each byte gets a mark."""
    names = [(f"%{v}0", *(f"%{v}_{w}{d}" for d in range(depth) for w in "ns")) for v in "xy"]
    arguments = ", ".join(f"{name}: index" for side in names for name in side)
    attributes, by_marks = "", "return %meet : i1"
    if depth > 1:
        attributes = f"attributes {{no_inline, {INACTIVE}}}"
        by_marks = f"""
        %shared = scf.if %meet -> i1 {{
          %start = arith.minui %x_low{depth}, %y_low{depth} : index
          %end = arith.maxui %x_high{depth}, %y_high{depth} : index
          %length = arith.subi %end, %start : index
          %marks = memref.alloc(%length) : memref<?xi1>
          %found = memref.alloca() : memref<i1>
          %false = arith.constant false
          %true = arith.constant true
          memref.store %false, %found[] : memref<i1>
          {_visit("y", depth, "memref.store %false, %marks[%at] : memref<?xi1>")}
          {_visit("x", depth, "memref.store %true, %marks[%at] : memref<?xi1>")}
          {_visit("y", depth, _READ_MARK)}
          memref.dealloc %marks : memref<?xi1>
          %answer = memref.load %found[] : memref<i1>
          scf.yield %answer : i1
        }} else {{
          scf.yield %meet : i1
        }}
        return %shared : i1"""
    return f"""
    func.func private @share_memory({arguments}) -> i1 {attributes} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {_span("x", depth)}
      {_span("y", depth)}
      %low = arith.maxui %x_low{depth}, %y_low{depth} : index
      %high = arith.minui %x_high{depth}, %y_high{depth} : index
      %meet = arith.cmpi ult, %low, %high : index
      {by_marks}
    }}"""


_READ_MARK = """
    %mark = memref.load %marks[%at] : memref<?xi1>
    scf.if %mark {
      memref.store %mark, %found[] : memref<i1>
    }"""


def _span(v: str, depth: int) -> str:
    """Defines the lowest address and the one past the highest. Without elements, that is 0."""
    text = f"%{v}_low0 = arith.addi %{v}0, %c0 : index  %{v}_high0 = arith.addi %{v}0, %c1 : index"
    for d in range(depth):
        text += f"""
        %{v}_last{d} = arith.subi %{v}_n{d}, %c1 : index
        %{v}_reach{d} = arith.muli %{v}_last{d}, %{v}_s{d} : index
        %{v}_back{d} = arith.minsi %{v}_reach{d}, %c0 : index
        %{v}_forth{d} = arith.maxsi %{v}_reach{d}, %c0 : index
        %{v}_low{d + 1} = arith.addi %{v}_low{d}, %{v}_back{d} : index
        %{v}_end{d} = arith.addi %{v}_high{d}, %{v}_forth{d} : index
        %{v}_least{d} = arith.minui %{v}_n{d}, %{v}_high{d} : index
        %{v}_is_empty{d} = arith.cmpi eq, %{v}_least{d}, %c0 : index
        %{v}_high{d + 1} = arith.select %{v}_is_empty{d}, %c0, %{v}_end{d} : index"""
    return text


def _visit(v: str, depth: int, action: str) -> str:
    """A nest that runs `action` with `%at` as the place of each byte among the marks."""
    text = ""
    for d in range(depth):
        text += f"""
        scf.for %i{d} = %c0 to %{v}_n{d} step %c1 {{
          %step{d} = arith.muli %i{d}, %{v}_s{d} : index
          %{v}{d + 1} = arith.addi %{v}{d}, %step{d} : index"""
    return f"{text}  %at = arith.subi %{v}{depth}, %start : index  {action} {'}' * depth}"
