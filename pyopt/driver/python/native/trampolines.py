"""Native functions that Python calls: they check and unpack arguments, and box the results."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, NoReturn

import numpy as np

from pyopt.backend.abi.conventions import field_types
from pyopt.backend.abi.signatures import split
from pyopt.backend.llvm.code import Code, Parts, Range
from pyopt.backend.llvm.machine import cpu_target
from pyopt.backend.llvm.unit import Unit, global_ref
from pyopt.backend.llvm.values import NULL, Val, index, int32, poison, struct_of, zero
from pyopt.backend.runtime.loading import LoadedModule, binary_of
from pyopt.backend.runtime.recovery import RUNTIME, Report
from pyopt.backend.translation.views import row_major
from pyopt.driver.python.native.cpython import (
    ALIGNED,
    CONTIGUOUS,
    WRITEABLE,
    Method,
    ObjectCode,
    address_of,
    pointer,
    reference,
)
from pyopt.driver.python.native.errors import EXCEPTIONS
from pyopt.driver.python.native.parameters import Misfit, Parameter, Returned
from pyopt.driver.python.values import layout_of, plain
from pyopt.ir import ShapedType
from pyopt.passes.options import CompileOptions

_NAME = "local0.trampoline"
_RELEASE = global_ref("local0.release")
_FREE = pointer(address_of(ctypes.CDLL(None).free))
_NOT_ALLOCATED = 0xDEADBEEF  # the allocated pointer of a global, so that nobody frees it
_PYTHON_NUMBERS = {"b": bool, "i": int, "u": int, "f": float, "c": complex}
# None is ever dropped or replaced, since the arrays that it has returned call its code to be freed.
_methods: dict[object, Method] = {}


class MisfitError(Exception):
    """Its arguments are a parameter's position and a `Misfit`."""


class Trampoline(NamedTuple):
    attempt: Callable[..., Any]  # gives NotImplemented unless the arguments plainly fit
    insist: Callable[..., Any]  # raises MisfitError; the caller has ruled overlaps out


def trampoline(
    parameters: Sequence[Parameter], results: Sequence[Returned], entry: int, owner: object
) -> Trampoline:
    """It calls the `entry` of a function, whose code and globals last as long as `owner`."""
    key = tuple(parameters), tuple(results)
    method = _methods.get(key) or _methods.setdefault(key, _compile(*key))
    return Trampoline(*(method.bound_to((entry, owner, insists)) for insists in (False, True)))


def _compile(parameters: Sequence[Parameter], results: Sequence[Returned]) -> Method:
    options = CompileOptions()  # optimizing would take longer than millions of calls gain by it
    unit = Unit(cpu_target(options), options)
    _Writer(unit).write(parameters, results)
    code = ObjectCode(unit)
    capsule = code.register("ptr")
    code.call("void", _FREE, code.api("PyCapsule_GetPointer", "ptr", capsule, NULL))
    code.emit("ret void")
    code.define(_RELEASE, "internal void", [capsule])
    loaded = LoadedModule(binary_of(unit, {_NAME: _NAME}))
    return Method(loaded.address(_NAME), loaded)


def _raise_misfit(position: int, misfit: int) -> NoReturn:
    raise MisfitError(position, Misfit(misfit))


def _raise_fault(address: int) -> NoReturn:
    report = Report.from_address(address)
    raise EXCEPTIONS[report.fault](str(report))


class _Argument(NamedTuple):
    """An array that has passed its checks."""

    parameter: Parameter
    object: Val
    allocated: Val
    data: Val
    sizes: Parts
    strides: Parts
    is_contiguous: Val


