"""Derivatives of the gpu dialect: of memory on the host's side, and of what threads do together."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import Aliases, Origin
from pyopt.autodiff.expansions import expands
from pyopt.autodiff.rules import launches  # noqa: F401  (it registers)
from pyopt.autodiff.sweeps.forward import TangentLane, linear_tangent, tangent_rule
from pyopt.autodiff.sweeps.reverse import AdjointLane, adjoint_rule
from pyopt.autodiff.terms import add
from pyopt.build.accesses import load, store
from pyopt.build.control import for_each, for_range
from pyopt.build.scalars import Natural, Scalar
from pyopt.build.threads import lane_number, reduce_by_shuffles, thread_number
from pyopt.build.values import allocate_like, typed_sizes
from pyopt.dialects import arith, gpu, memref
from pyopt.dialects.enzyme import Request, holds_floats
from pyopt.ir import I32, Builder, Operation, Rewriter, Value, constant_int, element_type

_EXTREMA = ("minnumf", "maxnumf", "minimumf", "maximumf")
_OPPOSITES = {"xor": "xor", "up": "down", "down": "up"}

tangent_rule(gpu.DeallocOp, gpu.MemsetOp, gpu.ShuffleOp)(linear_tangent)


def _clear(b: Builder, buffer: Value) -> None:
    b.insert(gpu.MemsetOp(buffer, arith.constant(b, element_type(buffer.type), 0)))


def _on_host(b: Builder, buffer: Value) -> Value:
    """A copy, since the type of a memref does not tell on which side it lies."""
    b.insert(gpu.MemcpyOp(copy := allocate_like(b, buffer), buffer))
    return copy


@tangent_rule(gpu.AllocOp)
def _allocate_shadow(op: gpu.AllocOp, lane: TangentLane) -> None:
    lane.tangents[op.memref] = shadow = lane.b.value(op.recreate(op.operands))
    _clear(lane.b, shadow)


@adjoint_rule(gpu.AllocOp)
def _free_shadow(op: gpu.AllocOp, lane: AdjointLane) -> None:
    lane.b.insert(gpu.DeallocOp(lane.shadows[op.memref]))


@tangent_rule(gpu.MemcpyOp)
def _copy_tangent(op: gpu.MemcpyOp, lane: TangentLane) -> None:
    if op.src in lane.tangents:
        linear_tangent(op, lane)
    else:
        _clear(lane.b, lane.tangents[op.dst])


@adjoint_rule(gpu.MemcpyOp)
def _copy_back(op: gpu.MemcpyOp, lane: AdjointLane) -> None:
    b, target = lane.b, lane.shadows[op.dst]
    if op.src not in lane.shadows:
        _clear(b, target)
        return
    terms = _on_host(b, target)
    _clear(b, target)
    totals = _on_host(b, lane.shadows[op.src])
    box = for_each(b, typed_sizes(terms, b))
    total, term = (load(box.b, buffer, *box.counters) for buffer in (totals, terms))
    store(box.b, add(box.b, total, term, lane.sweep.flags), totals, *box.counters)
    b.insert(gpu.MemcpyOp(lane.shadows[op.src], totals))
    for buffer in (terms, totals):
        b.insert(memref.DeallocOp(buffer))


@adjoint_rule(gpu.MemsetOp)
def _sum_of_shadow(op: gpu.MemsetOp, lane: AdjointLane) -> None:
    b, shadow = lane.b, lane.shadows[op.dst]
    if lane.wants(op.value):
        terms = _on_host(b, shadow)
        box = for_each(b, typed_sizes(terms, b), [arith.constant(b, op.value.type, 0)])
        total = add(box.b, box.carried[0], load(box.b, terms, *box.counters), lane.sweep.flags)
        lane.add(op.value, box.carry_on([total])[0])
        b.insert(memref.DeallocOp(terms))
    _clear(b, shadow)


@expands(gpu.HostRegisterOp)
def _refuse_argument(op: gpu.HostRegisterOp, r: Rewriter, request: Request) -> bool:
    """A shadow that is made here reaches the device by a copy, which the caller's cannot."""
    if not {Origin.ALLOCATION, Origin.GLOBAL}.issuperset(Aliases().roots(op.value).values()):
        raise op.error(
            "cannot be differentiated; let the caller register the buffer and its shadow"
        )
    return False


def _nothing(op: Operation, lane: TangentLane | AdjointLane) -> None:
    """The primal op serves, or that which makes the shadow sees to it."""


