"""The attributes and the one type of the gpu dialect."""

from __future__ import annotations

from typing import ClassVar, Self

from pyopt.ir import DialectAttr, DialectType, EnumAttr, IntegerAttr, MemRefType, Speller, Type

AXES = ("x", "y", "z")
INTEGER_REDUCTIONS = ("minui", "minsi", "maxui", "maxsi", "and", "or", "xor")
FLOAT_REDUCTIONS = ("minnumf", "maxnumf", "minimumf", "maximumf")
# NVPTX's number for workgroup memory, which MLIR accepts in place of the attribute.
_WORKGROUP_NUMBER = 3


class AsyncTokenType(DialectType):
    mnemonic = "gpu.async.token"


class _Keyword(EnumAttr):
    """Spelled `#gpu<name word>`."""

    def spell(self, nested: Speller) -> str:
        return f"#gpu<{self.mnemonic.removeprefix('gpu.')} {self.value}>"


class DimensionAttr(_Keyword):
    mnemonic = "gpu.dim"
    cases = AXES


class ReductionAttr(_Keyword):
    mnemonic = "gpu.all_reduce_op"
    cases = ("add", "mul", *INTEGER_REDUCTIONS, *FLOAT_REDUCTIONS)


class ShuffleModeAttr(_Keyword):
    mnemonic = "gpu.shuffle_mode"
    cases = ("xor", "up", "down", "idx")


class AddressSpaceAttr(EnumAttr):
    mnemonic = "gpu.address_space"
    cases = ("global", "workgroup", "private")


class MemorySpaceMappingAttr(EnumAttr):
    mnemonic = "gpu.memory_space"
    cases = AddressSpaceAttr.cases


class MappingAttr(EnumAttr):
    """Says which kind of processor, along which axis, takes the iterations of a loop."""

    cases: ClassVar[tuple[str, ...]] = (*AXES, *(f"linear_dim_{n}" for n in range(10)))


class BlockMappingAttr(MappingAttr):
    mnemonic = "gpu.block"


class WarpgroupMappingAttr(MappingAttr):
    mnemonic = "gpu.warpgroup"


class WarpMappingAttr(MappingAttr):
    mnemonic = "gpu.warp"


class ThreadMappingAttr(MappingAttr):
    mnemonic = "gpu.thread"


class LaneMappingAttr(MappingAttr):
    mnemonic = "gpu.lane"


class MappingMaskAttr(DialectAttr):
    """A bit for each processor that takes part."""

    mnemonic = "gpu.mask"
    mask: int

    @classmethod
    def from_body(cls, body: str) -> Self:
        try:
            return cls(int(body, 16 if body.startswith("0x") else 10))
        except ValueError:
            raise ValueError(f"expected an integer, not '{body}'") from None

    @property
    def body(self) -> str:
        return str(self.mask)


def is_workgroup_memory(type_: Type) -> bool:
    space = type_.memory_space if isinstance(type_, MemRefType) else None
    is_numbered = isinstance(space, IntegerAttr) and space.value == _WORKGROUP_NUMBER
    return is_numbered or space is WORKGROUP


TOKEN = AsyncTokenType()
WORKGROUP, PRIVATE = AddressSpaceAttr("workgroup"), AddressSpaceAttr("private")
