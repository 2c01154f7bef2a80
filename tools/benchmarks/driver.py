"""Times whole runs of pyopt beside mlir-opt and xdsl-opt: start-up, a round trip, canonicalize.

Prints the least CPU time and its peak memory. A peer that is not on PATH is left out.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

OPS_PER_FUNCTION = 40
# label, ops, whether to canonicalize, runs
ROWS = [
    ("start-up", 40, False, 9),
    ("round trip", 10_000, False, 3),
    ("canonicalize", 10_000, True, 3),
]
# The command of each tool, and its flags for canonicalize and cse.
TOOLS = {
    "pyopt": (["pyopt"], ["--canonicalize", "--cse"]),
    "mlir-opt": (["mlir-opt-22", "--mlir-disable-threading"], ["--canonicalize", "--cse"]),
    "xdsl-opt": (["xdsl-opt"], ["-p", "canonicalize,cse"]),
}


def function(i: int, rng: random.Random) -> str:
    """Forty ops of the common dialects, a few of them redundant."""
    n, m = rng.choice([8, 16, 32, 64, 128]), rng.choice([8, 16, 32, 64, 96, 256])
    e = rng.choice(["f32", "f64"])
    M, T = f"memref<{n}x{m}x{e}>", f"tensor<{n}x{m}x{e}>"
    V, D = f"vector<8x{e}>", f"memref<?x{e}>"
    return f"""func.func @k{i}(%A: {M}, %B: {M}, %D: {D}, %t: {T}, %n: index, %s: {e})
    -> ({e}, {T}) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %z = arith.constant 0.000000e+00 : {e}
  %k = arith.constant {rng.random():.6e} : {e}
  %d = memref.dim %D, %c0 : {D}
  %u = arith.addi %n, %c0 : index
  %r = scf.for %i = %c0 to %d step %c1 iter_args(%acc = %z) -> ({e}) {{
    %0 = memref.load %D[%i] : {D}
    %1 = arith.mulf %0, %k : {e}
    %2 = arith.mulf %0, %k : {e}
    %3 = arith.addf %1, %2 fastmath<fast> : {e}
    %4 = arith.cmpi slt, %i, %u : index
    %5 = scf.if %4 -> ({e}) {{
      %7 = math.exp %3 : {e}
      scf.yield %7 : {e}
    }} else {{
      %7 = arith.index_cast %i : index to i32
      %8 = arith.sitofp %7 : i32 to {e}
      scf.yield %8 : {e}
    }}
    %6 = arith.addf %acc, %5 : {e}
    memref.store %6, %D[%i] : {D}
    scf.yield %6 : {e}
  }}
  affine.for %i = 0 to {n} {{
    affine.for %j = 0 to {m - 1} {{
      %0 = affine.load %A[%i, %j + 1] : {M}
      %1 = affine.load %B[%i, %j] : {M}
      %2 = arith.subf %0, %1 : {e}
      %3 = arith.cmpf ogt, %2, %z : {e}
      %4 = arith.select %3, %2, %s : {e}
      affine.store %4, %B[%i, %j] : {M}
    }}
  }}
  %v = vector.load %D[%c8] : {D}, {V}
  %w = arith.mulf %v, %v : {V}
  vector.store %w, %D[%c0] : {D}, {V}
  %e = tensor.empty() : {T}
  %g = linalg.generic {{indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}}
      ins(%t : {T}) outs(%e : {T}) {{
  ^bb0(%in: {e}, %out: {e}):
    %0 = arith.mulf %in, %r : {e}
    %1 = math.sqrt %0 : {e}
    linalg.yield %1 : {e}
  }} -> {T}
  return %r, %g : {e}, {T}
}}
"""


def module(ops: int) -> str:
    rng = random.Random(1)
    functions = (function(i, rng) for i in range(ops // OPS_PER_FUNCTION))
    return "#id = affine_map<(d0, d1) -> (d0, d1)>\n" + "".join(functions)


def measure(command: list[str], environment: dict[str, str]) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    tools = {name: flags for name, flags in TOOLS.items() if shutil.which(flags[0][0])}
    if "pyopt" not in tools:
        sys.exit("pyopt is not on PATH")
    print("| |", " | ".join(tools), "|\n|" + "---|" * (len(tools) + 1))
    with tempfile.TemporaryDirectory() as scratch:
        # The Python tools run from compiled bytecode, as an installed copy does.
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": scratch}
        source = Path(scratch, "input.mlir")
        for label, ops, canonicalize, runs in ROWS:
            source.write_text(module(ops))
            costs = {}
            for name, (command, passes) in tools.items():
                call = [*command, *(passes if canonicalize else []), str(source)]
                costs[name] = min(measure(call, environment) for _ in range(runs))
            ours = costs["pyopt"][0]
            cells = (f"{s:.3f} s ({s / ours:.2f}x), {mb:.0f} MB" for s, mb in costs.values())
            print(f"| {label}, {ops:,} ops |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
