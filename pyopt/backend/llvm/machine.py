"""The machine that code is made for, and LLVM's optimizer and code generator for it."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import llvmlite.binding as llvm

from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import PipelineError

# The baseline CPU of each architecture, and the features without which LLVM cannot serve its ABI.
_ARCHITECTURES = {"x86_64": ("x86-64", "+64bit,+sse2"), "aarch64": ("generic", "")}
_SYNONYMS = {"amd64": "x86_64", "arm64": "aarch64"}
_OTHER_ABI = re.compile(r"32$|-(windows|win32|mingw|cygwin|uefi)")
_HALF_PROBE = """
define float @probe(half %x) {
  %wide = fpext half %x to float
  ret float %wide
}"""


class TargetError(PipelineError):
    """The call names a target or CPU that there is no code generator for."""


@cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # Wide integers are then divided and converted inline, without the compiler's helper library.
    llvm.set_option("pyopt", "-expand-div-rem-bits=64")
    llvm.set_option("pyopt", "-expand-fp-convert-bits=64")


class TargetMachine:
    is_device = False  # a GPU, which has no C or math library
    atomic_ordering = "acq_rel"

    def __init__(self, triple: str, cpu: str, features: str, opt_level: int) -> None:
        _initialize()
        self.triple = triple
        self.cpu = cpu
        self.features = features
        self.opt_level = opt_level
        self.architecture = _architecture(triple)
        self.machine = self.create_machine()
        self.data_layout = str(self.machine.target_data)

    def create_machine(self) -> Any:
        return llvm.Target.from_triple(self.triple).create_target_machine(
            self.cpu, self.features, self.opt_level, reloc="pic", codemodel="small"
        )

    @cached_property
    def function_attributes(self) -> str:
        """They keep the CPU with the IR, for whatever compiles it further."""
        return f'nounwind "target-cpu"="{self.cpu}" "target-features"="{self.features}"'

    @cached_property
    def converts_half(self) -> bool:
        """Whether it has instructions to convert between f16 and f32."""
        return "hfsf2" not in self.machine.emit_assembly(llvm.parse_assembly(_HALF_PROBE))

    @property
    def vectorizer_widths(self) -> tuple[int, ...]:
        """The sizes in bits of the vectors that LLVM may turn a scalar loop into."""
        if self.opt_level < 2:
            return ()
        return {"x86_64": (128, 256), "aarch64": (128,)}.get(self.architecture, ())

    def optimized(self, text: str) -> Any:
        """The LLVM module that `text` spells, after the pipeline of the optimization level."""
        module = llvm.parse_assembly(text, llvm.create_context())
        module.verify()
        if self.opt_level:
            tuning = llvm.create_pipeline_tuning_options(self.opt_level)
            tuning.loop_vectorization = tuning.slp_vectorization = self.opt_level > 1
            builder = llvm.create_pass_builder(self.machine, tuning)
            builder.getModulePassManager().run(module, builder)
        return module


def _architecture(triple: str) -> str:
    name = triple.partition("-")[0]
    return _SYNONYMS.get(name, name)


def runs_here(options: CompileOptions) -> bool:
    """Whether the options ask for this machine's architecture and system."""
    if options.target is None:
        return True
    wanted, host = map(llvm.get_triple_parts, (options.target, llvm.get_process_triple()))
    return bool(wanted.Arch == host.Arch and wanted.OS in (host.OS, "unknown"))


def cpu_target(options: CompileOptions) -> TargetMachine:
    return _cpu_target(options.target, options.cpu, options.opt_level)


@cache
def _cpu_target(triple: str | None, cpu: str | None, opt_level: int) -> TargetMachine:
    host = llvm.get_process_triple()
    if cpu == "native" or (triple is None and cpu is None):
        if triple is not None and _architecture(triple) != _architecture(host):
            raise TargetError(f"'--cpu=native' is not a CPU of target '{triple}'")
        features = llvm.get_host_cpu_features().flatten()
        return TargetMachine(triple or host, llvm.get_host_cpu_name(), features, opt_level)
    triple = triple or host
    is_plain = all(character.isalnum() or character in "-_." for character in triple)
    if not is_plain or _architecture(triple) not in _ARCHITECTURES or _OTHER_ABI.search(triple):
        raise TargetError(
            f"unsupported target '{triple}': expected a triple for {' or '.join(_ARCHITECTURES)} "
            "on a 64-bit Unix, such as 'aarch64-linux-gnu'"
        )
    baseline, features = _ARCHITECTURES[_architecture(triple)]
    with captured_stderr() as complaints:
        target = TargetMachine(triple, cpu or baseline, features, opt_level)
    if any(complaints):
        raise TargetError(f"unknown CPU '{cpu}' for target '{triple}'")
    return target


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
