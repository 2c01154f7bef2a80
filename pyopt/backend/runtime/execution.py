"""Loads a module into this process, and runs it as mlir-runner does."""

from __future__ import annotations

import ctypes
import errno
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from pyopt.backend.abi.entries import define_entry, entry_name
from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.machine import cpu_target
from pyopt.backend.llvm.unit import Unit, global_ref
from pyopt.backend.runtime.loading import HOOKS, Binary, LoadedModule, binary_of
from pyopt.backend.runtime.printing import print_text, print_value, printf
from pyopt.backend.translation.definitions import translate
from pyopt.backend.translation.program import Callee, Program, is_function
from pyopt.dialects import func
from pyopt.ir import (
    F32,
    CompileError,
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    Operation,
    VectorType,
    did_you_mean,
)
from pyopt.passes.options import CompileOptions
from pyopt.target.selection import TargetError, runs_here

_START = "local0.start"


def _binary(program: Program, extra_exports: Iterable[str] = ()) -> Binary:
    exports = [name for symbol in program.members for name in program.exported_names(symbol)]
    exports += (name for name in HOOKS.values() if global_ref(name) in program.unit.definitions)
    complaints = {
        name: symbol.error(
            f"needs the symbol '{name}', which no loaded library defines; "
            "name its library with --shared-libs"
        )
        for symbol in program.members
        if (name := program.imported_name(symbol)) is not None
    }
    linked = {name: program.linked_name(name) for name in (*exports, *extra_exports)}
    return binary_of(program.unit, linked, complaints)


def _translated(
    module: Operation, options: CompileOptions, entry_points: Sequence[str] = ()
) -> Program:
    if not runs_here(options):
        raise TargetError(f"code for target '{options.target}' cannot run on this machine")
    program = Program(module, Unit(cpu_target(options), options), entry_points, hides_names=True)
    translate(program)
    return program


def jit(module: Operation, options: CompileOptions) -> LoadedModule:
    return LoadedModule(_binary(_translated(module, options)))


def binary_with_entries(
    module: Operation, options: CompileOptions, functions: Sequence[func.FuncOp]
) -> Binary:
    program = _translated(module, options)
    for function in functions:
        define_entry(program, function)
    return _binary(program, [entry_name(function.sym_name) for function in functions])


def run_entry_point(
    module: Operation, options: CompileOptions, name: str = "main", shared_libs: Sequence[str] = ()
) -> int:
    """Calls a function without arguments and prints its results. Returns the exit status."""
    program = _translated(module, options, [name])
    _define_start(program, _entry_point(module, program, name))
    loaded = LoadedModule(_binary(program, [_START]), shared_libs)
    sys.stdout.flush()
    with _interruptible():
        ctypes.CFUNCTYPE(None)(loaded.address(_START))()
        loaded.run_hooks("dtors")
    _flush_output()
    return 0


def _flush_output() -> None:
    """Raises OSError if some of what the program has printed could not be written."""
    libc = ctypes.CDLL(None, use_errno=True)
    stdout = ctypes.c_void_p.in_dll(libc, "__stdoutp" if sys.platform == "darwin" else "stdout")
    number = ctypes.get_errno() if libc.fflush(stdout) else errno.EIO
    if libc.ferror(stdout):
        libc.clearerr(stdout)
        raise OSError(number, os.strerror(number))


@contextmanager
def _interruptible() -> Iterator[None]:
    """A handler written in Python would wait for the native code to return, which may be never."""
    handlers = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if callable(signal.getsignal(number)):
                handlers[number] = signal.signal(number, signal.SIG_DFL)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _entry_point(module: Operation, program: Program, name: str) -> Callee:
    defined = {
        member.sym_name: member
        for member in program.members
        if is_function(member) and not member.is_declaration
    }
    if name not in defined:
        hint = did_you_mean(name, defined, "@") or "; name one with --entry-point"
        raise CompileError(module.loc, f"there is no function '@{name}' to run{hint}")
    entry = defined[name]
    if entry.function_type.inputs:
        raise entry.error("must take no arguments to be an entry point")
    printable = IntegerType | IndexType | FloatType | ComplexType | VectorType
    if not all(isinstance(type_, printable) for type_ in entry.function_type.results):
        raise entry.error("must return only numbers and vectors to be an entry point")
    return entry


def _define_start(program: Program, entry: Callee) -> None:
    code, signature = Code(program.unit), program.signature(entry)
    outputs = signature.call(code, program.address(entry), [], "noinline")
    types = signature.type.results
    for type_, parts in zip(types, signature.decode(code, types, outputs), strict=True):
        if type_ is F32:  # mlir-runner prints this result in another form than vector.print
            printf(code, "%e", code.cast("fpext", parts[0], "double"))
        else:
            print_value(code, type_, parts)
        print_text(code, "\n")
    code.emit("ret void")
    code.define(global_ref(_START), "void", ())
