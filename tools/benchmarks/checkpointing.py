"""Differentiates 10,000 steps of a 256x256 heat simulation with 20 binomial snapshots.

Prints the time of the gradient and the memory that it takes beyond its arguments.
"""

import ctypes
import sys
import time
from pathlib import Path

import numpy as np

import pyopt

SIDE, STEPS, SNAPSHOTS = 256, 10_000, 20
MOST_EXTRA_MB = 32

PROGRAM = f"""
func.func @heat(%u: GRID {{llvm.noalias}}, %kappa: GRID {{llvm.noalias}}, %steps: index) -> f64 {{
  %four = arith.constant 4.0 : f64
  %next = memref.alloc() : GRID
  affine.for %t = 0 to %steps {{
    affine.for %i = 1 to {SIDE - 1} {{
      affine.for %j = 1 to {SIDE - 1} {{
        %here = affine.load %u[%i, %j] : GRID
        %north = affine.load %u[%i - 1, %j] : GRID
        %south = affine.load %u[%i + 1, %j] : GRID
        %west = affine.load %u[%i, %j - 1] : GRID
        %east = affine.load %u[%i, %j + 1] : GRID
        %k = affine.load %kappa[%i, %j] : GRID
        %0 = arith.addf %north, %south : f64
        %1 = arith.addf %west, %east : f64
        %2 = arith.addf %0, %1 : f64
        %3 = arith.mulf %four, %here : f64
        %laplacian = arith.subf %2, %3 : f64
        %new = math.fma %k, %laplacian, %here : f64
        affine.store %new, %next[%i, %j] : GRID
      }}
    }}
    affine.for %i = 1 to {SIDE - 1} {{
      affine.for %j = 1 to {SIDE - 1} {{
        %new = affine.load %next[%i, %j] : GRID
        affine.store %new, %u[%i, %j] : GRID
      }}
    }}
  }} {{enzyme.enable_checkpointing = true, enzyme.binomial_checkpointing,
      enzyme.checkpoint_period = {SNAPSHOTS}}}
  memref.dealloc %next : GRID
  %energy = affine.parallel (%i, %j) = (0, 0) to ({SIDE}, {SIDE}) reduce ("addf") -> f64 {{
    %here = affine.load %u[%i, %j] : GRID
    %square = arith.mulf %here, %here : f64
    affine.yield %square : f64
  }}
  return %energy : f64
}}

func.func @gradient(%u: GRID {{llvm.noalias}}, %d_u: GRID {{llvm.noalias}},
    %kappa: GRID {{llvm.noalias}}, %d_kappa: GRID {{llvm.noalias}}, %steps: index) {{
  %one = arith.constant 1.0 : f64
  enzyme.autodiff @heat(%u, %d_u, %kappa, %d_kappa, %steps, %one) {{
    activity = [#enzyme.activity<enzyme_dup>, #enzyme.activity<enzyme_dup>,
                #enzyme.activity<enzyme_const>],
    ret_activity = [#enzyme.activity<enzyme_activenoneed>]
  }} : (GRID, GRID, GRID, GRID, index, f64) -> ()
  return
}}
""".replace("GRID", f"memref<{SIDE}x{SIDE}xf64>")


def resident_mb(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024


def main():
    library, rng = pyopt.compile(PROGRAM, fast_math=True), np.random.default_rng(0)
    start, kappa = rng.uniform(0, 1, (SIDE, SIDE)), rng.uniform(0.05, 0.2, (SIDE, SIDE))
    u, d_u, d_kappa = start.copy(), np.full_like(start, 0), np.full_like(start, 0)

    # The compiler's freed memory goes back to the system, or the gradient would use it unseen.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, began = resident_mb("VmRSS"), time.perf_counter()
    library.gradient(u, d_u, kappa, d_kappa, STEPS)
    seconds, extra = time.perf_counter() - began, resident_mb("VmHWM") - before

    direction, h, began = rng.uniform(0, 1, kappa.shape), 1e-6, time.perf_counter()
    above, below = (library.heat(start.copy(), kappa + s * direction, STEPS) for s in (h, -h))
    primal_seconds = (time.perf_counter() - began) / 2
    slope = np.vdot(d_kappa, direction)
    error = abs((above - below) / (2 * h) - slope) / abs(slope)
    full_tape = STEPS * (SIDE - 2) ** 2 * 8 / 2**20
    print(f"gradient: {seconds:.2f} s, {seconds / primal_seconds:.1f} times the simulation")
    print(f"extra memory: {extra:.1f} MB, where a full tape would take {full_tape:.0f} MB")
    print(f"relative difference from central differences: {error:.1e}")
    return int(extra > MOST_EXTRA_MB or not error < 1e-5)


if __name__ == "__main__":
    sys.exit(main())
