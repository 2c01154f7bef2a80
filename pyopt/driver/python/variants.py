"""The machine code of a function for one `CallType`, and the way into it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from pyopt.backend.abi.entries import entry_name
from pyopt.backend.runtime.loading import LoadedModule
from pyopt.driver.python.native.parameters import (
    Parameter,
    Returned,
    alignment_of,
    blaming,
    is_noalias,
)
from pyopt.driver.python.native.trampolines import MisfitError, trampoline
from pyopt.driver.python.templates import DerivedTranslation, Template, entry_of, leaf_names
from pyopt.driver.python.values import Array
from pyopt.frontend.interface import (
    CallType,
    CollectionType,
    NDArrayType,
    NumberType,
    StaticType,
    Translation,
    ValueType,
    leaves,
    type_of,
)


class Variant:
    """Its methods take the leaves of the arguments."""

    def __init__(
        self, template: Template, call: CallType, translation: Translation, code: LoadedModule
    ) -> None:
        self._function = template.name
        self._result, self._captured = translation.result, translation.captured
        self._dependencies = translation.dependencies
        self._captured_types = tuple(map(type_of, self._captured))
        self._names = leaf_names(template.names, call, translation)
        entry, derived = entry_of(translation), DerivedTranslation.of(translation)
        promises = template.is_exact and not call.may_overlap
        self._parameters = [
            Parameter(
                argument.type,
                leaf.dtype,
                is_weak=isinstance(leaf, NumberType) and leaf.is_weak,
                is_exact=template.is_exact,
                is_natural=isinstance(leaf, NumberType) and leaf.is_natural,
                least_size=leaf.least_size if isinstance(leaf, NDArrayType) else 0,
                alignment=alignment_of(entry, argument.index),
                is_written=argument.index in translation.written,
                is_noalias=promises or is_noalias(entry, argument.index),
                is_copied=argument.index in derived.copied,
                is_extra=argument.index in derived.extras,
            )
            for argument, leaf in zip(
                entry.arguments, leaves(*call.arguments, *self._captured_types), strict=True
            )
        ]
        results = [
            Returned(type_, leaf.dtype, isinstance(leaf, NumberType) and leaf.is_weak)
            for type_, leaf in zip(entry.function_type.results, leaves(self._result), strict=True)
        ]
        address = code.address(entry_name(translation.entry))
        self._trampoline = trampoline(self._parameters, results, address, code)
        self._result_count = len(results)
        self._is_assembled = _is_as_returned(self._result)
        is_bare = self._is_assembled and not (self._dependencies or self._captured)
        self.attempt: Callable[..., Any] = self._trampoline.attempt if is_bare else self._attempt

    def is_current(self) -> bool:
        has_same_types = self._captured_types == tuple(map(type_of, self._captured))
        return has_same_types and all(dependency.holds() for dependency in self._dependencies)

    def _attempt(self, *values: Any) -> Any:
        """Gives NotImplemented if the code is stale, or unless the values plainly fit."""
        for read, holder, key, value in self._dependencies:
            if read(holder, key) is not value:
                return NotImplemented
        returned = self._trampoline.attempt(*values, *self._captured)
        is_done = self._is_assembled or returned is NotImplemented
        return returned if is_done else self._assembled(returned)

    def normalized(self, values: Sequence[Any]) -> list[Any]:
        """With the captured arrays after them."""
        normal = []
        given = (*values, *self._captured)
        for name, parameter, value in zip(self._names, self._parameters, given, strict=True):
            with blaming(self._function, name):
                normal.append(parameter.normalized(value))
        return normal

    def overlap(self, normal: Sequence[Any]) -> ValueError | None:
        """What to raise if the arrays share elements in a way that this code does not allow."""
        named = zip(self._names, self._parameters, normal, strict=True)
        arrays = [(n, p, v) for n, p, v in named if isinstance(v, np.ndarray) and not p.is_extra]
        for (a, first, x), (b, second, y) in combinations(arrays, 2):
            is_written = first.is_written or second.is_written
            is_promised = is_written and (first.is_noalias or second.is_noalias)
            if (is_promised or first.is_copied or second.is_copied) and np.shares_memory(x, y):
                why = (
                    f"'{a if first.is_noalias else b}' must not alias another"
                    if is_promised
                    else _needs_its_own(a if first.is_copied else b)
                )
                return ValueError(f"arguments '{a}' and '{b}' overlap in {self._function}(): {why}")
        for name, parameter, array in arrays:
            is_alone = parameter.is_exact and parameter.is_written and parameter.is_noalias
            if (is_alone or parameter.is_copied) and _repeats_elements(array):
                why = _needs_its_own(name)
                return ValueError(f"argument '{name}' overlaps itself in {self._function}(): {why}")
        return None

    def insist(self, normal: Sequence[Any]) -> Any:
        """Calls with values that have no `overlap`, and raises if they do not fit."""
        try:
            returned = self._trampoline.insist(*normal)
        except MisfitError as error:
            position, misfit = error.args
            with blaming(self._function, self._names[position]):
                raise misfit.error(self._parameters[position], normal[position]) from None
        return self._assembled(returned)

    def _assembled(self, returned: Any) -> Any:
        boxes = [returned] if self._result_count == 1 else returned or ()
        return _assemble(self._result, iter(boxes))


def _needs_its_own(name: str) -> str:
    return f"'{name}' is written, so a derivative needs it to have elements of its own"


def _repeats_elements(array: Array) -> bool:
    """Two that coincide still do when both move to the start of the dimensions where they agree."""
    if array.flags.forc:
        return False
    slabs = (array[(0,) * dim] for dim in range(array.ndim))
    return any(np.shares_memory(slab[:1], slab[1:]) for slab in slabs)


def _is_as_returned(result: ValueType) -> bool:
    """Whether a trampoline gives just that: None, one value, or a flat tuple of several."""
    if isinstance(result, CollectionType):
        are_leaves = all(isinstance(item, NumberType | NDArrayType) for item in result.items)
        return are_leaves and result.container is tuple and len(result.items) > 1
    return not isinstance(result, StaticType) or result.value is None


def _assemble(type_: ValueType, boxes: Iterator[Any]) -> Any:
    if isinstance(type_, CollectionType):
        return type_.assemble([_assemble(item, boxes) for item in type_.items])
    return type_.value if isinstance(type_, StaticType) else next(boxes)
