"""Custom syntax of the affine dialect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from pyopt.dialects import affine, arith
from pyopt.dialects.affine import Bound
from pyopt.dialects.affine.indices import MapOp
from pyopt.ir import (
    INDEX,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    Attribute,
    IntegerSet,
    Mixed,
    Operation,
    Region,
    Type,
    Value,
)
from pyopt.syntax import (
    Argument,
    Attrs,
    Printer,
    Reader,
    Token,
    element_of,
    op_format,
    print_yield,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.prefetching import HINTS
from pyopt.syntax.registry import needs_generic_form
from pyopt.syntax.rules.affine import affine_indices
from pyopt.syntax.rules.regions import (
    Carried,
    print_body,
    print_branches,
    print_carried,
    terminated,
    with_regions,
)

MapOrSet = TypeVar("MapOrSet", AffineMap, IntegerSet)
Position = tuple[AffineMap, list[Value]]


shape("YIELD_OP", affine.YieldOp)(print_yield)


class Applied(NamedTuple):
    """`#attribute(%dims)[%symbols]`"""

    attribute: Attribute
    num_dims: int
    operands: list[Value]

    def expect(self, cls: type[MapOrSet], strict: bool = True) -> MapOrSet:
        """`strict` demands that the operands are divided as the attribute's inputs are."""
        if not isinstance(self.attribute, cls):
            kind = "an affine map" if cls is AffineMap else "an integer set"
            raise ValueError(f"expected {kind}, got '{self.attribute}'")
        if strict and self.attribute.num_dims != self.num_dims:
            raise ValueError(f"dim operand count and dim count of {self.attribute} must match")
        return self.attribute


@rule
def affine_applied(
    r: Reader, attribute: Attribute, dims: list[Token], symbols: list[Token] | None
) -> Applied:
    return Applied(attribute, len(dims), r.uses([*dims, *(symbols or ())], INDEX))


def _print_applied(map_: AffineMap | IntegerSet, operands: Sequence[Value], p: Printer) -> str:
    dims, symbols = operands[: map_.num_dims], operands[map_.num_dims :]
    return f"{p.attribute(map_)}({p.values(dims)})" + (f"[{p.values(symbols)}]" if symbols else "")


@rule
def affine_map_op(r: Reader, cls: type[MapOp], applied: Applied, attrs: Attrs) -> Operation:
    map_ = applied.expect(AffineMap, strict=cls is affine.ApplyOp)
    return with_attrs(cls(map_, applied.operands), attrs)


@shape("AFFINE_MAP_OP", MapOp)
def print_map_op(op: MapOp, p: Printer) -> str:
    return f" {_print_applied(op.map, op.operands, p)}{p.attrs(op, 'map')}"


@rule
def affine_plain_bound(r: Reader, bound: Mixed) -> Bound:
    return Bound.of(bound)


@rule
def affine_mapped_bound(r: Reader, applied: Applied) -> Bound:
    return Bound(applied.expect(AffineMap), applied.operands)


@rule
def affine_single_bound(r: Reader, bound: Bound) -> Bound:
    if len(bound.map.results) > 1:
        raise ValueError("a bound with several results needs 'max' if lower, or 'min' if upper")
    return bound


def _print_bound(bound: Bound, keyword: str, p: Printer) -> str:
    map_, operands = bound
    if bound.constant is not None and not operands:
        return str(bound.constant)
    if map_ is AffineMap(0, 1, (AffineSymbol(0),)):
        return p.value(operands[0])
    return f"{keyword} " * (len(map_.results) > 1) + _print_applied(map_, operands, p)


@rule
def affine_for_head(
    r: Reader,
    _: type,
    counter: Argument,
    lower: Bound,
    upper: Bound,
    step: int | None,
    carried: Carried,
) -> Operation:
    r.declare_entry([counter, *carried.arguments])
    return affine.ForOp(lower, upper, 1 if step is None else step, carried.inits)


@rule
def affine_loop_op(r: Reader, op: Operation, body: Region, attrs: Attrs | None) -> Operation:
    return with_attrs(with_regions(op, terminated(body, affine.YieldOp)), attrs)


@shape("AFFINE_FOR_OP", affine.ForOp)
def print_for(op: affine.ForOp, p: Printer) -> str:
    text = f" {p.value(op.induction_var)} = {_print_bound(op.lower_bound, 'max', p)}"
    text += f" to {_print_bound(op.upper_bound, 'min', p)}" + f" step {op.step}" * (op.step != 1)
    text += f"{print_carried(op, 'iter_args', p)} {print_body(op, op.region, p)}"
    return text + p.attrs(op, *op.schema.inherent)


