"""The host's ops on device memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.dialects.gpu.asynchronous import AsyncOp
from pyopt.dialects.gpu.attributes import TOKEN
from pyopt.dialects.memref.allocation import verify_allocation
from pyopt.ir import (
    ALLOCATE,
    FREE,
    INDEX,
    MEMREF,
    READ,
    WRITE,
    Flag,
    MemRefType,
    Operand,
    Operands,
    Operation,
    OptionalResult,
    Overwrites,
    Result,
    Type,
    UnrankedMemRefType,
    Value,
    element_type,
    of_class,
    shapes_are_compatible,
)

_UNRANKED = of_class("unranked memref", UnrankedMemRefType)


class AllocOp(AsyncOp, name="gpu.alloc"):
    """An uninitialized buffer on the device; with `host_shared`, the host may use it too."""

    dynamic_sizes = Operands(INDEX)
    symbol_operands = Operands(INDEX)
    host_shared = Flag("hostShared")
    memref = Result(MEMREF, ALLOCATE)
    async_token = OptionalResult(TOKEN)

    def __init__(
        self, type_: Type, dynamic_sizes: Iterable[Value] = (), after: Value | None = None
    ) -> None:
        super().__init__(memref=type_, dynamic_sizes=dynamic_sizes, **self.after(after))

    def verify(self) -> None:
        verify_allocation(self, self.dynamic_sizes, self.symbol_operands)


class DeallocOp(AsyncOp, name="gpu.dealloc"):
    """Frees what `gpu.alloc` gave."""

    memref = Operand(MEMREF, FREE)
    async_token = OptionalResult(TOKEN)

    def __init__(self, memref: Value, after: Value | None = None) -> None:
        super().__init__(memref=memref, **self.after(after))


class _WholeWrite(AsyncOp, Overwrites):
    dst = Operand(MEMREF, WRITE)
    async_token = OptionalResult(TOKEN)

    @property
    def overwritten(self) -> Sequence[Value]:
        return [self.dst]


class MemcpyOp(_WholeWrite, name="gpu.memcpy"):
    """Copies every element between memrefs of one shape, on the host or the device."""

    src = Operand(MEMREF, READ)

    def __init__(self, dst: Value, src: Value, after: Value | None = None) -> None:
        super().__init__(dst=dst, src=src, **self.after(after))

    def verify(self) -> None:
        dst, src = self.dst.type_as(MemRefType), self.src.type_as(MemRefType)
        if dst.element is not src.element:
            raise self.error("arguments have incompatible element type")
        if not shapes_are_compatible(dst.shape, src.shape):
            raise self.error("arguments have incompatible shape")


class MemsetOp(_WholeWrite, name="gpu.memset"):
    """Sets every element of a memref to one value."""

    value = Operand()

    def __init__(self, dst: Value, value: Value, after: Value | None = None) -> None:
        super().__init__(dst=dst, value=value, **self.after(after))

    def verify(self) -> None:
        if element_type(self.dst.type) is not element_type(self.value.type):
            raise self.error("failed to verify that all of {dst, value} have same element type")


class HostRegisterOp(Operation, name="gpu.host_register"):
    """Lets kernels use a host buffer where it lies."""

    value = Operand(_UNRANKED)


class HostUnregisterOp(Operation, name="gpu.host_unregister"):
    """Undoes `gpu.host_register`."""

    value = Operand(_UNRANKED)