tangent_rule(gpu.BarrierOp, gpu.HostRegisterOp, gpu.HostUnregisterOp)(_nothing)
adjoint_rule(gpu.DeallocOp, gpu.HostRegisterOp, gpu.HostUnregisterOp)(_nothing)


@adjoint_rule(gpu.BarrierOp)
def _meet_again(op: gpu.BarrierOp, lane: AdjointLane) -> None:
    lane.b.insert(gpu.BarrierOp())


@adjoint_rule(gpu.ShuffleOp)
def _send_back(op: gpu.ShuffleOp, lane: AdjointLane) -> None:
    """Unless all have the same offset, several lanes may have read one, which asks each in turn."""
    if (d := lane.take(op.shuffle_result)) is None:
        return
    b, own, width = lane.b, lane_number(lane.b), Natural(lane.b, op.width)
    if op.mode in _OPPOSITES and constant_int(op.offset) is not None:
        _, has_read = b.insert(gpu.ShuffleOp(op.mode, own.value, op.offset, op.width)).results
        back, was_read = b.insert(
            gpu.ShuffleOp(_OPPOSITES[op.mode], d, op.offset, op.width)
        ).results
        kept = Scalar(b, has_read).select(0, Scalar(b, d))
        lane.add(op.value, Scalar(b, was_read).select(kept + back, kept).value)
        return
    source = b.value(gpu.ShuffleOp(op.mode, own.value, op.offset, op.width))
    start = own.compare("ult", width).select(0, Natural(b, d))  # any other has kept its value
    count = width.apply(arith.MinUIOp, gpu.WARP_SIZE).value
    each = for_range(b, arith.constant(b, I32, 0), count, inits=[start.value])
    term, _ = each.b.insert(gpu.ShuffleOp("idx", d, each.counter, op.width)).results
    asked, takes_part = each.b.insert(gpu.ShuffleOp("idx", source, each.counter, op.width)).results
    is_mine = (Scalar(each.b, asked) == own.value) & takes_part
    total = Scalar(each.b, each.carried[0])
    lane.add(op.value, each.carry_on([is_mine.select(total + term, total).value])[0])


@expands(gpu.SubgroupReduceOp)
def _as_shuffles(op: gpu.SubgroupReduceOp, r: Rewriter, request: Request) -> bool:
    r.replace(op, reduce_by_shuffles(r, op))
    return True


@tangent_rule(gpu.AllReduceOp)
def _sum_tangents(op: gpu.AllReduceOp, lane: TangentLane) -> None:
    if op.result in lane.context.activity:
        lane.tangents[op.result] = lane.b.value(gpu.AllReduceOp("add", lane.of(op.value)))


@adjoint_rule(gpu.AllReduceOp)
def _sum_adjoints(op: gpu.AllReduceOp, lane: AdjointLane) -> None:
    if (d := lane.take(op.result)) is None:
        lane.b.insert(gpu.BarrierOp())  # it has been one, too
    else:
        lane.add(op.value, lane.b.value(gpu.AllReduceOp("add", d)))


@expands(gpu.AllReduceOp)
def _as_sum(op: gpu.AllReduceOp, r: Rewriter, request: Request) -> bool:
    """An extremum is the sum in which only its first winner takes part."""
    if op.kind == "add" or not holds_floats(op.value.type) or not _has_float_use(op.result):
        return False
    if op.kind is None and [nested.name for nested in op.body.walk()] == [
        "arith.addf",
        "gpu.yield",
    ]:
        is_plain = set(op.body.entry.ops[0].operands) == set(op.body.entry.arguments)
        if is_plain and op.body.entry.terminator.operands[0] is op.body.entry.ops[0].result:
            r.replace(op, gpu.AllReduceOp("add", op.value))
            return True
    if op.kind not in _EXTREMA:
        raise op.error("can only be differentiated as a sum, a minimum or a maximum")
    value = Scalar(r, op.value)
    best = Scalar(r, r.value(gpu.AllReduceOp(op.kind, op.value)))
    wins = (value == best) | ((value != value) & (best != best))
    thread = Scalar(r, thread_number(r).to("i32").value)
    first = r.value(gpu.AllReduceOp("minui", wins.select(thread, gpu.MOST_THREADS).value))
    r.replace(op, gpu.AllReduceOp("add", (thread == first).select(value, -0.0).value))
    return True


def _has_float_use(value: Value) -> bool:
    return not all(isinstance(user, arith.CmpFOp) for user in value.users)
