"""The instructions on pointers and aggregates, which no other dialect has."""

from __future__ import annotations

from pyopt.backend.llvm.code import align
from pyopt.backend.llvm.types import register_type
from pyopt.backend.llvm.values import Val, int32, poison, spell_bytes
from pyopt.backend.rules.llvm.calls import received, sent
from pyopt.backend.rules.llvm.constants import address_of, literal
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import llvm
from pyopt.ir import OP_CLASSES, IsolatedFromAbove, Operation, to_bytes


def _result(t: Translator, op: Operation, instruction: str) -> Val:
    return t.value(register_type(op.result.type), instruction)


@translates(llvm.ConstantOp, llvm.ZeroOp)
def _constant(t: Translator, op: Operation) -> Val:
    return literal(op.result.type, op.attributes.get("value"))


@translates(llvm.UndefOp)
def _undefined(t: Translator, op: Operation) -> Val:
    return Val(register_type(op.result.type), "undef")


@translates(llvm.PoisonOp)
def _poison(t: Translator, op: Operation) -> Val:
    return poison(register_type(op.result.type))


@translates(llvm.AddressOfOp)
def _address(t: Translator, op: llvm.AddressOfOp) -> Val:
    return address_of(t.program, op)


@translates(OP_CLASSES["llvm.freeze"])
def _freeze(t: Translator, op: Operation) -> Val:
    return _result(t, op, f"freeze {t[op.operands[0]]}")


@translates(OP_CLASSES["llvm.icmp"])
def _compare_pointers(t: Translator, op: llvm.CompareInstruction) -> Val:
    return t.compare(op.predicate, t[op.lhs], t[op.rhs])


@translates(OP_CLASSES["llvm.bitcast"])
def _bitcast(t: Translator, op: llvm.CastInstruction) -> Val:
    return t.bitcast(t[op.source], register_type(op.result.type))


@translates(*(OP_CLASSES[f"llvm.{name}"] for name in ("ptrtoint", "inttoptr", "addrspacecast")))
def _cast_pointer(t: Translator, op: llvm.CastInstruction) -> Val:
    return _result(t, op, f"{op.opcode} {t[op.source]} to {register_type(op.result.type)}")


@translates(llvm.UnreachableOp)
def _unreachable(t: Translator, op: Operation) -> None:
    t.emit("unreachable")


# Aggregates


@translates(llvm.ExtractValueOp, llvm.InsertValueOp)
def _member(t: Translator, op: llvm.ExtractValueOp | llvm.InsertValueOp) -> Val:
    listed = ", ".join(map(str, [*t.each(op.operands), *op.position]))
    return _result(t, op, f"{op.name.removeprefix('llvm.')} {listed}")


@translates(llvm.ExtractElementOp)
def _extract_lane(t: Translator, op: Operation) -> Val:
    return t.extract(*t.each(op.operands))


@translates(llvm.InsertElementOp)
def _insert_lane(t: Translator, op: Operation) -> Val:
    return t.insert(*t.each(op.operands))


@translates(llvm.ShuffleVectorOp)
def _shuffle(t: Translator, op: llvm.ShuffleVectorOp) -> Val:
    return t.shuffle(t[op.first], op.mask, t[op.second])


# Memory


@translates(llvm.AllocaOp)
def _alloca(t: Translator, op: llvm.AllocaOp) -> Val:
    type_, count, region = register_type(op.elem_type), t[op.count], op.block.parent
    is_run_once = (
        isinstance(op.parent_op, IsolatedFromAbove) and region and op.block is region.entry
    )
    if is_run_once and count.number is not None:
        return t.stack_slot(f"{type_}, {count}", op.alignment)
    return t.grow_stack(type_, count, op.alignment, escapes=True)


@translates(llvm.GetElementPtrOp)
def _element_address(t: Translator, op: llvm.GetElementPtrOp) -> Val:
    indices = (int32(index) if isinstance(index, int) else t[index] for index in op.indices)
    listed = ", ".join(map(str, [register_type(op.elem_type), t[op.base], *indices]))
    return _result(t, op, f"getelementptr {' '.join(op.stated_flags)} {listed}")


def _ordered(op: llvm.RawAccess | llvm.FenceOp, *orderings: str) -> str:
    if orderings == ("not_atomic",):
        return ""
    scope = "" if op.syncscope is None else f" syncscope({spell_bytes(to_bytes(op.syncscope))})"
    return f"{scope} {' '.join(orderings)}"


@translates(llvm.LoadOp, llvm.StoreOp)
def _transfer(t: Translator, op: llvm.LoadOp | llvm.StoreOp) -> Val | None:
    manner = f"{'atomic' * (op.ordering != 'not_atomic')} {'volatile' * op.volatile}"
    place = f"{t[op.address]}{_ordered(op, op.ordering)}{align(op.alignment)}"
    if isinstance(op, llvm.LoadOp):
        return _result(t, op, f"load {manner} {register_type(op.result.type)}, {place}")
    t.emit(f"store {manner} {t[op.value]}, {place}")
    return None


@translates(llvm.AtomicRMWOp)
def _atomic_update(t: Translator, op: llvm.AtomicRMWOp) -> Val:
    value = sent(t, op.value, is_computed_with=True)
    head = f"atomicrmw {'volatile' * op.volatile} {op.update.lstrip('_')}"
    tail = _ordered(op, op.ordering) + align(op.alignment)
    return received(t, op.result, t.value(value.type, f"{head} {t[op.address]}, {value}{tail}"))


@translates(llvm.CompareExchangeOp)
def _compare_exchange(t: Translator, op: llvm.CompareExchangeOp) -> Val:
    head = f"cmpxchg {'weak' * op.weak} {'volatile' * op.volatile}"
    tail = _ordered(op, op.success_ordering, op.failure_ordering) + align(op.alignment)
    return _result(t, op, f"{head} {', '.join(map(str, t.each(op.operands)))}{tail}")


@translates(llvm.FenceOp)
def _fence(t: Translator, op: llvm.FenceOp) -> None:
    t.emit(f"fence{_ordered(op, op.ordering)}")


@translates(llvm.VaArgOp)
def _next_argument(t: Translator, op: llvm.VaArgOp) -> Val:
    return _result(t, op, f"va_arg {t[op.arguments]}, {register_type(op.result.type)}")
