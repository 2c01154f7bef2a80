"""What index values and the sizes of arrays are, as symbolic expressions."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence

from pyopt.analysis.symbolic import Index, Nonlinear, Size, Term, maximum, minimum
from pyopt.dialects import affine, arith, memref, scf, tensor
from pyopt.dialects.slices import without_dims
from pyopt.ir import (
    INDEX,
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineSymbol,
    BlockArgument,
    DestinationStyle,
    Mixed,
    Operation,
    OpResult,
    ShapedType,
    TensorType,
    Value,
    constant_int,
)

# How many ops deep an expression is followed. Past that a value stands for itself.
_DEPTH = 8
# How many updates of a tensor its shape is followed through, so that long chains stay cheap.
_UPDATES = 48

_AFFINE_OPERATORS: dict[str, Callable[[Index, Index], Index]] = {
    "+": operator.add,
    "*": operator.mul,
    "mod": operator.mod,
    "floordiv": operator.floordiv,
    "ceildiv": Index.ceildiv,
}
_ARITHMETIC: dict[type[Operation], Callable[[Index, Index], Index]] = {
    arith.AddIOp: operator.add,
    arith.SubIOp: operator.sub,
    arith.MulIOp: operator.mul,
    arith.MinSIOp: minimum,
    arith.MaxSIOp: maximum,
    arith.FloorDivSIOp: operator.floordiv,
}
# What these ops compute if no operand is negative.
_NATURAL_ARITHMETIC: dict[type[Operation], Callable[[Index, Index], Index]] = {
    arith.MinUIOp: minimum,
    arith.MaxUIOp: maximum,
    arith.DivSIOp: operator.floordiv,
    arith.DivUIOp: operator.floordiv,
    arith.CeilDivSIOp: Index.ceildiv,
    arith.CeilDivUIOp: Index.ceildiv,
    arith.RemSIOp: operator.mod,
    arith.RemUIOp: operator.mod,
}


def evaluate(expr: AffineExpr, dims: Sequence[Index], symbols: Sequence[Index] = ()) -> Index:
    match expr:
        case AffineDim(position):
            return dims[position]
        case AffineSymbol(position):
            return symbols[position]
        case AffineBinary(kind, lhs, rhs):
            operands = evaluate(lhs, dims, symbols), evaluate(rhs, dims, symbols)
            return _AFFINE_OPERATORS[kind](*operands)
    assert isinstance(expr, AffineConstant)
    return Index(expr.value)


def index_of(value: Mixed, depth: int = _DEPTH) -> Index:
    """`value` in terms of the values and sizes that it is computed from."""
    if (known := constant_int(value)) is not None:
        return Index(known)
    assert isinstance(value, Value)
    op = value.defining_op
    if op is None or not depth or value.type is not INDEX:
        return Index.of(value)
    if isinstance(op, tensor.DimOp | memref.DimOp) and op.dimension is not None:
        return size_of(op.source, op.dimension, depth - 1)
    if type(op) in _ARITHMETIC:
        return _ARITHMETIC[type(op)](*(index_of(operand, depth - 1) for operand in op.operands))
    if type(op) in _NATURAL_ARITHMETIC:
        operands = [index_of(operand, depth - 1) for operand in op.operands]
        if all(is_natural(operand, depth - 1) for operand in operands):
            return _NATURAL_ARITHMETIC[type(op)](*operands)
    if isinstance(op, affine.ApplyOp | affine.MinOp | affine.MaxOp):
        inputs = [index_of(operand, depth - 1) for operand in op.operands]
        dims, symbols = inputs[: op.map.num_dims], inputs[op.map.num_dims :]
        results = (evaluate(expr, dims, symbols) for expr in op.map.results)
        return maximum(*results) if isinstance(op, affine.MaxOp) else minimum(*results)
    return Index.of(value)


def size_of(array: Value, dim: int, depth: int = _DEPTH) -> Index:
    """The size of a dimension, traced back to where the array got its shape."""
    for _ in range(_UPDATES):
        if (size := array.type_as(ShapedType).shape[dim]) is not None:
            return Index(size)
        if (source := _shape_source(array)) is None:
            break
        array = source
    op = array.defining_op
    if isinstance(op, tensor.EmptyOp):
        return index_of(op.mixed_sizes[dim], depth)
    if isinstance(op, tensor.ExtractSliceOp | memref.SubViewOp):
        return index_of(without_dims(op.mixed_sizes, op.dropped_dims)[dim], depth)
    if isinstance(op, tensor.PadOp) and depth:
        low, high = (index_of(side[dim], depth - 1) for side in (op.mixed_low, op.mixed_high))
        return low + size_of(op.source, dim, depth - 1) + high
    return Index.of(Size(array, dim))


def sizes_of(array: Value) -> list[Index]:
    return [size_of(array, dim) for dim in range(array.type_as(ShapedType).rank)]


def _shape_source(array: Value) -> Value | None:
    """An earlier tensor that is sure to have the same shape."""
    if isinstance(array, OpResult):
        op = array.defining_op
        if isinstance(op, DestinationStyle):
            return [v for v in op.destinations if isinstance(v.type, TensorType)][array.index]
        if isinstance(op, tensor.CastOp) and isinstance(op.source.type, TensorType):
            return op.source
        return _carried_shape(op, array.index) if isinstance(op, scf.ForOp) else None
    loop = array.block.parent_op
    if not isinstance(loop, scf.ForOp | scf.ForallOp):
        return None
    number = list[Value](loop.iter_args).index(array)
    return _carried_shape(loop, number) if isinstance(loop, scf.ForOp) else loop.outputs[number]


def _carried_shape(loop: scf.ForOp, number: int) -> Value | None:
    """The init, if each iteration yields a tensor of the shape that it was given."""
    # A loop that is still being built has no terminator.
    last = loop.body.last
    value = last.operands[number] if isinstance(last, scf.YieldOp) else None
    while isinstance(value, OpResult):
        value = _shape_source(value)
    return loop.init_args[number] if value is loop.iter_args[number] else None


def counter_ranges(
    loop: scf.ForOp | scf.ForallOp, depth: int = _DEPTH
) -> dict[Value, tuple[Index, Index, Index]]:
    """The lower bound, upper bound and step of each induction variable."""
    ranges: Sequence[tuple[Mixed, Mixed, Mixed]] = (
        [(loop.lower_bound, loop.upper_bound, loop.step)]
        if isinstance(loop, scf.ForOp)
        else loop.ranges
    )
    return {
        counter: (index_of(lower, depth), index_of(upper, depth), index_of(step, depth))
        for counter, (lower, upper, step) in zip(loop.induction_vars, ranges, strict=True)
    }


def _counting_loop(term: Term) -> scf.ForOp | scf.ForallOp | None:
    loop = term.block.parent_op if isinstance(term, BlockArgument) else None
    if isinstance(loop, scf.ForOp | scf.ForallOp) and term in loop.induction_vars:
        return loop
    return None


def is_natural(index: Index, depth: int = _DEPTH) -> bool:
    """Whether `index` is known not to be negative, given the bounds of the loops it counts."""
    for term, factor in index.terms.items():
        if isinstance(term, Value) and depth and (loop := _counting_loop(term)):
            if isinstance(loop, scf.ForOp) and loop.unsigned_cmp:
                return False
            lower, upper, _ = counter_ranges(loop, depth - 1)[term]
            worst = lower if factor > 0 else upper - 1
            return is_natural(index + (worst - Index.of(term)) * factor, depth - 1)
    return index.constant >= 0 and all(
        factor > 0 and _is_natural_term(term, depth) for term, factor in index.terms.items()
    )


def _is_natural_term(term: Term, depth: int) -> bool:
    if isinstance(term, Nonlinear):
        holds = any if term.operator == "max" else all
        return holds(is_natural(operand, depth) for operand in term.operands)
    return isinstance(term, Size)


def known_divisor(index: Index) -> int:
    """A number that divides every value of `index`, given the steps of the loops it counts."""
    divisor = index.constant
    for term, factor in index.terms.items():
        if isinstance(term, Value) and (loop := _counting_loop(term)):
            lower, _, step = counter_ranges(loop)[term]
            factor *= math.gcd(known_divisor(lower), known_divisor(step))
        divisor = math.gcd(divisor, factor)
    return divisor
