"""Times five elementwise and broadcast ops and a row reduction on 64 MB, fused and unfused.

Prints the least time of a call, and the largest buffer that the compiled function allocates.
"""

import math
import sys
import timeit

import numpy as np

import pyopt
from pyopt.dialects import memref
from pyopt.ir import MemRefType, bit_width

ROWS = COLUMNS = 4096
MATRIX, COLUMN, ROW = (f"tensor<{shape}xf32>" for shape in (f"{ROWS}x{COLUMNS}", ROWS, COLUMNS))
REPEATS = 9
LEAST_SPEEDUP = 2

PROGRAM = f"""
func.func @chain(%x: {MATRIX}, %y: {MATRIX}, %bias: {ROW}) -> {COLUMN} {{
  %empty = tensor.empty() : {MATRIX}
  %spread = linalg.broadcast ins(%bias : {ROW}) outs(%empty : {MATRIX}) dimensions = [0]
  %shifted = linalg.add ins(%x, %spread : {MATRIX}, {MATRIX}) outs(%empty : {MATRIX}) -> {MATRIX}
  %scaled = linalg.mul ins(%shifted, %y : {MATRIX}, {MATRIX}) outs(%empty : {MATRIX}) -> {MATRIX}
  %top = linalg.max ins(%scaled, %x : {MATRIX}, {MATRIX}) outs(%empty : {MATRIX}) -> {MATRIX}
  %squared = linalg.square ins(%top : {MATRIX}) outs(%empty : {MATRIX}) -> {MATRIX}
  %zero = arith.constant 0.0 : f32
  %room = tensor.empty() : {COLUMN}
  %start = linalg.fill ins(%zero : f32) outs(%room : {COLUMN}) -> {COLUMN}
  %sums = linalg.reduce {{ arith.addf }} ins(%squared : {MATRIX}) outs(%start : {COLUMN})
      dimensions = [1] {{tile_root}}
  return %sums : {COLUMN}
}}
"""
# Each then gets -O3 --fast-math, which fuses only what is still on tensors.
VARIANTS = {
    "unfused": "lower-tensors",
    "--tile-and-fuse": "tile-and-fuse,canonicalize,cse,lower-tensors",
    "-O3 alone": "",
}


def largest_buffer(module):
    """In bytes; infinite if a size is not static."""
    types = (op.result.type_as(MemRefType) for op in module.op.find(memref.AllocOp))
    sizes = (t.num_elements * bit_width(t.element) // 8 if t.is_static else math.inf for t in types)
    return max(sizes, default=0)


def measure(passes, arguments, expected):
    optimized = pyopt.run_passes(PROGRAM, passes, opt_level=3, fast_math=True)
    chain = pyopt.compile(PROGRAM, passes, opt_level=3, fast_math=True).chain
    np.testing.assert_allclose(chain(*arguments), expected, rtol=1e-4)
    seconds = min(timeit.repeat(lambda: chain(*arguments), number=1, repeat=REPEATS))
    return seconds, largest_buffer(optimized)


def main():
    rng = np.random.default_rng(0)
    shapes = [(ROWS, COLUMNS), (ROWS, COLUMNS), COLUMNS]
    arguments = x, y, bias = [rng.standard_normal(shape, np.float32) for shape in shapes]
    expected = np.square(np.maximum((x + bias) * y, x)).sum(1, np.float64)
    figures = {name: measure(passes, arguments, expected) for name, passes in VARIANTS.items()}
    baseline, _ = figures["unfused"]
    print(f"{'':16}{'ms':>8}{'speedup':>9}{'largest buffer':>17}")
    for name, (seconds, size) in figures.items():
        print(f"{name:16}{seconds * 1e3:8.1f}{baseline / seconds:8.1f}x{size / 1024:13,.0f} KiB")
    fused = [figure for name, figure in figures.items() if name != "unfused"]
    return not all(baseline >= LEAST_SPEEDUP * time and size < x.nbytes for time, size in fused)


if __name__ == "__main__":
    sys.exit(main())
