#!/usr/bin/env python3
"""Prints the largest error of each inline math function, in units in the last place.

    tools/measure_math_error.py [SAMPLES [CPU]]

The reference is NumPy in a wider type: float64 for f32, and long double for f64.
"""

import ctypes
import sys
from collections.abc import Callable

import numpy as np

from pyopt import backend
from pyopt.passes.options import CompileOptions
from pyopt.syntax import parse_module

FUNCTIONS = ("exp", "exp2", "expm1", "log", "log2", "log1p", "tanh", "sin", "cos")
TYPES = {"f32": np.float32, "f64": np.float64}
PADDING = 48  # a multiple of every vector length that is asked for

_MAP = """
func.func @{name}_{type}(%x: memref<?x{type}>, %y: memref<?x{type}>) {{
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?x{type}>
  affine.for %i = 0 to %n step {step} {{
    %a = affine.{access}load %x[%i] : memref<?x{type}>{vector}
    %b = math.{name} %a fastmath<afn> : {value}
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
            _MAP.format(name=name, type=type_, step=lanes or 1, value=value, **shape)
            for name in FUNCTIONS
        ]
    return "".join(texts)


def compile_functions(lanes: int, **options: object) -> Callable[[str, np.ndarray], np.ndarray]:
    settings = CompileOptions(memref_abi="bare", **options)
    loaded = backend.jit(parse_module(mapping_module(lanes)), settings)
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p, ctypes.c_int64] * 2)

    def apply(name: str, x: np.ndarray) -> np.ndarray:
        padded = np.concatenate([x, np.zeros(-len(x) % PADDING, x.dtype)])
        y = np.empty_like(padded)
        function = prototype(loaded.address(f"{name}_f{8 * x.itemsize}"))
        function(padded.ctypes.data, len(y), y.ctypes.data, len(y))
        return y[: len(x)]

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


def errors(name: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """In ULP. A wrong NaN, a wrong infinity or a wrong sign of zero counts as infinite."""
    info = np.finfo(x.dtype)
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(x.astype(np.float64 if x.itemsize == 4 else np.longdouble))
        rounded = exact.astype(x.dtype)
        exponent = np.maximum(np.frexp(exact)[1] - 1, info.minexp)
        error = np.ldexp(np.abs(y - exact), info.nmant - exponent)
    same = (y == rounded) & (np.signbit(y) == np.signbit(rounded)) | np.isnan(y) & np.isnan(exact)
    is_special = ~np.isfinite(rounded) | ~np.isfinite(y) | (exact == 0)
    return np.where(is_special, np.where(same, 0, np.inf), error)


def main(count: str = "1000000", cpu: str | None = None) -> None:
    apply = compile_functions(8, opt_level=3, cpu=cpu)
    for type_, dtype in TYPES.items():
        x = arguments(dtype, int(count))
        for name in FUNCTIONS:
            error = errors(name, x, apply(name, x))
            print(f"{name:6}{type_}  {error.max():.2f} ULP at {x[error.argmax()]!r}")


if __name__ == "__main__":
    main(*sys.argv[1:])
