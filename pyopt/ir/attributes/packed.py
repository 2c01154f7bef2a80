"""Keeps the elements of a large constant as the bytes that a machine would."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pyopt.ir.attributes.base import Type
from pyopt.ir.attributes.types import FloatType, IndexType, IntegerType, bit_width

Code = Literal["b", "h", "i", "q", "B", "H", "I", "Q"]
_SIGNED: dict[int, Code] = {8: "b", 16: "h", 32: "i", 64: "q"}
_UNSIGNED: dict[int, Code] = {8: "B", 16: "H", 32: "I", 64: "Q"}
FEWEST_PACKED = 1024


def packing_code(element: Type) -> Code | None:
    """The `struct` format of its raw elements, if it has one."""
    if not isinstance(element, FloatType | IntegerType | IndexType):
        return None
    has_sign = not isinstance(element, FloatType) and getattr(element, "sign", "") != "u"
    return (_SIGNED if has_sign else _UNSIGNED).get(bit_width(element))


@dataclass(frozen=True)
class PackedElements(Sequence[int]):
    """Integers or bit patterns, little-endian as on every machine that pyopt runs on."""

    data: bytes
    code: Code

    @staticmethod
    def of(numbers: Iterable[Any], code: Code) -> PackedElements:
        return PackedElements(array(code, numbers).tobytes(), code)

    @property
    def _view(self) -> memoryview:
        return memoryview(self.data).cast(self.code)

    @property
    def is_uniform(self) -> bool:
        return self.data.startswith(memoryview(self.data)[self._view.itemsize :])

    def __len__(self) -> int:
        return len(self._view)

    def __iter__(self) -> Iterator[int]:
        return iter(self._view)

    def __getitem__(self, at: Any) -> Any:
        return tuple(self._view[at]) if isinstance(at, slice) else self._view[at]
