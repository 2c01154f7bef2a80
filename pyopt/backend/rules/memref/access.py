"""Loads, stores, atomic updates and copies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyopt.backend.abi.unranked import Unranked
from pyopt.backend.llvm.code import AS_IS, Parts, Range
from pyopt.backend.llvm.types import UntranslatableError, part_types, size_of, storage_type
from pyopt.backend.llvm.values import Val, index, struct_of
from pyopt.backend.runtime.checks import check_bytes, check_equal
from pyopt.backend.translation.accesses import (
    element_address,
    prefetch,
    translate_load,
    translate_store,
)
from pyopt.backend.translation.arithmetic import combine
from pyopt.backend.translation.translator import Translator, translates
from pyopt.backend.translation.views import (
    View,
    from_storage,
    load_element,
    store_element,
    to_storage,
)
from pyopt.dialects import arith, memref
from pyopt.ir import F32, F64, FloatType, IndexedAccess, MemRefType, Type, element_type

translates(memref.LoadOp)(translate_load)
translates(memref.StoreOp)(translate_store)

_ATOMIC_INSTRUCTIONS = {
    "addf": "fadd",
    "addi": "add",
    "andi": "and",
    "assign": "xchg",
    "maxs": "max",
    "maxu": "umax",
    "mins": "min",
    "minu": "umin",
    "ori": "or",
    "xori": "xor",
}
_WIDEST_ATOMIC = 8  # bytes
_Step = Callable[[Val], Val]


@translates(memref.PrefetchOp)
def _prefetch(t: Translator, op: memref.PrefetchOp) -> None:
    prefetch(t, op, op.is_write, op.locality_hint, op.is_data_cache)


@translates(memref.AtomicRMWOp)
def _atomic_update(t: Translator, op: memref.AtomicRMWOp) -> Val:
    type_, operand = op.result.type, t[op.value]
    is_native = type_ in (F32, F64) or (
        not isinstance(type_, FloatType) and operand.type in ("i8", "i16", "i32", "i64")
    )

    def update(old: Val) -> Val:
        return combine(t, arith.RMW_OPS[op.kind], type_, old, operand)

    def atomically(address: Val) -> Val:
        if not is_native or op.kind not in _ATOMIC_INSTRUCTIONS:
            return _exchange_loop(t, type_, address, update)
        opcode, ordering = _ATOMIC_INSTRUCTIONS[op.kind], t.unit.target.atomic_ordering
        return t.value(operand.type, f"atomicrmw {opcode} {address}, {operand} {ordering}")

    return _update(t, op, update, atomically)


@translates(memref.GenericAtomicRMWOp)
def _generic_atomic_update(t: Translator, op: memref.GenericAtomicRMWOp) -> Val:
    def update(old: Val) -> Val:
        return t.inline(op.body, [old])[0]

    return _update(t, op, update, lambda at: _exchange_loop(t, op.result.type, at, update))


def _update(t: Translator, op: IndexedAccess, update: _Step, atomically: _Step) -> Val:
    """A device faults at an atomic update of a thread's own stack, which needs none."""
    type_, address = op.result.type, element_address(t, op)
    if not t.unit.target.is_device:
        return atomically(address)

    def plainly() -> Parts:
        old = load_element(t, type_, address)
        store_element(t, type_, [update(old[0])], address)
        return old

    # LLVM drops the test where it can tell the space, as for a kernel's arguments.
    is_own = t.intrinsic("nvvm.isspacep.local", address, result="i1")
    return t.choose(t.compare("eq", is_own, 0), lambda: [atomically(address)], plainly)[0]


def _exchange_loop(t: Translator, type_: Type, address: Val, update: _Step) -> Val:
    """Retries until no other thread comes between the load and the store. Gives the old value."""
    size = size_of(type_)
    if size > _WIDEST_ATOMIC or len(part_types(type_)) > 1:
        raise UntranslatableError(f"cannot update a value of type '{type_}' atomically")
    word = f"i{8 * size}"
    retry = t.label([word])
    t.jump(retry, [t.value(word, f"load atomic {word}, {address} monotonic, align {size}")])
    (expected,) = t.start(retry)
    old = from_storage(t, type_, t.cast("bitcast", expected, storage_type(type_)))
    new = t.cast("bitcast", to_storage(t, type_, update(old)), word)
    outcome = f"cmpxchg weak {address}, {expected}, {new} {t.unit.target.atomic_ordering} monotonic"
    found, succeeded = t.unpack(t.value(struct_of([word, "i1"]), outcome), [word, "i1"])
    done = t.fork(t.binary("xor", succeeded, 1))
    t.jump(retry, [found])
    t.start(done)
    return old


