"""The facts about a processor that decide its code, tile sizes and schedules."""

from __future__ import annotations

from typing import NamedTuple

_SYNONYMS = {"amd64": "x86_64", "arm64": "aarch64"}


def architecture_of(triple: str) -> str:
    name = triple.partition("-")[0]
    return _SYNONYMS.get(name, name)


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
    triple: str = ""  # this and the next two as LLVM spells them
    cpu: str = ""
    features: str = ""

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
