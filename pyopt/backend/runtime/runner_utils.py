"""The functions of mlir-runner's support libraries, for programs that are run in this process."""

from __future__ import annotations

import ctypes
import math
import re
import struct
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from pyopt.ir import BF16

_LIBC = ctypes.CDLL(None)
# The suffix of a function's name, and the `struct` format of its elements.
_ELEMENTS = {
    "I8": "b",
    "I16": "h",
    "I32": "i",
    "I64": "q",
    "Ind": "Q",
    "F16": "e",
    "BF16": "H",
    "F32": "f",
    "F64": "d",
    "C32": "2f",
    "C64": "2d",
}
_PUNCTUATION = {"Open": "( ", "Close": " )", "Comma": ", ", "Newline": "\n"}
_MEMREF_FUNCTION = re.compile(
    rf"(?P<wrapped>_mlir_ciface_)?printMemref(?:(?P<shape>Shape)|(?P<rank>\d)d)?"
    rf"(?P<suffix>{'|'.join(_ELEMENTS)})"
)


def _write(text: str) -> None:
    """Through C's buffer, to stay in order with what the program prints itself."""
    # No variadic argument: ctypes would pass it in the wrong place on Apple's arm64.
    _LIBC.printf(text.replace("%", "%%").encode("latin-1"))


def _spell(number: float) -> str:
    if isinstance(number, int):
        return str(number)
    return "-nan" if math.isnan(number) and math.copysign(1, number) < 0 else f"{number:g}"


def _element(suffix: str, address: int) -> str:
    data = ctypes.string_at(address, struct.calcsize(_ELEMENTS[suffix]))
    if suffix == "I8":  # as C++ streams print a char
        return data.decode("latin-1")
    number, *imaginary = struct.unpack(_ELEMENTS[suffix], data)
    if imaginary:
        return f"({_spell(number)},{_spell(*imaginary)})"
    return _spell(BF16.format.decode(number) if suffix == "BF16" else number)


def _words(address: int, count: int) -> list[int]:
    return list((ctypes.c_int64 * count).from_address(address))


def _print_memref(suffix: str, with_data: bool, title: str, rank: int, descriptor: int) -> None:
    _, base, offset, *extents = _words(descriptor, 3 + 2 * rank)
    sizes, strides = extents[:rank], extents[rank:]
    _write(f"{title} base@ = {base:#x} rank = {rank} offset = {offset} ")
    _write(f"sizes = {sizes} strides = {strides}")
    if not with_data:
        _write("\n")
        return
    item_size = struct.calcsize(_ELEMENTS[suffix])

    def nested(dim: int, position: int) -> str:
        if dim == rank:
            return _element(suffix, base + position * item_size)
        items = [nested(dim + 1, position + step * strides[dim]) for step in range(sizes[dim])]
        separator = ", \n" + " " * (dim + 1) if dim < rank - 1 else ",  " + " " * dim
        return f"[{separator.join(items)}]"

    data = nested(0, offset)
    _write(f" data = \n{data if rank else f'[{data}]'}\n")


def _memref_printer(match: re.Match[str]) -> tuple[Callable[..., None], Sequence[Any]] | None:
    title = "Memref" if match["rank"] else "Unranked Memref"
    show = partial(_print_memref, match["suffix"], not match["shape"], title)
    if not match["wrapped"]:
        return None if match["rank"] else (show, [ctypes.c_int64, ctypes.c_void_p])
    if match["rank"]:
        return partial(show, int(match["rank"])), [ctypes.c_void_p]
    return lambda unranked: show(*_words(unranked, 2)), [ctypes.c_void_p]


def _print_number(number: float) -> None:
    _write(_spell(number))


def _print_flops(flops: float) -> None:
    print(f"{flops / 1e9:f} GFLOPS", file=sys.stderr)


# The function, its result type and its parameter types.
_UTILITIES: dict[str, tuple[Callable[..., object], Any, Sequence[Any]]] = {
    **{f"print{name}": (partial(_write, text), None, []) for name, text in _PUNCTUATION.items()},
    "printI64": (_print_number, None, [ctypes.c_int64]),
    "printU64": (_print_number, None, [ctypes.c_uint64]),
    "printF32": (_print_number, None, [ctypes.c_float]),
    "printF64": (_print_number, None, [ctypes.c_double]),
    "printString": (lambda text: _write(text.decode("latin-1")), None, [ctypes.c_char_p]),
    "printFlops": (_print_flops, None, [ctypes.c_double]),
    "rtclock": (time.time, ctypes.c_double, []),
    "_mlir_ciface_nanoTime": (time.time_ns, ctypes.c_int64, []),
}


@cache  # which also keeps each callback alive
def _callback(name: str) -> Any:
    if name in _UTILITIES:
        function, result, parameters = _UTILITIES[name]
        return ctypes.CFUNCTYPE(result, *parameters)(function)
    match = _MEMREF_FUNCTION.fullmatch(name)
    printer = match and _memref_printer(match)
    return printer and ctypes.CFUNCTYPE(None, *printer[1])(printer[0])


def utility_address(name: str) -> int | None:
    callback = _callback(name)
    return ctypes.cast(callback, ctypes.c_void_p).value if callback else None
