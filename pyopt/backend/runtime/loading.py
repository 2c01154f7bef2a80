"""Links machine code into this process."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from pyopt.backend.llvm.compilation import ObjectFile, object_file
from pyopt.backend.llvm.unit import Unit
from pyopt.ir import CompileError
from pyopt.target.selection import TargetError, load_llvm

_SYSTEM_LIBRARIES = ("libm.so.6", "libm.dylib")
_COMPILER_LIBRARIES = ("libgcc_s.so.1",)  # which C code calls, as for a complex product
_OPENMP_LIBRARIES = ("libgomp.so.1", "libomp.so.5", "libomp.so", "libomp.dylib")
_OMP_PAUSE_SOFT = 1
# The functions that call a module's constructors and its destructors, if it has any.
HOOKS = {"ctors": "local0.constructors", "dtors": "local0.destructors"}


class Binary(NamedTuple):
    """All that it takes to load a module. It can be pickled."""

    file: ObjectFile
    exports: Mapping[str, str]  # the name in the file of each
    complaints: Mapping[str, CompileError]  # about each declared symbol, should nothing define it


def binary_of(
    unit: Unit, exports: Mapping[str, str], complaints: Mapping[str, CompileError] = {}
) -> Binary:
    file = object_file(unit)
    return Binary(file, exports, {n: complaints[n] for n in file.undefined if n in complaints})


class LoadedModule:
    """Machine code in this process. Its addresses are valid for as long as it lives."""

    def __init__(
        self, binary: Binary, shared_libs: Iterable[str] = (), imports: Mapping[str, int] = {}
    ) -> None:
        """It is linked to `imports` before any library."""
        llvm, (image, undefined) = load_llvm(), binary.file
        self._imports, self._names = imports, binary.exports
        self._libraries = [*map(_open_shared_library, shared_libs), *_runtime_libraries(undefined)]
        if "cuInit" in undefined and self._find("cuInit") is None:
            self._libraries.append(_open_cuda_driver())
        builder = llvm.JITLibraryBuilder().add_object_img(image)
        for name in undefined:
            if address := self._find(name):
                builder.import_symbol(name, address)
            elif name in binary.complaints:
                raise binary.complaints[name]
        for name in binary.exports.values():
            builder.export_symbol(name)
        self._engine = llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)
        self._code = builder.add_current_process().link(self._engine, "module")
        self.run_hooks("ctors")

    def run_hooks(self, kind: str) -> None:
        if HOOKS[kind] in self._names:
            ctypes.CFUNCTYPE(None)(self.address(HOOKS[kind]))()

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


def _runtime_libraries(undefined: Collection[str]) -> list[ctypes.CDLL]:
    libraries = [*_open_first(_SYSTEM_LIBRARIES), ctypes.CDLL(None)]
    libraries += _open_first(_COMPILER_LIBRARIES)
    return [*libraries, _openmp()] if "GOMP_parallel" in undefined else libraries


@cache
def _openmp() -> ctypes.CDLL:
    for library in _open_first(_OPENMP_LIBRARIES):
        # A child would wait for ever for the threads that libgomp keeps between loops.
        os.register_at_fork(before=partial(library.omp_pause_resource_all, _OMP_PAUSE_SOFT))
        return library
    raise TargetError("'--threads' needs an OpenMP runtime, but libgomp and libomp are not found")
