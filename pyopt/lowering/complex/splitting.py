"""Makes loops over complex numbers loops over floats, which can be scheduled and vectorized."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.memory.aliasing import nested_effects
from pyopt.build.parts import PartsView, parts_view
from pyopt.build.reductions import add_sum
from pyopt.dialects import affine, arith, memref, scf
from pyopt.dialects import complex as cx
from pyopt.ir import (
    READ,
    Block,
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
    is_trivially_dead,
    stores,
)
from pyopt.ir.carried import without
from pyopt.ir.declarations.loops import is_sequential
from pyopt.ir.declarations.structured import IfLike
from pyopt.ir.nesting import ops_between
from pyopt.lowering.complex.expansion import convert_complex_to_standard
from pyopt.passes import CompileOptions, register_pass

_ELEMENT_ACCESSES = (affine.LoadOp, affine.StoreOp, memref.LoadOp, memref.StoreOp)


@register_pass("split-complex")
def split_complex(root: Operation, options: CompileOptions) -> None:
    """Make what loops load, store, carry and compute floats, in place of complex numbers."""
    views: dict[Value, PartsView] = {}
    for op in root.walk():
        if isinstance(op, memref.AllocLikeOp) and _is_complex(op.result):
            _split_buffer(op)
    for op in _stores_first(root.walk()):
        _split_access(op, views)
    for op in root.walk():
        if isinstance(op, scf.WhileOp):
            _split_passed([op, op.yield_op], [op.before_body])
            _split_passed([op.condition_op], [op.after_body, op])
        if not any(cx.COMPLEX.accepts(result.type) for result in op.results):
            continue
        if isinstance(op, arith.SelectOp):
            _split_choice(op)
        elif isinstance(op, IfLike):
            _split_passed(op.yields, [op])
        elif isinstance(op, scf.ParallelOp):
            _split_sums(op)
        elif isinstance(op, LoopLike) and is_sequential(op):
            _split_passed([op, op.body.terminator], [op.body, op])
    convert_complex_to_standard(root, options)
    _read_parts_early(root)


def _is_complex(value: Value) -> bool:
    return cx.COMPLEX.accepts(element_type(value.type))


def _stores_first(ops: Sequence[Operation]) -> list[IndexedAccess]:
    """The accesses to elements. A store looks at the load whose value it updates."""
    accesses = (op for op in ops if isinstance(op, _ELEMENT_ACCESSES))
    return sorted(accesses, key=lambda op: isinstance(op, LoadLike))


def _complex_positions(values: Sequence[Value]) -> list[int]:
    return [at for at, value in enumerate(values) if cx.COMPLEX.accepts(value.type)]


def _parts(b: Builder, number: Value) -> list[Value]:
    return [b.folded(cls(number)) for cls in (cx.ReOp, cx.ImOp)]


def _replace_by_pair(b: Builder, number: Value, parts: Sequence[Value]) -> None:
    number.replace_uses_with(b.value(cx.CreateOp(*parts)))


def _access_parts(op: IndexedAccess, home: PartsView | Sequence[Value]) -> None:
    """Replaces `op` by an access to each part, in one view or in a buffer of its own."""
    b = Builder.before(op)

    def access(like: IndexedAccess, part: int, *stored: Value) -> Operation:
        buffer = home.floats if isinstance(home, PartsView) else home[part]
        (map_, indices), attributes = like.access, dict(like.attributes)
        attributes.pop("alignment", None)
        if isinstance(home, PartsView) and isinstance(like, affine.AffineAccess):
            attributes["map"] = home.position(map_, part)
        elif isinstance(home, PartsView):
            indices = home.indices(b, indices, part)
        types = [] if stored else [element_type(buffer.type)]
        return b.insert(type(like).create([*stored, buffer, *indices], types, attributes))

    if not isinstance(op, StoreLike):
        _replace_by_pair(b, op.result, [access(op, part).result for part in range(2)])
    elif update := _as_update(op):
        # Each part is read just before it is written, or the second would be no reduction.
        sum_, load, term = update
        cls = arith.AddFOp if isinstance(sum_, cx.AddOp) else arith.SubFOp
        for part, added in enumerate(_parts(b, term)):
            access(op, part, b.value(cls(access(load, part).result, added, fastmath=sum_.fastmath)))
    else:
        for part, stored in enumerate(_parts(b, op.stored_value)):
            access(op, part, stored)
    op.erase()


def _as_update(store: StoreLike) -> tuple[cx.BinaryOp, LoadLike, Value] | None:
    """The sum, the load and the `x` of `m[i] = m[i] + x` or `m[i] = m[i] - x`."""
    sum_ = store.stored_value.defining_op
    if not isinstance(sum_, cx.AddOp | cx.SubOp):
        return None
    orders = [sum_.operands, sum_.operands[::-1]] if isinstance(sum_, cx.AddOp) else [sum_.operands]
    for old, term in orders:
        load = old.defined_by(LoadLike)
        if load and load.block is store.block and load.operands == store.operands[1:]:
            between = ops_between(store.block, load, store)
            effects = (effect for op in between for effect in nested_effects(op))
            if load.access[0] is store.access[0] and all(e.kind is READ for e in effects):
                return sum_, load, term
    return None


def _split_buffer(op: memref.AllocLikeOp) -> None:
    """One whose layout nothing observes becomes two, which need no shuffles."""
    type_, users = op.result.type_as(MemRefType), list(op.result.users)
    is_plain = all(isinstance(user, (*_ELEMENT_ACCESSES, memref.DeallocOp)) for user in users)
    if not is_plain or any(stores(user, op.result) for user in users):
        return
    assert isinstance(type_.element, ComplexType)
    part_type = type_.replace(element=type_.element.element)
    halves = [
        Builder.before(op).value(type(op).create(op.operands, [part_type], op.attributes))
        for _ in range(2)
    ]
    for access in _stores_first(users):
        _access_parts(access, halves)
    for free in list(op.result.users):
        for half in halves:
            Builder.before(free).insert(memref.DeallocOp(half))
        free.erase()
    op.erase()


def _split_access(op: IndexedAccess, views: dict[Value, PartsView]) -> None:
    buffer = op.accessed_memref
    if not _is_complex(buffer) or buffer.type_as(MemRefType).strided_layout is None:
        return
    if any(isinstance(parent, LoopLike) for parent in op.ancestors()):
        if buffer not in views:
            views[buffer] = parts_view(Builder.after_definition(buffer), buffer)
        _access_parts(op, views[buffer])


def _split_choice(op: arith.SelectOp) -> None:
    r = Rewriter.before(op)
    choices = zip(_parts(r, op.true_value), _parts(r, op.false_value), strict=True)
    r.replace(op, cx.CreateOp(*(r.value(arith.SelectOp(op.condition, *pair)) for pair in choices)))


def _split_passed(senders: Sequence[Operation], receivers: Sequence[Block | Operation]) -> None:
    """The last operands of each sender become each receiver's last arguments, or its results."""
    count = len(senders[0].schema.operands[-1].values(senders[0]))
    positions = _complex_positions(senders[0].operands[len(senders[0].operands) - count :])
    for sender in senders if positions else ():
        group, b = sender.schema.operands[-1], Builder.before(sender)
        parts = [part for at in positions for part in _parts(b, group.values(sender)[at])]
        group.assign(sender, [*without(group.values(sender), positions), *parts])
    for receiver in receivers if positions else ():
        values = list[Value](
            receiver.arguments if isinstance(receiver, Block) else receiver.results
        )
        add = receiver.add_argument if isinstance(receiver, Block) else receiver.add_result
        numbers = [len(values) - count + at for at in positions]
        for number in (values[at] for at in numbers):
            parts = [add(number.type_as(ComplexType).element) for _ in range(2)]
            _replace_by_pair(Builder.after_definition(number), number, parts)
        if isinstance(receiver, Block):
            receiver.erase_arguments(numbers)
        else:
            receiver.erase_results(numbers)


def _split_sums(loop: scf.ParallelOp) -> None:
    """Any other reduction mixes the parts."""
    end = loop.reduce_op
    positions = [at for at in _complex_positions(loop.results) if loop.combiners[at] is cx.AddOp]
    for at in positions:
        sums = add_sum(loop, end.operands[at], frozenset())
        total = Builder.after_definition(sums).value(cx.AddOp(loop.init_vals[at], sums))
        loop.results[at].replace_uses_with(total)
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
        if is_trivially_dead(op):
            op.erase()
