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
    MemRefType,
    Mixed,
    Operation,
    Region,
    Type,
    Value,
    split_mixed,
)
from pyopt.syntax import (
    Argument,
    Attrs,
    Printer,
    Reader,
    Token,
    expect_type,
    print_yield,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.prefetching import Hints, print_hints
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

_VECTOR_ACCESSES = (affine.VectorLoadOp, affine.VectorStoreOp)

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
def affine_loop_op(r: Reader, op: Operation, body: Region, attrs: Attrs) -> Operation:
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


def _access_types(cls: type, types: Sequence[Type]) -> tuple[MemRefType, Type]:
    """The types of the memref and of the value."""
    memref = expect_type(types[0], MemRefType, "a ranked memref")
    is_vector = cls in _VECTOR_ACCESSES
    if len(types) != 1 + is_vector:
        raise ValueError("expected a memref type" + " and a vector type" * is_vector)
    return memref, types[1] if is_vector else memref.element


def _print_position(op: affine.AffineAccess, p: Printer) -> str:
    return f"{p.value(op.memref)}[{p.affine_indices(op.map, op.indices)}]"


def _print_access(op: affine.AffineAccess, value: Value, p: Printer) -> str:
    typed = [op.memref, value] if isinstance(op, _VECTOR_ACCESSES) else [op.memref]
    return f"{_print_position(op, p)}{p.attrs(op, 'map')} : {p.types_of(typed)}"


@rule
def affine_load_op(
    r: Reader,
    cls: type[Operation],
    memref: Token,
    at: Position,
    attrs: Attrs | None,
    types: list[Type],
) -> Operation:
    memref_type, type_ = _access_types(cls, types)
    return cls.create(
        [r.use(memref, memref_type), *at[1]], [type_], {"map": at[0], **(attrs or {})}
    )


@shape("AFFINE_LOAD_OP", affine.LoadOp, affine.VectorLoadOp)
def print_load(op: affine.AffineAccess, p: Printer) -> str:
    return f" {_print_access(op, op.result, p)}"


@rule
def affine_store_op(
    r: Reader,
    cls: type[Operation],
    value: Token,
    memref: Token,
    at: Position,
    attrs: Attrs | None,
    types: list[Type],
) -> Operation:
    memref_type, type_ = _access_types(cls, types)
    operands = [r.use(value, type_), r.use(memref, memref_type), *at[1]]
    return cls.create(operands, (), {"map": at[0], **(attrs or {})})


@shape("AFFINE_STORE_OP", affine.StoreOp, affine.VectorStoreOp)
def print_store(op: affine.StoreOp | affine.VectorStoreOp, p: Printer) -> str:
    return f" {p.value(op.value)}, {_print_access(op, op.value, p)}"


@rule
def affine_prefetch_op(
    r: Reader, _: type, memref: Token, at: Position, hints: Hints, attrs: Attrs, type_: Type
) -> Operation:
    return with_attrs(affine.PrefetchOp(r.use(memref, type_), at[1], at[0], *hints), attrs)


@shape("AFFINE_PREFETCH_OP", affine.PrefetchOp)
def print_prefetch(op: affine.PrefetchOp, p: Printer) -> str:
    return f" {_print_position(op, p)}, {print_hints(op, p)} : {p.type_of(op.memref)}"


@rule
def affine_delinearize_op(
    r: Reader,
    cls: type[Operation],
    index: Token,
    basis: list[Mixed],
    attrs: Attrs,
    types: list[Type],
) -> Operation:
    static, dynamic = split_mixed(basis)
    op = cls.build(
        linear_index=r.index(index), static_basis=static, dynamic_basis=dynamic, multi_index=types
    )
    return with_attrs(op, attrs)


@shape("AFFINE_DELINEARIZE_OP", affine.DelinearizeIndexOp)
def print_delinearize(op: affine.DelinearizeIndexOp, p: Printer) -> str:
    text = f" {p.value(op.linear_index)} into ({p.mixed(op.basis)})"
    return f"{text}{p.attrs(op, 'static_basis')} : {p.types(op.result_types)}"


@rule
def affine_linearize_op(
    r: Reader,
    _: type,
    disjoint: bool,
    indices: list[Value],
    basis: list[Mixed],
    attrs: Attrs,
    type_: Type,
) -> Operation:
    if type_ is not INDEX:
        raise ValueError(f"expected type 'index', got '{type_}'")
    return with_attrs(affine.LinearizeIndexOp(indices, basis, disjoint), attrs)


@shape("AFFINE_LINEARIZE_OP", affine.LinearizeIndexOp)
def print_linearize(op: affine.LinearizeIndexOp, p: Printer) -> str:
    text = f"{' disjoint' * op.disjoint} [{p.values(op.multi_index)}] by ({p.mixed(op.basis)})"
    return f"{text}{p.attrs(op, *op.schema.inherent)} : index"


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
