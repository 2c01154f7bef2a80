"""Python's side of recovery.ll, which turns a failed check into a report for the caller."""

from __future__ import annotations

import ctypes
import sys
from importlib.resources import files

import llvmlite.binding as llvm

from pyopt.backend.llvm.machine import cpu_target
from pyopt.dialects import memref
from pyopt.ir import ANY_MEMREF, FunctionLike, Operation, Symbol
from pyopt.passes.options import CompileOptions

_ALLOCATORS = ("malloc", "calloc", "aligned_alloc", "free")
_SERVICES = ("fail", "parallel", "reserve", "roomy")
_STACK_MARGIN = 2**18  # bytes, for the frames between two checks and for the C library
_LARGEST_KEPT = 2**25 - 2**16  # bytes; glibc learns from no larger block
_libc = ctypes.CDLL(None)


class Report(ctypes.Structure):
    """Why a call failed. It stands before the fields that an entry takes."""

    _fields_ = (("fault", ctypes.c_int64), ("printed", ctypes.c_void_p * 5))

    def __str__(self) -> str:
        printed = [ctypes.c_void_p(word) for word in self.printed]
        snprintf = _libc["snprintf"]
        snprintf.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p]
        text = ctypes.create_string_buffer(snprintf(None, 0, *printed) + 1)
        snprintf(text, len(text), *printed)
        return text.value.decode(errors="replace").rstrip("\n")


class _Runtime:
    """The native function at `call` takes an entry and a report, and gives the fault or zero."""

    def __init__(self) -> None:
        machine = cpu_target(CompileOptions(opt_level=1)).machine
        text = files("pyopt.backend.runtime").joinpath("recovery.ll").read_text()
        if sys.platform == "darwin":
            text = text.replace("@malloc_usable_size", "@malloc_size")
        module = llvm.parse_assembly(text, llvm.create_context())
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        builder = llvm.JITLibraryBuilder().add_object_img(machine.emit_object(module))
        for name in ("start", "call", *_SERVICES, *_ALLOCATORS):
            builder.export_symbol(f"pyopt.{name}")
        self._engine = llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)
        self._code = code = builder.add_current_process().link(self._engine, "recovery")
        self._find_floor = ctypes.CFUNCTYPE(ctypes.c_size_t)(_stack_floor)
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(code["pyopt.start"])(self._find_floor)
        _keep_freed_pages()
        self.call: int = code["pyopt.call"]
        self.symbols: dict[str, int] = {f"pyopt.{n}": code[f"pyopt.{n}"] for n in _SERVICES}
        self.allocators: dict[str, int] = {n: code[f"pyopt.{n}"] for n in _ALLOCATORS}

    def imports(self, may_keep_buffers: bool) -> dict[str, int]:
        """What the code of a module is linked to."""
        return self.symbols | ({} if may_keep_buffers else self.allocators)


def may_keep_buffers(module: Operation) -> bool:
    return any(map(_may_keep_buffers, module.find(Symbol)))


def _may_keep_buffers(symbol: Symbol) -> bool:
    """Whether it may free a call's buffer, or hold one for later. A failure then frees none."""
    if symbol.dialect == "llvm":
        return True
    if isinstance(symbol, memref.GlobalOp):
        return isinstance(symbol.type.element, ANY_MEMREF)
    if not isinstance(symbol, FunctionLike) or not symbol.is_declaration:
        return False
    return symbol.sym_name in _ALLOCATORS or any(
        isinstance(type_, ANY_MEMREF) and symbol.argument_attributes(i).get("llvm.readonly") is None
        for i, type_ in enumerate(symbol.function_type.inputs)
    )


def _keep_freed_pages() -> None:
    """glibc unmaps a freed block, unless it has once freed a larger one.

    Each call would then fault the pages of its tapes and results in again, which takes longer than
    to fill them.
    """
    block = _word_from("malloc", ctypes.c_void_p(_LARGEST_KEPT))
    _word_from("free", ctypes.c_void_p(block))


def _stack_floor() -> int:
    """For the thread that calls it."""
    thread = ctypes.c_void_p(_word_from("pthread_self"))
    low, size = ctypes.c_size_t(), ctypes.c_size_t()
    if sys.platform == "darwin":
        size.value = _word_from("pthread_get_stacksize_np", thread)
        low.value = _word_from("pthread_get_stackaddr_np", thread) - size.value
    else:
        attributes = (ctypes.c_int64 * 16)()
        if _libc.pthread_getattr_np(thread, attributes):
            return 0
        _libc.pthread_attr_getstack(attributes, ctypes.byref(low), ctypes.byref(size))
        _libc.pthread_attr_destroy(attributes)
    return low.value + min(_STACK_MARGIN, size.value // 2)


def _word_from(function: str, *arguments: ctypes.c_void_p) -> int:
    prototype = ctypes.CFUNCTYPE(ctypes.c_size_t, *map(type, arguments))
    return int(prototype((function, _libc))(*arguments))


RUNTIME = _Runtime()
