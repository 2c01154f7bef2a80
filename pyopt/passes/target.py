"""The facts about a processor core that decide tile sizes and schedules."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from pyopt.passes.options import CompileOptions


class Cache(NamedTuple):
    size: int  # in bytes
    refill: float  # bytes per cycle from the next level


class Target(NamedTuple):
    name: str
    vector_bytes: int
    registers: int
    caches: tuple[Cache, ...]
    line_bytes: int = 64
    loads_per_cycle: float = 2
    stores_per_cycle: float = 1
    operations_per_cycle: float = 2
    float_latency: float = 4
    division_cycles: float = 5  # for which a division or half a square root blocks the next

    @property
    def level2_bytes(self) -> int:
        return self.caches[1].size


_LAST_LEVEL = Cache(16 << 20, 8)
SSE2 = Target("SSE2", 16, 16, (Cache(32 << 10, 24), Cache(256 << 10, 12), _LAST_LEVEL))
AVX2 = Target("AVX2", 32, 16, (Cache(32 << 10, 28), Cache(512 << 10, 18), _LAST_LEVEL))
AVX512 = Target(
    "AVX-512",
    64,
    32,
    (Cache(32 << 10, 48), Cache(1 << 20, 14), _LAST_LEVEL),
    division_cycles=16,
)
NEON = Target(
    "NEON",
    16,
    32,
    (Cache(64 << 10, 32), Cache(1 << 20, 16), _LAST_LEVEL),
    operations_per_cycle=4,
    loads_per_cycle=3,
    division_cycles=7,
)

_PROBE = """
define <16 x float> @probe(<16 x float> %x) {
  %twice = fadd <16 x float> %x, %x
  ret <16 x float> %twice
}"""


def target_of(options: CompileOptions) -> Target:
    return _target(options.target, options.cpu)


@cache
def _target(triple: str | None, cpu: str | None) -> Target:
    import llvmlite.binding as llvm

    if (triple or llvm.get_process_triple()).startswith(("aarch64", "arm64")):
        return NEON
    if cpu == "native" or (triple is None and cpu is None):
        features = llvm.get_host_cpu_features()
        return AVX512 if features.get("avx512f") else AVX2 if features.get("avx") else SSE2
    if cpu is None:
        return SSE2
    # LLVM has no call that lists a named CPU's features, but its choice of registers tells.
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple("x86_64-linux-gnu").create_target_machine(cpu, "+64bit,+sse2")
    assembly = machine.emit_assembly(llvm.parse_assembly(_PROBE))
    return AVX512 if "zmm" in assembly else AVX2 if "ymm" in assembly else SSE2
