"""The files that the backend writes."""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from pyopt.backend.captured_calls import refuse_captured_calls
from pyopt.backend.llvm.machine import cpu_target
from pyopt.backend.llvm.unit import Unit
from pyopt.backend.translation.definitions import translate
from pyopt.backend.translation.program import Program
from pyopt.ir import CompileError, Operation
from pyopt.passes.options import CompileOptions
from pyopt.target.selection import TargetError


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
    compiled = target.optimized(program.unit.text())
    if kind == "llvm":
        return str(compiled).encode()
    if kind == "asm":
        return str(target.machine.emit_assembly(compiled)).encode("latin-1")
    object_file: bytes = target.machine.emit_object(compiled)
    if kind == "shared":
        return _link_shared(module, object_file, program.unit)
    assert kind == "obj", f"unknown kind of output '{kind}'"
    return object_file


def _ptx(module: Operation, options: CompileOptions) -> str:
    from pyopt.backend.cuda.ptx import compile_to_ptx
    from pyopt.dialects import gpu

    if options.gpu_target != "cuda":
        raise TargetError("'--emit=ptx' needs '--gpu-target=cuda'")
    if not (kernel_modules := module.find(gpu.ModuleOp)):
        raise CompileError(module.loc, "there is no kernel to emit; --offload-to-gpu makes them")
    return compile_to_ptx(kernel_modules, options)


def _link_shared(module: Operation, object_file: bytes, unit: Unit) -> bytes:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    flags = ["-shared", "module.o", "-o", "module.so", "-lm"]
    flags += ["-fopenmp"] * unit.calls("GOMP_parallel") + ["-lcuda"] * unit.calls("cuInit")
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "module.o").write_bytes(object_file)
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
            raise CompileError(
                module.loc, f"'{compiler[0]}' failed to link:\n{done.stderr.strip()}"
            )
        return Path(directory, "module.so").read_bytes()