@translates(memref.CopyOp)
def _copy(t: Translator, op: memref.CopyOp) -> None:
    if all(isinstance(type_, MemRefType) for type_ in op.operand_types):
        source, target = t.view(op.source), t.view(op.target)
        check_equal(t, op, "size", source.sizes, target.sizes)

        def copy_run(written: Val, read: Val, size: Val) -> None:
            check_bytes(t, op, op.source, read, size)
            check_bytes(t, op, op.target, written, size)
            t.copy_bytes(written, read, size)

        for_each_run(t, target, source, known_runs(t, target, source), copy_run)
    else:
        source_, target_ = Unranked.of(t, op.source), Unranked.of(t, op.target)
        check_equal(t, op, "rank", [source_.rank], [target_.rank])
        _copy_unranked(t, op, element_type(op.source.type), source_, target_)


def _contiguous_dims(view: View) -> int:
    """How many trailing dimensions are known to form one run of memory."""
    if view.type.layout is None or view.layout_map:
        return 0 if view.layout_map else view.type.rank
    count, run = 0, 1
    for size, stride in zip(view.sizes[::-1], view.strides[::-1], strict=True):
        if stride.number != run and size.number != 1:
            break
        count += 1
        if size.number is None:
            break
        run *= size.number
    return count


class Runs(NamedTuple):
    """The parts that are contiguous in two buffers."""

    counts: Sequence[Val]  # along each leading dimension
    size: Val  # of each, in bytes


def known_runs(t: Translator, target: View, source: View) -> Runs:
    loops = source.type.rank - min(_contiguous_dims(source), _contiguous_dims(target))
    size = t.product([index(size_of(source.type.element)), *source.sizes[loops:]])
    return Runs(source.sizes[:loops], size)


def for_each_run(
    t: Translator, target: View, source: View, runs: Runs, copy: Callable[[Val, Val, Val], None]
) -> None:
    """Gives `copy` both addresses and the size of each."""
    loops = len(runs.counts)

    def nest(indices: list[Val]) -> None:
        if len(indices) < loops:
            # Unrolling gains nothing around a loop or a long run, and multiplies the code.
            is_fine = len(indices) == loops - 1 == source.type.rank - 1
            counter = Range(index(0), runs.counts[len(indices)])
            t.repeat(counter, lambda i: nest([*indices, i]), () if is_fine else AS_IS)
        else:
            start = [*indices, *[index(0)] * (source.type.rank - loops)]
            copy(target.address(t, start), source.address(t, start), runs.size)

    nest([])


def _copy_unranked(
    t: Translator, op: memref.CopyOp, element: Type, source: Unranked, target: Unranked
) -> None:
    """One loop over all elements, which splits its counter into an index for each dimension."""
    dims = Range(index(0), source.rank)
    (_, source_base, source_offset), (_, target_base, target_offset) = (
        source.header(t),
        target.header(t),
    )

    def times_size(dim: Val, carried: Parts) -> Parts:
        size, other = (t.load("i64", side.size_address(t, dim)) for side in (source, target))
        check_equal(t, op, "size", [size], [other])
        return [t.multiply(carried[0], size)]

    def add_digit(dim: Val, carried: Parts) -> Parts:
        rest, *positions = carried
        size = t.load("i64", source.size_address(t, dim))
        digit = t.binary("urem", rest, size)
        strides = [t.load("i64", side.stride_address(t, dim)) for side in (source, target)]
        moved = [t.add(p, t.multiply(digit, s)) for p, s in zip(positions, strides, strict=True)]
        return [t.binary("udiv", rest, size), *moved]

    def copy_element(counter: Val) -> None:
        _, read, written = t.loop(dims, [counter, source_offset, target_offset], add_digit)
        storage = storage_type(element)
        addresses = t.advance(target_base, storage, written), t.advance(source_base, storage, read)
        t.copy_bytes(*addresses, index(size_of(element)))

    (count,) = t.loop(dims, [index(1)], times_size)
    t.repeat(Range(index(0), count), copy_element)
