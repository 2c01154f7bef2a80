"""Loads a module into this process, and runs it as mlir-runner does."""

from __future__ import annotations

import ctypes
import errno
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial

import llvmlite.binding as llvm

from pyopt.backend.abi.entries import define_entry, entry_name
from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.compilation import object_file
from pyopt.backend.llvm.machine import cpu_target
from pyopt.backend.llvm.unit import Unit, global_ref
from pyopt.backend.runtime.printing import print_text, print_value, printf
from pyopt.backend.translation.definitions import translate
from pyopt.backend.translation.program import Program
from pyopt.dialects import func
from pyopt.ir import ANY_MEMREF, F32, CompileError, FunctionType, Operation, Symbol, did_you_mean
from pyopt.passes.options import CompileOptions
from pyopt.target.selection import TargetError, runs_here

_SYSTEM_LIBRARIES = ("libm.so.6", "libm.dylib")
_OPENMP_LIBRARIES = ("libgomp.so.1", "libomp.so.5", "libomp.so", "libomp.dylib")
_OMP_PAUSE_SOFT = 1
_START = "local0.start"


class LoadedModule:
    """Machine code in this process. Its addresses are valid for as long as it lives."""

    def __init__(
        self,
        program: Program,
        shared_libs: Iterable[str] = (),
        extra_exports: Iterable[str] = (),
        imports: Mapping[str, int] | None = None,
    ) -> None:
        self._imports = imports or {}
        unit = program.unit
        compiled = object_file(unit)
        self._libraries = [*map(_open_shared_library, shared_libs), *_runtime_libraries(unit)]
        if unit.calls("cuInit") and self._find("cuInit") is None:
            self._libraries.append(_open_cuda_driver())
        builder = llvm.JITLibraryBuilder().add_object_img(compiled.image)
        declarations = {program.imported_name(symbol): symbol for symbol in program.members}
        for name in compiled.undefined:
            if address := self._find(name):
                builder.import_symbol(name, address)
            elif name in declarations:
                raise _missing(declarations[name], name)
        exports = [name for symbol in program.members for name in program.exported_names(symbol)]
        for name in (*exports, *extra_exports):
            builder.export_symbol(program.linked_name(name))
        self._names = {name: program.linked_name(name) for name in exports}
        self._engine = llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)
        self._code = builder.add_current_process().link(self._engine, "module")

    def address(self, symbol: str) -> int:
        """Of a public function or global, or of a C interface. Raises KeyError for any other."""
        return int(self._code[self._names.get(symbol, symbol)])

    def _find(self, name: str) -> int | None:
        if name in self._imports:
            return self._imports[name]
        for library in self._libraries:
            try:
                return ctypes.cast(library[name], ctypes.c_void_p).value
            except (AttributeError, UnicodeError):
                continue
        from pyopt.backend.runtime.runner_utils import utility_address

        return utility_address(name)


def _missing(declaration: Symbol, name: str) -> CompileError:
    return declaration.error(
        f"needs the symbol '{name}', which no loaded library defines; "
        "name its library with --shared-libs"
    )


def _open_shared_library(path: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(
            os.path.abspath(path) if os.path.exists(path) else path, ctypes.RTLD_GLOBAL
        )
    except OSError as error:
        raise TargetError(f"cannot load a shared library: {error}") from None


def _open_first(names: Iterable[str]) -> list[ctypes.CDLL]:
    for name in names:
        with suppress(OSError):
            return [ctypes.CDLL(name, ctypes.RTLD_GLOBAL)]
    return []


def _open_cuda_driver() -> ctypes.CDLL:
    for library in _open_first(["libcuda.so.1"]):
        return library
    raise TargetError(
        "the CUDA driver (libcuda.so.1) is not installed; --gpu-target=host runs gpu ops on the CPU"
    )


def _runtime_libraries(unit: Unit) -> list[ctypes.CDLL]:
    libraries = [*_open_first(_SYSTEM_LIBRARIES), ctypes.CDLL(None)]
    return [*libraries, _openmp()] if unit.calls("GOMP_parallel") else libraries


@cache
def _openmp() -> ctypes.CDLL:
    for library in _open_first(_OPENMP_LIBRARIES):
        # A child would wait for ever for the threads that libgomp keeps between loops.
        os.register_at_fork(before=partial(library.omp_pause_resource_all, _OMP_PAUSE_SOFT))
        return library
    raise TargetError("'--threads' needs an OpenMP runtime, but libgomp and libomp are not found")


def _translated(
    module: Operation, options: CompileOptions, entry_points: Sequence[str] = ()
) -> Program:
    if not runs_here(options):
        raise TargetError(f"code for target '{options.target}' cannot run on this machine")
    program = Program(module, Unit(cpu_target(options), options), entry_points, hides_names=True)
    translate(program)
    return program


def jit(module: Operation, options: CompileOptions) -> LoadedModule:
    return LoadedModule(_translated(module, options))


def jit_entries(
    module: Operation,
    options: CompileOptions,
    functions: Sequence[func.FuncOp],
    imports: Mapping[str, int],
) -> LoadedModule:
    """With an entry for each of `functions`, and linked to `imports` before any library."""
    program = _translated(module, options)
    for function in functions:
        define_entry(program, function)
    entries = [entry_name(function.sym_name) for function in functions]
    return LoadedModule(program, (), entries, imports)


def run_entry_point(
    module: Operation, options: CompileOptions, name: str = "main", shared_libs: Sequence[str] = ()
) -> int:
    """Calls a function without arguments and prints its results. Returns the exit status."""
    program = _translated(module, options, [name])
    _define_start(program, _entry_point(module, program, name))
    loaded = LoadedModule(program, shared_libs, [_START])
    sys.stdout.flush()
    with _interruptible():
        ctypes.CFUNCTYPE(None)(loaded.address(_START))()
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


def _entry_point(module: Operation, program: Program, name: str) -> func.FuncOp:
    defined = {
        member.sym_name: member
        for member in program.members
        if isinstance(member, func.FuncOp) and not member.is_declaration
    }
    if name not in defined:
        hint = did_you_mean(name, defined, "@") or "; name one with --entry-point"
        raise CompileError(module.loc, f"there is no function '@{name}' to run{hint}")
    entry = defined[name]
    if entry.function_type.inputs:
        raise entry.error("must take no arguments to be an entry point")
    if any(isinstance(type_, (*ANY_MEMREF, FunctionType)) for type_ in entry.function_type.results):
        raise entry.error("must return only numbers and vectors to be an entry point")
    return entry


def _define_start(program: Program, entry: func.FuncOp) -> None:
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
