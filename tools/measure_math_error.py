#!/usr/bin/env python3
"""Prints the largest error of each inline math function, in units in the last place.

    tools/measure_math_error.py [SAMPLES [CPU]]

The reference is NumPy or libm in long double.
"""

import ctypes
import ctypes.util
import sys
from collections.abc import Callable

import numpy as np

from pyopt import backend
from pyopt.dialects import math
from pyopt.passes.options import CompileOptions
from pyopt.syntax import parse_module

FUNCTIONS = [op.name.removeprefix("math.") for op in (*math.NAMED_AS_IN_C, math.PowFOp)]
BINARY = ("atan2", "powf")
TYPES = {"f32": np.float32, "f64": np.float64}
PADDING = 48  # a multiple of every vector length that is asked for

_MAP = """
func.func @{name}_{type}(%x: memref<?x{type}>, %w: memref<?x{type}>, %y: memref<?x{type}>) {{
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?x{type}>
  affine.for %i = 0 to %n step {step} {{
    %a = affine.{access}load %x[%i] : memref<?x{type}>{vector}
    %c = affine.{access}load %w[%i] : memref<?x{type}>{vector}
    %b = math.{name} {operands} fastmath<afn> : {value}
    affine.{access}store %b, %y[%i] : memref<?x{type}>{vector}
  }}
  return
}}"""


def mapping_module(lanes: int) -> str:
    """For each function and type, a loop that applies it to scalars or to vectors."""
    texts = []
    for type_ in TYPES:
        value = f"vector<{lanes}x{type_}>" if lanes else type_
        shape = {"access": "vector_" * bool(lanes), "vector": f", {value}" * bool(lanes)}
        texts += [
            _MAP.format(name=name, type=type_, step=lanes or 1, value=value, operands=x, **shape)
            for name in FUNCTIONS
            for x in ["%a, %c" if name in BINARY else "%a"]
        ]
    return "".join(texts)


def compile_functions(lanes: int, **options: object) -> Callable[..., np.ndarray]:
    settings = CompileOptions(memref_abi="bare", **options)
    loaded = backend.jit(parse_module(mapping_module(lanes)), settings)
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p, ctypes.c_int64] * 3)

    def apply(name: str, *operands: np.ndarray) -> np.ndarray:
        count = len(operands[0])
        x, w = (np.pad(operands[place], (0, -count % PADDING)) for place in (0, -1))
        y = np.empty_like(x)
        function = prototype(loaded.address(f"{name}_f{8 * x.itemsize}"))
        function(*(part for array in (x, w, y) for part in (array.ctypes.data, len(y))))
        return y[:count]

    return apply


def arguments(dtype: type, count: int) -> np.ndarray:
    """Random bit patterns, ordinary numbers, and the places where each method is weakest."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    patterns = np.frombuffer(rng.bytes(count * info.bits // 8), dtype)
    ordinary = [rng.uniform(-limit, limit, count) for limit in (1, 4, 20, 110, 750, 2**21)]
    half_turns = np.arange(count) % 2**20 * (np.arccos(np.longdouble(-1)) / 2)
    edges = [0, 1, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal, 2**20]
    edges += [log(x) for log in (np.log, np.log2) for x in edges[4:7]]
    near = np.concatenate([half_turns, edges]).astype(dtype)
    with np.errstate(all="ignore"):
        near = np.concatenate([near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)])
    return np.concatenate([patterns, *(x.astype(dtype) for x in ordinary), near, -near])


def operands_for(name: str, dtype: type, count: int) -> list[np.ndarray]:
    """A second operand also takes each special value against each, and huge powers near 1."""
    x, rng, info = arguments(dtype, count), np.random.default_rng(1), np.finfo(dtype)
    if name not in BINARY:
        return [x]
    edges = np.array([0, 0.5, 1, 2, 3, np.inf, np.nan, info.max, info.smallest_subnormal], dtype)
    pairs = np.meshgrid(*[np.concatenate([edges, -edges])] * 2)
    bases = rng.uniform(0.5, 2, count).astype(dtype)
    powers = (rng.uniform(-1, 1, count) * np.log(info.max) / np.log(bases + 1e-30)).astype(dtype)
    with np.errstate(invalid="ignore"):
        others = [rng.permutation(x), np.rint(rng.permutation(x)), powers]
    firsts = [x, x, bases, pairs[0].ravel()]
    return [np.concatenate(firsts), np.concatenate([*others, pairs[1].ravel()])]


class _LongDouble(ctypes.c_longdouble):
    """As a subclass, ctypes does not round it to a Python float."""


def _exact(name: str, *operands: np.ndarray) -> np.ndarray:
    # The product makes NaNs quiet, since pow(1, NaN) is 1 only then.
    wide = [(x * 1).astype(np.longdouble) for x in operands]
    if not name.startswith("erf"):
        return getattr(np, name.replace("powf", "pow"))(*wide)
    function = getattr(ctypes.CDLL(ctypes.util.find_library("m")), f"{name}l")
    function.restype, function.argtypes = _LongDouble, [ctypes.c_longdouble]
    return np.frombuffer(b"".join(map(function, operands[0].tolist())), np.longdouble)


def errors(name: str, operands: list[np.ndarray], y: np.ndarray) -> np.ndarray:
    """In ULP. A wrong NaN, a wrong infinity or a wrong sign of zero counts as infinite."""
    info = np.finfo(y.dtype)
    with np.errstate(all="ignore"):
        exact = _exact(name, *operands)
        rounded = exact.astype(y.dtype)
        exponent = np.maximum(np.frexp(exact)[1] - 1, info.minexp)
        error = np.ldexp(np.abs(y - exact), info.nmant - exponent)
    same = (y == rounded) & (np.signbit(y) == np.signbit(rounded)) | np.isnan(y) & np.isnan(exact)
    is_special = ~np.isfinite(rounded) | ~np.isfinite(y) | (exact == 0)
    return np.where(is_special, np.where(same, 0, np.inf), error)


def main(count: str = "1000000", cpu: str | None = None) -> None:
    apply = compile_functions(8, opt_level=3, cpu=cpu)
    for type_, dtype in TYPES.items():
        for name in FUNCTIONS:
            operands = operands_for(name, dtype, int(count))
            error = errors(name, operands, apply(name, *operands))
            worst = ", ".join(str(x[error.argmax()]) for x in operands)
            print(f"{name:6}{type_}  {error.max():.2f} ULP at {worst}")


if __name__ == "__main__":
    main(*sys.argv[1:])
