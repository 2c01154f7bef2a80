"""Makes one thread of a launch into a function, which reverse mode can run again and reverse."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.marks import TAKES_ADJOINT
from pyopt.build.accesses import load, store
from pyopt.build.scalars import Scalar
from pyopt.build.threads import thread_count
from pyopt.dialects import arith, func, gpu, memref, scf
from pyopt.dialects.enzyme.atomics import AtomicUpdate
from pyopt.ir import (
    ANY_MEMREF,
    I32,
    INDEX,
    UNIT,
    Builder,
    ConstantLike,
    FunctionType,
    MemRefType,
    Rewriter,
    Value,
    element_type,
)
from pyopt.ir.nesting import captured_values

_ATOMIC_UPDATES = (memref.AtomicRMWOp, memref.GenericAtomicRMWOp, AtomicUpdate)


def check_repeatable(launch: gpu.LaunchOp, callees: Callees) -> None:
    if launch.cluster_size:
        raise launch.error("cannot be differentiated in reverse mode with clusters")
    for value in captured_values(launch):
        if isinstance(element_type(value.type), ANY_MEMREF):  # a snapshot would miss their elements
            raise launch.error(
                "cannot be differentiated in reverse mode, since it takes a memref of memrefs; "
                "load those before the launch"
            )
    for op in chain(launch.walk(), *map(callees.ops_run_by, launch.find(func.CallOp))):
        if isinstance(op, _ATOMIC_UPDATES) and not (op.is_unused or TAKES_ADJOINT in op.attributes):
            raise op.error(
                "gives a value that depends on the order of the threads, which reverse mode cannot "
                "repeat; find it in a kernel of its own"
            )


def thread_function(launch: gpu.LaunchOp, inputs: Sequence[Value]) -> func.FuncOp:
    """It does not print again. Dynamic shared memory is the last of the `inputs`."""
    function = func.FuncOp("thread", FunctionType(tuple(v.type for v in inputs), ()), private=True)
    b, function.loc = Builder(function.body.entry, loc=launch.loc), launch.loc
    mapping: dict[Value, Value] = dict(zip(inputs, function.arguments, strict=True))
    for value in captured_values(launch):
        if constant := value.defined_by(ConstantLike):
            b.clone(constant, mapping)
    mapping |= {buffer: b.value(memref.AllocaOp(buffer.type)) for buffer in launch.private_buffers}
    b.clone_body(launch.entry, mapping)
    b.insert(func.ReturnOp())
    for op in function.find(gpu.DynamicSharedMemoryOp):
        Rewriter.before(op).replace(op, function.arguments[-1])
    for output in function.find(gpu.PrintfOp):
        output.erase()
    return function


def keep_in_step(thread: func.FuncOp) -> Value | None:
    """Has a thread that ends early pass as many barriers as the others, lest it turn before them.

    Gives the new last argument, which must start as zeros: how many threads ended after an even
    number of barriers, and after an odd one. So none reads a count while another changes it.
    """
    barriers, entry = thread.find(gpu.BarrierOp), thread.body.entry
    if all(op.block is entry for op in barriers):
        return None
    ended = entry.add_argument(MemRefType((2,), I32, None, gpu.WORKGROUP))
    thread.function_type = FunctionType(entry.argument_types, ())
    start, end = Builder(entry, entry.first, thread.loc), Builder.before_end(entry)
    parity = start.value(memref.AllocaOp(MemRefType((), INDEX)))
    store(start, arith.index_value(start, 0), parity)
    one = arith.constant(end, I32, 1)
    end.insert(memref.AtomicRMWOp("addi", one, ended, [load(end, parity)]))
    waiting = end.insert(scf.WhileOp((), ()))
    end.at(waiting.after_body).insert(scf.YieldOp())
    b = end.at(waiting.before_body)
    now = Scalar(b, load(b, parity))
    earlier = Scalar(b, load(b, ended, (now ^ 1).value))
    barriers.append(idle := b.insert(gpu.BarrierOp()))
    idle.attributes[idle.ANY_PLACE] = UNIT
    count = (earlier + load(b, ended, now.value)).to("index")
    b.insert(scf.ConditionOp((count < thread_count(b).value).value, ()))
    for b in map(Builder.after, barriers):
        store(b, (Scalar(b, load(b, parity)) ^ 1).value, parity)
    return ended
