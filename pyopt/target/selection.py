"""Finds the machine that a triple and a CPU name stand for, by asking LLVM."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Protocol

from pyopt.ir.diagnostics import PipelineError
from pyopt.target.machines import AVX2, AVX512, NEON, SSE2, Target, architecture_of

# The baseline CPU of each architecture, and the features without which LLVM cannot serve its ABI.
_ARCHITECTURES = {"x86_64": ("x86-64", "+64bit,+sse2"), "aarch64": ("generic", "")}
_OTHER_ABI = re.compile(r"(x|ilp)32$|-(windows|win32|mingw|cygwin|msys|uefi|coff)")
_VECTOR_PROBE = """
define <16 x float> @probe(<16 x float> %x) {
  %twice = fadd <16 x float> %x, %x
  ret <16 x float> %twice
}"""


class TargetError(PipelineError):
    """The call names a target or CPU that there is no code generator for."""


class TargetOptions(Protocol):
    """The part of `CompileOptions` that chooses the machine."""

    @property
    def target(self) -> str | None: ...

    @property
    def cpu(self) -> str | None: ...


@cache
def load_llvm() -> Any:
    """llvmlite's bindings, ready to generate code. They take long to import."""
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # Wide integers are then divided and converted inline, without the compiler's helper library.
    llvm.set_option("pyopt", "-expand-div-rem-bits=64")
    llvm.set_option("pyopt", "-expand-fp-convert-bits=64")
    return llvm


def target_of(options: TargetOptions) -> Target:
    return _target(options.target, options.cpu)


def runs_here(options: TargetOptions) -> bool:
    """Whether the options ask for this machine's architecture and system."""
    if options.target is None:
        return True
    llvm = load_llvm()
    wanted, host = map(llvm.get_triple_parts, (options.target, llvm.get_process_triple()))
    return bool(wanted.Arch == host.Arch and wanted.OS in (host.OS, "unknown"))


@cache
def _target(triple: str | None, cpu: str | None) -> Target:
    host = load_llvm().get_process_triple()
    triple = triple and _normalized(triple)
    if cpu == "native" or (triple is None and cpu is None):
        if triple is not None and architecture_of(triple) != architecture_of(host):
            raise TargetError(f"'--cpu=native' is not a CPU of target '{triple}'")
        return _host(triple or host)
    return _named(triple or host, cpu)


def _normalized(triple: str) -> str:
    """With vendor, system and environment in their places, which is where LLVM looks for them."""
    architecture, *words = triple.split("-")
    is_plain = all(character.isalnum() or character in "-_." for character in triple)
    if not is_plain or len(words) > 3:
        raise _unsupported(triple)
    places: dict[int, str] = {}
    last = -1
    for word in words:
        parts = load_llvm().get_triple_parts(f"x86_64-{word}")
        known = [part != "unknown" for part in (parts.Vendor, parts.OS, parts.Env)]
        is_format = word in ("elf", "macho", "coff")
        last = 2 if is_format else known.index(True) if any(known) else last + 1
        if places.setdefault(last, word) != word or last > 2:
            raise _unsupported(triple)
    spelled = (places.get(place, "unknown") for place in range(max(places, default=-1) + 1))
    return "-".join([architecture, *spelled])


def _unsupported(triple: str) -> TargetError:
    return TargetError(
        f"unsupported target '{triple}': expected a triple for {' or '.join(_ARCHITECTURES)} "
        "on a 64-bit Unix, such as 'aarch64-linux-gnu'"
    )


def _host(triple: str) -> Target:
    llvm = load_llvm()
    features = llvm.get_host_cpu_features()
    if architecture_of(triple) == "aarch64":
        core = NEON
    else:
        core = AVX512 if features.get("avx512f") else AVX2 if features.get("avx") else SSE2
    return core._replace(triple=triple, cpu=llvm.get_host_cpu_name(), features=features.flatten())


def _named(triple: str, cpu: str | None) -> Target:
    llvm, architecture = load_llvm(), architecture_of(triple)
    if architecture not in _ARCHITECTURES or _OTHER_ABI.search(triple):
        raise _unsupported(triple)
    baseline, features = _ARCHITECTURES[architecture]
    with captured_stderr() as complaints:
        machine = llvm.Target.from_triple(triple).create_target_machine(cpu or baseline, features)
    if any(complaints):
        raise TargetError(f"unknown CPU '{cpu}' for target '{triple}'")
    core = NEON
    if architecture == "x86_64":
        # LLVM has no call that lists a named CPU's features, but its choice of registers tells.
        assembly = machine.emit_assembly(llvm.parse_assembly(_VECTOR_PROBE))
        core = AVX512 if "zmm" in assembly else AVX2 if "ymm" in assembly else SSE2
    return core._replace(triple=triple, cpu=cpu or baseline, features=features)


@contextmanager
def captured_stderr() -> Iterator[list[bytes]]:
    """LLVM tells of an unknown CPU only by writing there, and aborts later."""
    written: list[bytes] = []
    original = os.dup(2)
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), 2)
        try:
            yield written
        finally:
            os.dup2(original, 2)
            os.close(original)
        file.seek(0)
        written.append(file.read())
