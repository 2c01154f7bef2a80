"""The files that the backend writes."""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from pyopt.backend.captured_calls import refuse_captured_calls
from pyopt.backend.llvm.compilation import assembly, object_file, optimized_module
from pyopt.backend.llvm.machine import cpu_target
from pyopt.backend.llvm.unit import Unit
from pyopt.backend.translation.definitions import translate
from pyopt.backend.translation.program import Program
from pyopt.ir import CompileError, Operation
from pyopt.passes.options import CompileOptions
from pyopt.target.selection import TargetError, runs_here


def emit(module: Operation, kind: str, options: CompileOptions) -> bytes:
    """`kind` is `llvm`, `asm`, `obj`, `shared`, `header` or `ptx`."""
    if kind == "ptx":
        return _ptx(module, options).encode()
    target = cpu_target(options)
    program = Program(module, Unit(target, options))
    if kind == "header":
        from pyopt.backend.abi.header import c_header

        return c_header(program).encode()
    translate(program)
    refuse_captured_calls(module, program)
    if kind == "llvm":
        return str(optimized_module(program.unit)).encode()
    if kind == "asm":
        return assembly(program.unit).encode("latin-1")
    image = object_file(program.unit).image
    if kind == "shared":
        return _link_shared(image, program.unit)
    assert kind == "obj", f"unknown kind of output '{kind}'"
    return image


def _ptx(module: Operation, options: CompileOptions) -> str:
    from pyopt.backend.cuda.ptx import compile_to_ptx
    from pyopt.dialects import gpu

    if options.gpu_target != "cuda":
        raise TargetError("'--emit=ptx' needs '--gpu-target=cuda'")
    if not (kernel_modules := module.find(gpu.ModuleOp)):
        raise CompileError(module.loc, "there is no kernel to emit; --offload-to-gpu makes them")
    return compile_to_ptx(kernel_modules, options)


def _link_shared(image: bytes, unit: Unit) -> bytes:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    flags = ["-shared", "module.o", "-o", "module.so", "-lm"]
    flags += ["-fopenmp"] * unit.calls("GOMP_parallel") + ["-lcuda"] * unit.calls("cuInit")
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "module.o").write_bytes(image)
        try:
            done = subprocess.run(
                [*compiler, *flags], cwd=directory, capture_output=True, text=True
            )
        except OSError as error:
            raise TargetError(
                f"'--emit=shared' links with '{compiler[0]}', which cannot be run "
                f"({error.strerror}); set CC, or use '--emit=obj'"
            ) from None
        if done.returncode:
            advice = "" if runs_here(unit.options) else "; set CC to a compiler for the target"
            raise TargetError(f"'{compiler[0]}' failed to link{advice}:\n{done.stderr.strip()}")
        return Path(directory, "module.so").read_bytes()
