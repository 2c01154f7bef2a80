"""Builds a function from the Python code that runs between `KernelBuilder()` and `finish()`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from pyopt.build.accesses import Buffer, LocalVariable
from pyopt.build.control import ForNest, if_then
from pyopt.build.cursor import Cursor, author_location
from pyopt.build.operators import Number
from pyopt.build.scalars import Element, Scalar, as_value, type_named
from pyopt.dialects import affine, func, memref
from pyopt.dialects.arrays import sizes_of
from pyopt.dialects.builtin import ModuleOp
from pyopt.ir import (
    I1,
    INDEX,
    UNIT,
    AffineMap,
    Builder,
    DictAttr,
    FunctionType,
    MemRefType,
    Shape,
    StridedLayout,
    Type,
    Value,
    allow_deep_recursion,
    constant_int,
    row_major_strides,
    verify,
)
from pyopt.loops.building.rebinding import refusing_carried_variables
from pyopt.passes import CompileOptions, run_pipeline

Layout = Literal["row-major", "column-major", "strided"]
# What -O3 does before it schedules, so that statements have the names here that they have there.
_SIMPLIFY = "canonicalize,cse,affine-scalrep,eliminate-dead-stores"


class KernelBuilder:
    """One function. Its parameters come in the order in which they are declared.

    `fast_math` lets its float arithmetic be reassociated, as `--fast-math` does.
    """

    def __init__(self, name: str, *, fast_math: bool = False) -> None:
        self._function = func.FuncOp(_checked(name), FunctionType((), ()))
        self._entry = self._function.body.entry
        self._cursor = Cursor(self._entry)
        self._fast_math = fast_math
        self._function.loc = author_location()
        self._promises: list[DictAttr] = []
        self._scratch: list[Value] = []

    def scalar(self, name: str, element: Element) -> Scalar:
        """A parameter that is a number."""
        return Scalar(self._cursor, self._parameter(name, type_named(element)))

    def array(
        self,
        name: str,
        element: Element,
        shape: Sequence[int | None],
        *,
        layout: Layout = "row-major",
        noalias: bool = False,
    ) -> Buffer:
        """A parameter that is an array. A size of None is the caller's to choose.

        `noalias` promises that no other parameter shares an element that either one writes.
        """
        if any(size is not None and size < 0 for size in shape):
            raise ValueError(f"expected sizes that are None or not negative, not {shape}")
        type_ = MemRefType(tuple(shape), type_named(element), _strides(layout, tuple(shape)))
        value = self._parameter(name, type_, noalias)
        sizes = (self._index(size) for size in sizes_of(self._cursor, value))
        return Buffer(self._cursor, value, tuple(Scalar(self._cursor, size) for size in sizes))

    def scratch(self, name: str, element: Element, shape: Sequence[Scalar | int]) -> Buffer:
        """An array with no contents yet, which lasts to the end of the loop body or kernel."""
        sizes = [self._index(size) for size in shape]
        static = tuple(map(constant_int, sizes))
        dynamic = [size for size in sizes if constant_int(size) is None]
        value = self._cursor.value(memref.AllocOp(MemRefType(static, type_named(element)), dynamic))
        value.name = _checked(name)
        self._scratch.append(value)
        return Buffer(self._cursor, value, tuple(Scalar(self._cursor, size) for size in sizes))

    def variable(self, name: str, element: Element, initial: Number) -> LocalVariable:
        value = self._cursor.value(memref.AllocaOp(MemRefType((), type_named(element))))
        value.name = _checked(name)
        variable = LocalVariable(Buffer(self._cursor, value, ()))
        variable.value = initial
        return variable

    def constant(self, number: complex, element: Element) -> Scalar:
        return Scalar(self._cursor, as_value(self._cursor, number, type_named(element)))

    @contextmanager
    def loop(
        self, name: str, first: Scalar | int, end: Scalar | int | None = None, step: int = 1
    ) -> Iterator[Scalar]:
        """Runs the body of the `with` for each index, whose bounds are as for `range`."""
        if not isinstance(step, int) or step < 1:
            raise ValueError(f"the step must be a positive int, not {step!r}")
        bounds = [self._index(bound) for bound in ((0, first) if end is None else (first, end))]
        name = _checked(name)
        if all(map(affine.is_valid_dim, bounds)):
            lower, upper = (affine.compose_map(AffineMap.identity(1), [b]) for b in bounds)
            loop = ForNest(self._cursor, [(lower, upper, step)])
        else:
            loop = ForNest(self._cursor, [(bounds[0], bounds[1], step)])
        loop.counter.name = name
        with self._inside(loop.b), refusing_carried_variables(loop.ops[0]):
            yield Scalar(self._cursor, loop.counter)

    @contextmanager
    def when(self, condition: Scalar) -> Iterator[None]:
        """Runs the body of the `with` only if `condition` holds."""
        with self._inside(if_then(self._cursor, as_value(self._cursor, condition, I1))):
            yield

    def finish(self, *results: Scalar) -> ModuleOp:
        """A module for `pyopt.compile` and `loop_nests`, whose function returns `results`."""
        self._expect_top_level("finish()")
        end = self._cursor.insert(func.ReturnOp([result.value for result in results]))
        self._release_scratch(self._cursor.at_op(end))
        self._function.function_type = FunctionType(self._entry.argument_types, end.operand_types)
        self._function.arg_attrs = tuple(self._promises)
        module = ModuleOp()
        module.body.insert(self._function)
        allow_deep_recursion()
        verify(module)
        if self._fast_math:
            run_pipeline(module, "stamp-fast-math", CompileOptions())
        run_pipeline(module, _SIMPLIFY, CompileOptions())
        return module

    def _index(self, number: Number) -> Value:
        return as_value(self._cursor, number, INDEX)

    def _expect_top_level(self, what: str) -> None:
        self._cursor.expect_open()
        if self._cursor.block is not self._entry:
            raise ValueError(f"{what} cannot stand inside a loop or branch")

    def _parameter(self, name: str, type_: Type, noalias: bool = False) -> Value:
        self._expect_top_level(f"parameter '{name}'")
        if any(argument.name == _checked(name) for argument in self._entry.arguments):
            raise ValueError(f"there is a parameter '{name}' already")
        argument = self._entry.add_argument(type_, author_location())
        argument.name = _checked(name)
        self._promises.append(DictAttr.of({"llvm.noalias": UNIT} if noalias else {}))
        return argument

    @contextmanager
    def _inside(self, place: Builder) -> Iterator[None]:
        with self._cursor.moved_to(place):
            yield
            self._release_scratch(self._cursor)

    def _release_scratch(self, b: Builder) -> None:
        for buffer in reversed(self._scratch):
            if buffer.block is b.block:
                b.insert(memref.DeallocOp(buffer))


def _checked(name: str) -> str:
    if not (name.isascii() and name.isidentifier() and name[0].isalpha()):
        raise ValueError(f"expected a name of letters, digits and underscores, not {name!r}")
    return name


def _strides(layout: Layout, shape: Shape) -> StridedLayout | None:
    match layout:
        case "row-major":
            return None
        case "column-major":
            return StridedLayout(tuple(row_major_strides(shape[::-1]))[::-1])
        case "strided":
            return StridedLayout((None,) * len(shape), None)
    raise ValueError(f"expected row-major, column-major or strided, not {layout!r}")