@rule
def affine_if_op(
    r: Reader,
    _: type,
    applied: Applied,
    types: list[Type],
    then: Region,
    otherwise: Region | None,
    attrs: Attrs,
) -> Operation:
    regions = [terminated(each, affine.YieldOp) if each else Region() for each in (then, otherwise)]
    op = affine.IfOp(applied.expect(IntegerSet), applied.operands, types)
    return with_attrs(with_regions(op, *regions), attrs)


@shape("AFFINE_IF_OP", affine.IfOp)
def print_if(op: affine.IfOp, p: Printer) -> str:
    head = _print_applied(op.condition, op.operands, p) + p.arrow_types(op.result_types)
    return f" {head}{print_branches(op, p)}{p.attrs(op, 'condition')}"


@rule
def affine_single_group(r: Reader, bound: AffineExpr) -> Position:
    return affine_indices(r, [bound])


@rule
def affine_steps(r: Reader, steps: list[AffineExpr] | None) -> Sequence[int] | None:
    if steps is None:
        return None
    if (constants := affine_indices(r, steps)[0].constant_results) is None:
        raise ValueError("steps must be constant integers")
    return constants


@rule
def affine_parallel_head(
    r: Reader,
    _: type,
    counters: list[Argument],
    lower: list[Position],
    upper: list[Position],
    steps: Sequence[int] | None,
    reductions: list[str],
    types: list[Type],
) -> Operation:
    for kind in reductions:
        if kind not in arith.RMW_OPS:
            raise ValueError(f'invalid reduction value: "{kind}"')
    r.declare_entry(counters)
    return affine.ParallelOp(lower, upper, steps, reductions, types)


def _print_groups(bounds: Sequence[Bound], keyword: str, p: Printer) -> str:
    groups = [(p.affine_indices(*bound), len(bound.map.results)) for bound in bounds]
    return ", ".join(text if size == 1 else f"{keyword}({text})" for text, size in groups)


@shape("AFFINE_PARALLEL_OP", affine.ParallelOp)
def print_parallel(op: affine.ParallelOp, p: Printer) -> str:
    text = f" ({p.values(op.induction_vars)}) = ({_print_groups(op.lower_bounds, 'max', p)})"
    text += f" to ({_print_groups(op.upper_bounds, 'min', p)})"
    if any(step != 1 for step in op.steps):
        text += f" step ({p.mixed(op.steps)})"
    if op.results:
        kinds = ", ".join(f'"{kind}"' for kind in op.reductions)
        text += f" reduce ({kinds}) -> ({p.types(op.result_types)})"
    return f"{text} {print_body(op, op.region, p)}{p.attrs(op, *op.schema.inherent)}"


_ACCESS = "$memref[affine($indices)]$attrs : type($memref)"

op_format("AFFINE_LOAD_OP", affine.LoadOp, f" {_ACCESS}", result=element_of("memref"))
op_format("AFFINE_STORE_OP", affine.StoreOp, f" $value, {_ACCESS}", value=element_of("memref"))
op_format("AFFINE_VECTOR_LOAD_OP", affine.VectorLoadOp, f" {_ACCESS}, type($result)")
op_format("AFFINE_VECTOR_STORE_OP", affine.VectorStoreOp, f" $value, {_ACCESS}, type($value)")
op_format(
    "AFFINE_PREFETCH_OP",
    affine.PrefetchOp,
    " $memref[affine($indices)], $hints$attrs : type($memref)",
    hints=HINTS,
)
op_format(
    "AFFINE_DELINEARIZE_OP",
    affine.DelinearizeIndexOp,
    " $linear_index into (mixed($dynamic_basis))$attrs : type($multi_index)",
)
op_format(
    "AFFINE_LINEARIZE_OP",
    affine.LinearizeIndexOp,
    "{ $disjoint} [$multi_index] by (mixed($dynamic_basis))$attrs : type($linear_index)",
)


@needs_generic_form(affine.AffineAccess, affine.ParallelOp)
def repeats_result_group(op: affine.AffineAccess | affine.ParallelOp) -> bool:
    """mlir-opt cannot read a name such as `%0#1` if `%0` occurs earlier in the same expressions."""

    def repeats(map_: AffineMap, operands: Sequence[Value]) -> bool:
        makers = [value.defining_op for value in operands]
        if not any(maker and len(maker.results) > 1 for maker in makers):
            return False
        named = [
            makers[leaf.position + map_.num_dims * isinstance(leaf, AffineSymbol)]
            for result in map_.results
            for leaf in result.walk()
            if isinstance(leaf, AffineDim | AffineSymbol)
        ]
        groups = [maker for maker in named if maker and len(maker.results) > 1]
        return len(set(groups)) < len(groups)

    if isinstance(op, affine.AffineAccess):
        return repeats(*op.access)
    return any(repeats(*bound) for bound in (*op.lower_bounds, *op.upper_bounds))
