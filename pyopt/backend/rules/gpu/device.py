"""The ops of a kernel that `gpu-expand-ops` leaves."""

from __future__ import annotations

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.conversions import widen
from pyopt.backend.llvm.types import UntranslatableError
from pyopt.backend.llvm.unit import global_ref
from pyopt.backend.llvm.values import TRUE, Val, index, int32, vector_of
from pyopt.backend.runtime.printing import printf
from pyopt.backend.translation.translator import Translator, translates
from pyopt.backend.translation.views import View, dense_view
from pyopt.dialects import gpu
from pyopt.ir import FloatType, IntegerType, MemRefType, Operation, Value

_REGISTERS = {
    gpu.ThreadIdOp: "tid",
    gpu.BlockDimOp: "ntid",
    gpu.BlockIdOp: "ctaid",
    gpu.GridDimOp: "nctaid",
}


def _kernel_around(op: Operation) -> gpu.FuncOp:
    if (kernel := op.enclosing(gpu.FuncOp)) is None:
        raise op.error("can only be compiled in a kernel, or a private function that kernels call")
    return kernel


@translates(*_REGISTERS)
def _position(t: Translator, op: gpu.AxisOp) -> Val:
    kernel = _kernel_around(op)
    if kernel.known_block_size and isinstance(op, gpu.BlockDimOp | gpu.ThreadIdOp):
        size = kernel.known_block_size[gpu.AXES.index(op.dimension)]
        if isinstance(op, gpu.BlockDimOp) or size == 1:
            return index(size if isinstance(op, gpu.BlockDimOp) else 0)
    register = f"nvvm.read.ptx.sreg.{_REGISTERS[type(op)]}.{op.dimension}"
    return t.resize(t.intrinsic(register, result="i32"), "i64", signed=False)


@translates(gpu.DynamicSharedMemoryOp)
def _dynamic_shared_memory(t: Translator, op: gpu.DynamicSharedMemoryOp) -> View:
    _kernel_around(op)
    symbol, storage = global_ref("dynamic_shared_memory"), f"[0 x i8], align {op.ALIGNMENT}"
    t.unit.definitions[symbol] = f"{symbol.ref} = external addrspace(3) global {storage}"
    address = Val("ptr", f"addrspacecast (ptr addrspace(3) {symbol.ref} to ptr)")
    size = t.resize(t.intrinsic("nvvm.read.ptx.sreg.dynamic_smem_size", result="i32"), "i64")
    return dense_view(t, op.result.type_as(MemRefType), address, address, [size])


@translates(gpu.BarrierOp)
def _barrier(t: Translator, op: gpu.BarrierOp) -> None:
    is_aligned = not any(op.ANY_PLACE in b.attributes for b in _kernel_around(op).find(type(op)))
    t.intrinsic(f"nvvm.barrier.cta.sync{'.aligned' * is_aligned}.all", int32(0), result="void")


@translates(gpu.ShuffleOp)
def _shuffle(t: Translator, op: gpu.ShuffleOp) -> Parts:
    """The hardware moves 32 bits at a time."""
    _kernel_around(op)
    value, idle = t[op.value], t.binary("sub", int32(gpu.WARP_SIZE), t[op.width])
    members = t.binary("lshr", int32(-1), idle)
    bits = value.width * max(value.lanes, 1)
    count = -(-bits // 32)

    def move(word: Val) -> Val:
        return t.intrinsic("nvvm.shfl.sync.idx.i32", members, word, t[op.offset], int32(31))

    def reinterpret(value: Val, type_: str) -> Val:
        return t.value(type_, f"bitcast {value} to {type_}")

    padded = t.resize(reinterpret(value, f"i{bits}"), f"i{32 * count}", signed=False)
    moved = t.lanewise(move, reinterpret(padded, vector_of(count, "i32")))
    return reinterpret(t.resize(reinterpret(moved, padded.type), f"i{bits}"), value.type), TRUE


@translates(gpu.PrintfOp)
def _printf(t: Translator, op: gpu.PrintfOp) -> None:
    printf(t, op.format, *(_promoted(t, value) for value in op.args))


def _promoted(t: Translator, value: Value) -> Val:
    """As C passes a variadic argument."""
    type_, number = value.type, t[value]
    if isinstance(type_, FloatType):
        return t.cast("fpext", widen(t, type_, number), "double")
    if number.width > 64:
        raise UntranslatableError(f"cannot print a value of type '{type_}'")
    is_signed = isinstance(type_, IntegerType) and type_.width > 1 and type_.sign != "u"
    return t.resize(number, "i32" if number.width <= 32 else "i64", is_signed)