class _Writer(ObjectCode):
    def __init__(self, unit: Unit) -> None:
        super().__init__(unit)
        self._declined = self.label(["i64", "i64"])
        self._position = 0
        self._arrays: list[_Argument] = []

    def write(self, parameters: Sequence[Parameter], results: Sequence[Returned]) -> None:
        bound, given, count = map(self.register, ("ptr", "ptr", "i64"))
        entry, owner, mode = (
            self.api("PyTuple_GetItem", "ptr", bound, index(item)) for item in range(3)
        )
        insists = self.is_same(mode, True)
        self._expect(self.compare("eq", count, len(parameters)), Misfit.TYPE)
        inputs: list[Val] = []
        for self._position, parameter in enumerate(parameters):
            argument = self.load("ptr", self.advance(given, "ptr", index(self._position)))
            unpack = self._array if isinstance(parameter.type, ShapedType) else self._number
            inputs += unpack(parameter, argument)
        with self.when(self.binary("xor", insists, 1)):
            self._expect_apart()
        outputs = self._run(self.api("PyLong_AsVoidPtr", "ptr", entry), inputs, results)
        self._give_back(results, outputs, owner)
        reasons = self.start(self._declined)
        (outcome,) = self.choose(
            insists,
            lambda: [self.call_python(_raise_misfit, *reasons)],
            lambda: [self.kept(reference(NotImplemented))],
        )
        self.emit(f"ret {outcome}")
        self.define(global_ref(_NAME), "ptr", [bound, given, count])

    def _expect(self, holds: Val, misfit: Misfit) -> None:
        otherwise, after = self.fork(holds), self.current
        self.start(otherwise)
        self.jump(self._declined, [index(self._position), index(misfit)])
        self.current = after

    # Arguments

    def _number(self, parameter: Parameter, number: Val) -> Parts:
        fields = self._unboxed(parameter, number)
        if parameter.is_natural or (parameter.is_exact and parameter.dtype.kind == "i"):
            sign = "sge" if parameter.is_natural else "slt"
            self._expect(self.compare(sign, fields[0], 0), Misfit.TYPE)
        return fields

    def _unboxed(self, parameter: Parameter, number: Val) -> Parts:
        types = field_types("mlir", parameter.type)

        def of_numpy() -> Parts:
            self._expect(self.has_type(number, parameter.dtype.type), Misfit.TYPE)
            return self.load_fields(types, self.payload(number))

        def of_python() -> Parts:
            match parameter.dtype.kind:
                case "b":
                    return [self.is_same(number, True)]
                case "i" | "u":
                    return [self.resize(self._integer(number, parameter.dtype), types[0])]
            wide = self.load_fields(["double"] * len(types), self.payload(number))
            return [self.cast("fptrunc", part, types[0]) for part in wide]

        if not parameter.is_weak:
            return of_numpy()
        is_pythons = self.has_type(number, _PYTHON_NUMBERS[parameter.dtype.kind])
        if parameter.is_exact:
            self._expect(is_pythons, Misfit.TYPE)
        return self.choose(is_pythons, of_python, of_numpy)

    def _integer(self, number: Val, dtype: np.dtype[Any]) -> Val:
        overflow, limits = self.stack_slot("i32"), np.iinfo(dtype)
        value = self.api("PyLong_AsLongLongAndOverflow", "i64", number, overflow)
        self._expect(self.compare("eq", self.load("i32", overflow), 0), Misfit.TYPE)
        self._expect(self.compare("sge", value, limits.min), Misfit.TYPE)
        self._expect(self.compare("sle", value, min(limits.max, 2**63 - 1)), Misfit.TYPE)
        return value

    def _array(self, parameter: Parameter, array: Val) -> Parts:
        """Gives the fields of its descriptor."""
        type_, width = parameter.type, parameter.dtype.itemsize
        assert isinstance(type_, ShapedType)
        self._expect(self.has_type(array, np.ndarray), Misfit.TYPE)
        fields = self.array_fields(array)
        self._expect(self.is_dtype(fields.dtype, parameter.dtype), Misfit.TYPE)
        self._expect(self.compare("eq", fields.rank, type_.rank), Misfit.SHAPE)
        sizes = self.load_fields(["i64"] * type_.rank, fields.sizes)
        for size, wanted in zip(sizes, type_.shape, strict=True):
            test = ("sge", parameter.least_size) if wanted is None else ("eq", wanted)
            self._expect(self.compare(test[0], size, test[1]), Misfit.SHAPE)
        self._expect(self.has_flag(fields.flags, ALIGNED), Misfit.UNALIGNED)
        is_contiguous = self.has_flag(fields.flags, CONTIGUOUS)
        if (layout := layout_of(type_)) is None:
            self._expect(is_contiguous, Misfit.STRIDES)
            strides, offset = row_major(self, sizes), 0
        else:
            if parameter.is_exact:
                self._expect(self.binary("xor", is_contiguous, 1), Misfit.STRIDES)
            steps = self.load_fields(["i64"] * type_.rank, fields.steps)
            strides, offset = self._strides(sizes, steps, layout.strides, width), layout.offset or 0
        if parameter.is_written:
            self._expect(self.has_flag(fields.flags, WRITEABLE), Misfit.READ_ONLY)
        base = self.advance(fields.data, "i8", index(-offset * width))
        if parameter.alignment > 1:
            excess = self.binary("urem", self.cast("ptrtoint", base, "i64"), parameter.alignment)
            is_aligned = self.compare("eq", excess, 0)
            self._expect(self.binary("or", is_aligned, self._is_empty(sizes)), Misfit.UNDERALIGNED)
        self._arrays.append(
            _Argument(parameter, array, base, fields.data, sizes, strides, is_contiguous)
        )
        return [base, base, index(offset), *sizes, *strides]

    def _strides(
        self, sizes: Parts, steps: Parts, stated: Sequence[int | None], width: int
    ) -> Parts:
        strides, is_empty = [], self._is_empty(sizes)
        for size, step, wanted in zip(sizes, steps, stated, strict=True):
            stride = self.binary("sdiv", step, width) if wanted is None else index(wanted)
            fits = self.compare("eq", step, self.multiply(stride, index(width)))
            is_moot = self.binary("or", is_empty, self.compare("eq", size, 1))
            misfit = Misfit.UNALIGNED if wanted is None else Misfit.STRIDES
            self._expect(self.binary("or", fits, is_moot), misfit)
            strides.append(stride)
        return strides

    def _is_empty(self, sizes: Parts) -> Val:
        return self.compare("eq", self.product(sizes), 0)

    def _expect_apart(self) -> None:
        """Spans that meet are left to Python, which can tell whether they only interleave."""
        arrays = [array for array in self._arrays if not array.parameter.is_extra]
        parameters = [array.parameter for array in arrays]
        if not any(p.is_written or p.is_copied for p in parameters):
            return
        spans = [self._span(array) for array in arrays]
        marks = [index(parameter.is_noalias) for parameter in parameters]
        table = self.spill([v for span, m in zip(spans, marks, strict=True) for v in (*span, m)])
        for own, (parameter, (low, high)) in enumerate(zip(parameters, spans, strict=True)):
            if parameter.is_copied:  # it may overlap itself
                self._expect(arrays[own].is_contiguous, Misfit.STRIDES)
            if parameter.is_written or parameter.is_copied:
                least_mark = 0 if parameter.is_noalias or parameter.is_copied else 1
                self._expect_alone(table, len(arrays), own, low, high, least_mark)

    def _expect_alone(
        self, table: Val, rows: int, own: int, low: Val, high: Val, least_mark: int
    ) -> None:
        def test(other: Val) -> None:
            row = self.advance(table, "[3 x i64]", other)
            other_low, other_high, mark = self.load_fields(["i64"] * 3, row)
            excuses = [
                self.compare("ule", high, other_low),
                self.compare("ule", other_high, low),
                self.compare("eq", other, own),
                self.compare("ult", mark, least_mark),
            ]
            self._expect(reduce(lambda a, b: self.binary("or", a, b), excuses), Misfit.STRIDES)

        self.repeat(Range(index(0), index(rows)), test)

    def _span(self, array: _Argument) -> Parts:
        """Its lowest address, and the one past its highest."""
        width = index(array.parameter.dtype.itemsize)
        low = self.cast("ptrtoint", array.data, "i64")
        high = self.add(low, width)
        for size, stride in zip(array.sizes, array.strides, strict=True):
            reach = self.product([self.subtract(size, index(1)), stride, width])
            low = self.add(low, self.intrinsic("smin", reach, index(0)))
            high = self.add(high, self.intrinsic("smax", reach, index(0)))
        return [low, high]

    # The call

    def _run(self, entry: Val, inputs: Parts, results: Sequence[Returned]) -> list[Parts]:
        types = [plain(r.type) if isinstance(r.type, ShapedType) else r.type for r in results]
        groups = [field_types("mlir", type_) for type_ in types]
        outputs = [type_ for group in groups for type_ in group]
        head = f"[{ctypes.sizeof(Report)} x i8]"
        block = struct_of([*outputs, *(value.type for value in inputs)])
        report = self.stack_slot(struct_of([head, block]), 16)
        self.store(zero(head), report)
        fields = self.advance(report, head, index(1))
        self.store_fields([*map(poison, outputs), *inputs], fields)
        thread = self.api("PyEval_SaveThread", "ptr")
        fault = self.call("i64", pointer(RUNTIME.call), entry, report)
        self.api("PyEval_RestoreThread", "void", thread)
        self._leave_if(
            self.compare("ne", fault, 0),
            lambda: self.call_python(_raise_fault, self.cast("ptrtoint", report, "i64")),
        )
        return list(split(self.load_fields(outputs, fields), list(map(len, groups))))

    def _leave_if(self, has_failed: Val, last_words: Callable[[], object] = tuple) -> None:
        after = self.fork(has_failed)
        last_words()
        self.emit("ret ptr null")
        self.start(after)

    # Results

    def _give_back(self, results: Sequence[Returned], outputs: Sequence[Parts], code: Val) -> None:
        boxes = self.api("PyTuple_New", "ptr", index(len(results)))
        self._leave_if(self.compare("eq", boxes, NULL))
        owners = _Owners(self, len(self._arrays) + len(results))
        if any(isinstance(result.type, ShapedType) for result in results):
            for array in self._arrays:
                owners.add(array.allocated, array.object)

        def made(object_: Val) -> Val:
            is_missing = self.compare("eq", object_, NULL)
            self._leave_if(is_missing, lambda: self.api("Py_DecRef", "void", boxes))
            return object_

        for position, (result, fields) in enumerate(zip(results, outputs, strict=True)):
            if isinstance(result.type, ShapedType):
                base, flags = self._base(fields[0], owners.find(fields[0]), code)
                base, box = made(base), made(self._view(result.dtype, fields, flags))
                self.api("PyArray_SetBaseObject", "i32", box, base)
                owners.add(fields[0], box)
            else:
                box = made(self._boxed(result, fields))
            self.api("PyTuple_SetItem", "i32", boxes, index(position), box)
        if len(results) > 1:
            self.emit(f"ret {boxes}")
            return
        sole = self.kept(box if results else reference(None))
        self.api("Py_DecRef", "void", boxes)
        self.emit(f"ret {sole}")

    def _base(self, allocated: Val, viewed: Val, code: Val) -> Parts:
        """What keeps a result's memory alive, and the result's flags."""

        def of_array() -> Parts:
            flags = self.array_fields(viewed).flags
            return [self.kept(viewed), self.binary("and", flags, WRITEABLE)]

        def of_heap() -> Parts:
            return [self.api("PyCapsule_New", "ptr", allocated, NULL, _RELEASE), int32(WRITEABLE)]

        def of_code() -> Parts:  # a global may be a constant
            return [self.kept(code), int32(0)]

        is_global = self.compare("eq", allocated, pointer(_NOT_ALLOCATED))
        has_no_buffer = self.binary("or", is_global, self.compare("eq", allocated, NULL))
        return self.choose(
            self.compare("ne", viewed, NULL),
            of_array,
            lambda: self.choose(has_no_buffer, of_code, of_heap),
        )

    def _view(self, dtype: np.dtype[Any], descriptor: Parts, flags: Val) -> Val:
        _, aligned, offset, *extents = descriptor
        rank, width = len(extents) // 2, index(dtype.itemsize)
        data = self.advance(aligned, "i8", self.multiply(offset, width))
        steps = [self.multiply(stride, width) for stride in extents[rank:]]
        return self.new_view(dtype, data, extents[:rank], steps, flags)

    def _boxed(self, result: Returned, fields: Parts) -> Val:
        kind = result.dtype.kind
        if not result.is_weak:
            stored = [self.resize(fields[0], "i8", signed=False)] if kind == "b" else fields
            return self.new_scalar(result.dtype, stored)
        if kind in "fc":
            maker = "PyFloat_FromDouble" if kind == "f" else "PyComplex_FromDoubles"
            return self.api(maker, "ptr", *(self.cast("fpext", part, "double") for part in fields))
        makers = {"b": "PyBool_FromLong", "i": "PyLong_FromLong", "u": "PyLong_FromUnsignedLong"}
        return self.api(makers[kind], "ptr", self.resize(fields[0], "i64", signed=kind == "i"))


class _Owners:
    """A table of the arrays so far, by the allocated pointers of their descriptors."""

    _ROW = "[2 x ptr]"

    def __init__(self, code: Code, capacity: int) -> None:
        self._code, self._count = code, 0
        self._table = code.stack_slot(f"[{capacity} x {self._ROW}]")

    def add(self, allocated: Val, array: Val) -> None:
        row = self._code.advance(self._table, self._ROW, index(self._count))
        self._code.store_fields([allocated, array], row)
        self._count += 1

    def find(self, allocated: Val) -> Val:
        """Null if there is none."""
        code = self._code

        def look(position: Val, found: Parts) -> Parts:
            row = code.advance(self._table, self._ROW, position)
            key, array = code.load_fields(["ptr", "ptr"], row)
            return [code.select(code.compare("eq", key, allocated), array, found[0])]

        return code.loop(Range(index(0), index(self._count)), [NULL], look)[0]
