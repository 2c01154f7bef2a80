"""Makes loops over complex numbers loops over floats, which can be scheduled and vectorized."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.build.parts import parts_view
from pyopt.build.reductions import add_sum
from pyopt.dialects import affine, arith, memref, scf
from pyopt.dialects import complex as cx
from pyopt.ir import (
    AffineConstant,
    AffineMap,
    Builder,
    ComplexType,
    IndexedAccess,
    LoadLike,
    LoopLike,
    MemRefType,
    Operation,
    Rewriter,
    StoreLike,
    Value,
    element_type,
)
from pyopt.ir.carried import append_operands, carry, drop_carried, drop_yielded, without
from pyopt.ir.declarations.loops import is_sequential
from pyopt.ir.declarations.structured import IfLike
from pyopt.lowering.complex.expansion import convert_complex_to_standard
from pyopt.passes import CompileOptions, register_pass

_ELEMENT_ACCESSES = (affine.LoadOp, affine.StoreOp, memref.LoadOp, memref.StoreOp)


@register_pass("split-complex")
def split_complex(root: Operation, options: CompileOptions) -> None:
    """Make what loops load, store, carry and compute floats, in place of complex numbers."""
    views: dict[Value, Value] = {}
    for op in root.walk():
        if isinstance(op, memref.AllocLikeOp) and _is_complex(op.result):
            _split_buffer(op)
    for op in root.walk():
        if isinstance(op, _ELEMENT_ACCESSES):
            _split_access(op, views)
        elif not any(cx.COMPLEX.accepts(result.type) for result in op.results):
            continue
        elif isinstance(op, arith.SelectOp):
            _split_choice(op)
        elif isinstance(op, IfLike):
            _split_yielded(op)
        elif isinstance(op, scf.ParallelOp):
            _split_sums(op)
        elif isinstance(op, LoopLike) and is_sequential(op):
            _split_carried(op)
    convert_complex_to_standard(root, options)
    _read_parts_early(root)


def _is_complex(value: Value) -> bool:
    return cx.COMPLEX.accepts(element_type(value.type))


def _complex_positions(values: Sequence[Value]) -> list[int]:
    return [at for at, value in enumerate(values) if cx.COMPLEX.accepts(value.type)]


def _parts(b: Builder, number: Value) -> list[Value]:
    return [b.folded(cls(number)) for cls in (cx.ReOp, cx.ImOp)]


def _replace_by_pair(b: Builder, number: Value, parts: Sequence[Value]) -> None:
    number.replace_uses_with(b.value(cx.CreateOp(*parts)))


def _access_parts(op: IndexedAccess, buffers: Sequence[Value], is_interleaved: bool) -> None:
    """Replaces `op` by an access to each part, in a last dimension or in a buffer of its own."""
    b, parts = Builder.before(op), list[Value]()
    stored = _parts(b, op.stored_value) if isinstance(op, StoreLike) else []
    for number, buffer in enumerate(buffers):
        operands, attributes = (
            [*stored[number : number + 1], buffer, *op.access[1]],
            dict(op.attributes),
        )
        attributes.pop("alignment", None)
        if is_interleaved and isinstance(op, affine.AffineAccess):
            results = [*op.map.results, AffineConstant(number)]
            attributes["map"] = AffineMap.of(op.map.num_dims, op.map.num_symbols, results)
        elif is_interleaved:
            operands.append(arith.index_value(b, number))
        types = [] if stored else [element_type(buffer.type)]
        parts += b.insert(type(op).create(operands, types, attributes)).results
    if isinstance(op, LoadLike):
        _replace_by_pair(b, op.result, parts)
    op.erase()


def _split_buffer(op: memref.AllocLikeOp) -> None:
    """One whose layout nothing observes becomes two, which need no shuffles."""
    type_, users = op.result.type_as(MemRefType), list(op.result.users)
    is_plain = all(isinstance(user, (*_ELEMENT_ACCESSES, memref.DeallocOp)) for user in users)
    if not is_plain or any(isinstance(u, StoreLike) and u.stored_value is op.result for u in users):
        return
    assert isinstance(type_.element, ComplexType)
    part_type = type_.replace(element=type_.element.element)
    halves = [
        Builder.before(op).value(type(op).create(op.operands, [part_type], op.attributes))
        for _ in range(2)
    ]
    for user in users:
        if isinstance(user, IndexedAccess):
            _access_parts(user, halves, is_interleaved=False)
        else:
            for half in halves:
                Builder.before(user).insert(memref.DeallocOp(half))
            user.erase()
    op.erase()


def _split_access(op: IndexedAccess, views: dict[Value, Value]) -> None:
    buffer = op.accessed_memref
    if not _is_complex(buffer) or buffer.type_as(MemRefType).strided_layout is None:
        return
    if any(isinstance(parent, LoopLike) for parent in op.ancestors()):
        if buffer not in views:
            views[buffer] = parts_view(Builder.after_definition(buffer), buffer)
        _access_parts(op, [views[buffer]] * 2, is_interleaved=True)


def _split_choice(op: arith.SelectOp) -> None:
    r = Rewriter.before(op)
    choices = zip(_parts(r, op.true_value), _parts(r, op.false_value), strict=True)
    r.replace(op, cx.CreateOp(*(r.value(arith.SelectOp(op.condition, *pair)) for pair in choices)))


def _split_yielded(op: IfLike) -> None:
    positions = _complex_positions(op.results)
    for at in positions:
        for end in op.yields:
            append_operands(end, _parts(Builder.before(end), end.operands[at]))
        part = op.results[at].type_as(ComplexType).element
        _replace_by_pair(Builder.after(op), op.results[at], [op.add_result(part) for _ in range(2)])
    drop_yielded(op, positions)


def _split_carried(loop: LoopLike) -> None:
    positions, end = _complex_positions(loop.results), loop.body.terminator
    for at in positions:
        inits = _parts(Builder.before(loop), loop.carried_inits[at])
        arguments, results = zip(*(carry(loop, init) for init in inits), strict=True)
        _replace_by_pair(Builder.after_definition(arguments[0]), loop.iter_args[at], arguments)
        _replace_by_pair(Builder.after(loop), loop.results[at], results)
        append_operands(end, _parts(Builder.before(end), end.operands[at]))
    drop_carried(loop, positions)


def _split_sums(loop: scf.ParallelOp) -> None:
    """Any other reduction mixes the parts."""
    end = loop.reduce_op
    positions = [at for at in _complex_positions(loop.results) if loop.combiners[at] is cx.AddOp]
    for at in positions:
        terms, b = _parts(Builder.before(end), end.operands[at]), Builder.after(loop)
        sums = b.value(cx.CreateOp(*(add_sum(loop, term, frozenset()) for term in terms)))
        loop.results[at].replace_uses_with(b.value(cx.AddOp(loop.init_vals[at], sums)))
    for at in positions:
        for nested in reversed(end.regions[at].entry.ops):
            nested.erase()
    end.regions = tuple(without(end.regions, positions))
    end.set_operands(without(end.operands, positions))
    loop.schema.operands[-1].assign(loop, without(loop.init_vals, positions))
    loop.erase_results(positions)


def _read_parts_early(root: Operation) -> None:
    """Beside the number's definition, so that no loop has a complex operand."""
    for op in root.walk():
        if isinstance(op, cx.ReOp | cx.ImOp):
            b = Rewriter.after_definition(op.operand)
            b.replace(op, b.folded(type(op)(op.operand)))
    for op in reversed(root.walk()):
        if isinstance(op, cx.CreateOp | cx.ConstantOp) and op.is_unused:
            op.erase()
