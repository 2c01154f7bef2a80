"""Checked calls of the CUDA driver API, and what a program keeps between them.

A token is a stream. To wait for a token is to wait for all that its stream holds by then, which is
never too little; so a few streams serve all tokens, and no token needs to be released.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from pyopt.backend.cuda.ptx import compile_to_ptx, kernel_names
from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.unit import global_ref
from pyopt.backend.llvm.values import NULL, Val, index, int32, zero
from pyopt.backend.runtime.faults import Fault, fail, place_of
from pyopt.backend.translation.translator import Translator
from pyopt.dialects import gpu
from pyopt.ir import Operation

_STREAMS = 8
# Such a stream follows the default one, where a caller's copy or kernel may still be running.
_STREAM_DEFAULT = int32(0)
_EVENT_DISABLE_TIMING = int32(2)
_POOL_PROPERTIES = "[11 x i64]"  # CUmemPoolProps
_ALLOCATION_PINNED, _NO_HANDLE, _LOCATION_DEVICE = int32(1), int32(0), int32(1)
_POOL_RELEASE_THRESHOLD = int32(4)
_LIMIT_MALLOC_HEAP_SIZE, _DEFAULT_HEAP_BYTES = int32(2), 8 << 20
_HEAP_SHARE = 8  # the heap gets one part in so many of the free memory
_NO_DEVICE = 100
_NO_DEVICE_MESSAGE = "there is no CUDA device; --gpu-target=host runs gpu ops on the CPU"


class Driver:
    """Calls on behalf of the op at `place`, where a failure is reported before the process ends."""

    def __init__(self, code: Code, place: Val) -> None:
        self.code = code
        self.place = place

    @staticmethod
    def for_op(t: Translator, op: Operation) -> Driver:
        """Sees to it that the calling thread has a context."""
        driver = Driver(t, place_of(t.unit, op))
        driver._helper("attach", Driver._attach)
        return driver

    def call(self, name: str, *arguments: Val) -> None:
        status = self.code.library_call(name, "i32", *arguments)
        self._helper("check", Driver._check, status, self.code.unit.string(name))

    def create(self, name: str, *arguments: Val, type_: str = "ptr") -> Val:
        """Calls a function that leaves its result at its first parameter."""
        slot = self.code.stack_slot(type_)
        self.call(name, slot, *arguments)
        return self.code.load(type_, slot)

    def stream_after(self, tokens: Sequence[Val]) -> Val:
        """A stream whose next work starts when all `tokens` have finished."""
        if not tokens:
            return self._helper("next_stream", Driver._next_stream, result="ptr")
        stream, *others = tokens
        for other in others:
            event = self.create("cuEventCreate", _EVENT_DISABLE_TIMING)
            self.call("cuEventRecord", event, other)
            self.call("cuStreamWaitEvent", stream, event, int32(0))
            self.call("cuEventDestroy_v2", event)  # the driver keeps it while the stream needs it
        return stream

    def memory_pool(self) -> Val:
        """The program's own pool, which keeps what is freed for the next allocation."""
        return self._helper("memory_pool", Driver._memory_pool, result="ptr")

    def function(self, kernel: Operation) -> Val:
        """The handle of a kernel. The PTX of its module is loaded at the first launch."""
        module, unit = kernel.parent_op, self.code.unit
        assert isinstance(module, gpu.ModuleOp)
        names = kernel_names(module)
        if module not in unit.device_images:
            unit.device_images[module] = compile_to_ptx([module], unit.options)
        image = unit.string(unit.device_images[module])

        def load_module() -> Val:
            if re.search(r"(?m)^\.extern .* malloc\b", unit.device_images[module]):
                self._helper("widen_heap", Driver._widen_heap)
            return self.create("cuModuleLoadData", image)

        def find_function() -> Val:
            loaded = self._once(self._variable(f"module of {image.ref}", "ptr"), load_module)
            return self.create("cuModuleGetFunction", loaded, unit.string(names[kernel]))

        return self._once(self._variable(f"{names[kernel]} of {image.ref}", "ptr"), find_function)

    def _variable(self, name: str, type_: str) -> Val:
        symbol = global_ref(f"local0.cuda.{name}")
        definition = f"{symbol.ref} = internal global {type_} zeroinitializer, align 8"
        self.code.unit.definitions[symbol] = definition
        return symbol

    def _once(self, slot: Val, make: Callable[[], Val]) -> Val:
        """The handle in `slot`, made if there is none. Threads that race each make a valid one."""
        code = self.code
        kept = code.value("ptr", f"load atomic ptr, {slot} acquire, align 8")

        def make_and_keep() -> list[Val]:
            code.emit(f"store atomic {(handle := make())}, {slot} release, align 8")
            return [handle]

        return code.choose(code.compare("eq", kept, NULL), make_and_keep, lambda: [kept])[0]

    def _helper(
        self, name: str, write: Callable[..., Val | None], *arguments: Val, result: str = "void"
    ) -> Val:
        """Calls a function whose body `write` gives, once for the unit."""
        symbol, unit = global_ref(f"local0.cuda.{name}"), self.code.unit
        if symbol not in unit.definitions:
            body = Code(unit)
            place, *parameters = (body.register(value.type) for value in (self.place, *arguments))
            body.emit(f"ret {write(Driver(body, place), *parameters) or 'void'}")
            body.define(symbol, f"internal {result}", [place, *parameters], "noinline")
        return self.code.call(result, symbol, self.place, *arguments)

    def _check(self, status: Val, name: Val) -> None:
        code = self.code
        succeeded = code.fork(code.compare("ne", status, 0))
        other_failure = code.fork(code.compare("eq", status, _NO_DEVICE))
        fail(code, Fault.DEVICE, self.place, _NO_DEVICE_MESSAGE)
        code.start(other_failure)
        slot = code.spill([NULL])
        is_known = code.compare("eq", code.library_call("cuGetErrorString", "i32", status, slot), 0)
        reason = code.select(is_known, code.load("ptr", slot), code.unit.string("unknown error"))
        fail(code, Fault.DEVICE, self.place, "%s failed: %s (CUDA error %d)", name, reason, status)
        code.start(succeeded)

    def _attach(self) -> None:
        """The thread's own context if it has one, and else the primary one of the first device."""
        code, slot = self.code, self.code.spill([NULL])
        is_uninitialized = code.compare("ne", code.library_call("cuCtxGetCurrent", "i32", slot), 0)
        has_none = code.compare("eq", code.load("ptr", slot), NULL)
        with code.when(code.binary("or", is_uninitialized, has_none)):
            self.call("cuInit", int32(0))
            device = self.create("cuDeviceGet", int32(0), type_="i32")
            self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", device))

    def _widen_heap(self) -> None:
        """The default has a few bytes for each thread, too few for a tape."""
        code = self.code
        limit = self.create("cuCtxGetLimit", _LIMIT_MALLOC_HEAP_SIZE, type_="i64")
        with code.when(code.compare("eq", limit, _DEFAULT_HEAP_BYTES)):
            free = self.create("cuMemGetInfo_v2", code.stack_slot("i64"), type_="i64")
            wanted = code.intrinsic("umax", code.binary("udiv", free, _HEAP_SHARE), limit)
            # It fails once any kernel has used the heap, which then has to do as it is.
            code.library_call("cuCtxSetLimit", "i32", _LIMIT_MALLOC_HEAP_SIZE, wanted)

    def _next_stream(self) -> Val:
        code, pool = self.code, self._variable("streams", f"[{_STREAMS} x ptr]")
        turn = code.value("i64", f"atomicrmw add {self._variable('turn', 'i64')}, i64 1 monotonic")
        slot = code.advance(pool, "ptr", code.binary("urem", turn, _STREAMS))
        return self._once(slot, lambda: self.create("cuStreamCreate", _STREAM_DEFAULT))

    def _memory_pool(self) -> Val:
        def create() -> Val:
            code, device = self.code, self.create("cuCtxGetDevice", type_="i32")
            code.store(zero(_POOL_PROPERTIES), properties := code.stack_slot(_POOL_PROPERTIES))
            code.store_fields(
                [_ALLOCATION_PINNED, _NO_HANDLE, _LOCATION_DEVICE, device], properties
            )
            pool = self.create("cuMemPoolCreate", properties)
            self.call(
                "cuMemPoolSetAttribute", pool, _POOL_RELEASE_THRESHOLD, code.spill([index(-1)])
            )
            return pool

        return self._once(self._variable("pool", "ptr"), create)
