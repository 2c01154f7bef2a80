"""LLVM's optimizer and code generator for a machine."""

from __future__ import annotations

import ctypes
import threading
from enum import Enum
from functools import cache, cached_property
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from pyopt.backend.llvm.masked_loads import may_have_moved_a_load
from pyopt.passes.options import CompileOptions
from pyopt.target.machines import architecture_of
from pyopt.target.selection import load_llvm, target_of

_HALF_PROBE = """
define float @probe(half %x) {
  %wide = fpext half %x to float
  ret float %wide
}"""


class Effort(Enum):
    """How hard LLVM works on a function. The value is about the time that this takes."""

    COLD = 0.1  # it runs too briefly to be optimized
    SCHEDULED = 0.6  # its loops are as they should be, and it only needs tidying
    VECTORIZED = 0.8  # likewise, but it has functions to inline or work to hoist
    FULL = 1.0


class TargetMachine:
    is_device = False  # a GPU, which has no C or math library
    atomic_ordering = "acq_rel"

    def __init__(self, triple: str, cpu: str, features: str, opt_level: int) -> None:
        load_llvm()
        self.triple = triple
        self.cpu = cpu
        self.features = features
        self.opt_level = opt_level
        self.architecture = architecture_of(triple)
        self._threads = threading.local()
        self.data_layout = str(self.machine.target_data)

    @property
    def machine(self) -> Any:
        """That of llvmlite. Each thread has its own, as it must to compile beside others."""
        if not hasattr(self._threads, "machine"):
            self._threads.machine = llvm.Target.from_triple(self.triple).create_target_machine(
                self.cpu, self.features, self.opt_level, reloc="pic", codemodel="small"
            )
        return self._threads.machine

    @property
    def unoptimized(self) -> TargetMachine:
        return _machine(self.triple, self.cpu, self.features, 0)

    @property
    def writes_elf(self) -> bool:
        return bool(llvm.get_object_format(self.triple) == "ELF")

    @property
    def symbol_prefix(self) -> str:
        """What the linker's name of a symbol has before C's."""
        return "" if self.writes_elf else "_"

    @cached_property
    def function_attributes(self) -> str:
        """They keep the CPU with the IR, for whatever compiles it further."""
        cpu = f'"target-cpu"="{self.cpu}" "target-features"="{self.features}"'
        tables = "" if self.is_device else "uwtable"  # for profilers, and a callback that throws
        # Without a frame pointer, spilled vectors are not aligned. One that then straddles two
        # pages, as the stack's random start decides, can double the time of its loop.
        frame = ' "frame-pointer"="all"' if self.architecture == "x86_64" else ""
        # Refining an estimate of 1 / x or 1 / sqrt(x) gives NaN at zero and at infinity.
        return f'nounwind {tables} {cpu} "reciprocal-estimates"="none"{frame}'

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

    def parsed(self, text: str) -> Any:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.verify()
        return module

    def optimized(self, text: str, vectorizes_loops: bool = True) -> Any:
        """The LLVM module that `text` spells, after the pipeline of the optimization level."""
        module = self.parsed(text)
        if self.opt_level:
            tuning = llvm.create_pipeline_tuning_options(self.opt_level)
            tuning.slp_vectorization = self.opt_level > 1
            tuning.loop_vectorization = self.opt_level > 1 and vectorizes_loops
            builder = llvm.create_pass_builder(self.machine, tuning)
            passes = builder.getModulePassManager()
            _unlocked("RunNewModulePassManager")(passes, module, builder)
            if tuning.loop_vectorization and may_have_moved_a_load(module):
                return self.optimized(text, vectorizes_loops=False)
        return module

    def compiled(self, text: str, effort: Effort) -> tuple[TargetMachine, Any]:
        """The module after the passes for that effort, and the machine to write its code."""
        if effort is Effort.COLD or not self.opt_level:
            return self.unoptimized, self.unoptimized.optimized(text)
        if effort is Effort.VECTORIZED:
            return self, _machine(self.triple, self.cpu, self.features, 1).optimized(text)
        if effort is Effort.FULL:
            return self, self.optimized(text)
        module, passes = self.parsed(text), llvm.create_new_module_pass_manager()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        builder = llvm.create_pass_builder(self.machine, llvm.create_pipeline_tuning_options(2))
        _unlocked("RunNewModulePassManager")(passes, module, builder)
        return self, module

    def object_image(self, module: Any) -> bytes:
        with ffi.OutputString() as error:
            buffer = _unlocked("TargetMachineEmitToMemory")(self.machine, module, 1, error)
            if not buffer:
                raise RuntimeError(str(error))
        start, size = ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer)
        image = ctypes.string_at(start, size)
        ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
        return image


def _unlocked(name: str) -> Any:
    """A function of llvmlite, without the lock that lets one thread at a time into LLVM.

    LLVM itself only needs each thread to have a context and a machine of its own.
    """
    return getattr(ffi.lib, f"LLVMPY_{name}")._cfn


def cpu_target(options: CompileOptions) -> TargetMachine:
    target = target_of(options)
    return _machine(target.triple, target.cpu, target.features, options.opt_level)


_machine = cache(TargetMachine)
