"""The derivative of a template: what it takes and gives, for each kind."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from pyopt.driver.python.adapters import opened, publish, require_apart
from pyopt.driver.python.jacobians import jacobian
from pyopt.driver.python.native.parameters import Choice
from pyopt.driver.python.sweeps import Sweeps, ask_for_checkpoints
from pyopt.driver.python.templates import (
    DerivedTranslation,
    Template,
    ir_of,
    type_of_argument,
)
from pyopt.frontend.interface import (
    CallType,
    CollectionType,
    NDArrayType,
    NumberType,
    StaticType,
    Translation,
    ValueType,
    leaves,
)
from pyopt.ir import did_you_mean

Kind = Literal["grad", "value_and_grad", "jvp", "slope", "vjp", "jacobian"]
Leaf = NumberType | NDArrayType

# The parameter that a kind adds. `slope` is `jvp` without the value.
_EXTRAS = {"jvp": "direction", "slope": "direction", "vjp": "seed"}
_BARE = ("grad", "slope")


class DerivedTemplate(Template):
    def __init__(self, primal: Template, kind: Kind, wrt: Choice, checkpoint: int = False) -> None:
        if not isinstance(checkpoint, int) or (checkpoint < 2 and not isinstance(checkpoint, bool)):
            raise ValueError(f"checkpoint takes a bool, or 2 or more snapshots, not {checkpoint!r}")
        self._primal = primal = primal.for_derivatives()
        self._kind, self._checkpoint = kind, checkpoint
        self.options, self.is_exact = primal.options, primal.is_exact
        self.is_cached = primal.is_cached
        self.name, self.names = f"{kind}_{primal.name}", list(primal.names)
        if extra := _EXTRAS.get(kind):
            while extra in primal.names:
                extra += "_"
            self.names = [*primal.names, extra]
        self._is_single = np.ndim(wrt) == 0
        self._chosen = [self._position(key) for key in np.array(wrt, object, ndmin=1)]
        if len(set(self._chosen)) < max(len(self._chosen), 1):
            raise ValueError(f"wrt must name one or more parameters, each once, not {wrt!r}")
        if primal.declared:
            self._check(*primal.declared)

    def _position(self, key: int | str) -> int:
        names = self._primal.names
        if key not in names and key not in range(-len(names), len(names)):
            hint = did_you_mean(str(key), names)
            raise ValueError(f"{self._primal.name}() has no parameter {key!r}{hint}")
        return names.index(key) if isinstance(key, str) else int(key) % len(names)

    @property
    def _has_extra(self) -> bool:
        return self._kind in _EXTRAS

    @property
    def _is_hessian(self) -> bool:
        inner = self._primal
        if not isinstance(inner, DerivedTemplate):
            return False
        return inner._kind == "grad" and inner._chosen == self._chosen

    @property
    def signature(self) -> inspect.Signature:
        return super().signature if self._has_extra else self._primal.signature

    def bind(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """The extra comes last, also where parameters before it keep their defaults."""
        if not self._has_extra:
            return self._primal.bind(arguments, named)
        arguments, named = list(arguments), dict(named)
        if self.names[-1] not in named and not arguments:
            return super().bind(arguments, named)
        extra = named.pop(self.names[-1]) if self.names[-1] in named else arguments.pop()
        try:
            return [*self._primal.bind(arguments, named), extra]
        except TypeError as error:
            raise TypeError(f"{error}, before the {self.names[-1]} of {self.name}()") from None

    def typed(self, position: int, value: Any, is_variable: bool = False) -> ValueType:
        if position < len(self._primal.names):
            return self._primal.typed(position, value, is_variable or position in self._chosen)
        if isinstance(value, np.ndarray) and not self.is_exact:
            return NDArrayType(value.dtype, (None,) * value.ndim, value.flags.c_contiguous)
        return type_of_argument(value)

    def _check(self, call: CallType, result: ValueType) -> None:
        name, kinds = self._primal.name, "f" if self._kind == "jacobian" else "fc"
        for position in self._chosen:
            parts = list(leaves(call.arguments[position]))
            if not parts or any(part.dtype.kind not in kinds for part in parts):
                held = " and ".join(dict.fromkeys(str(part.dtype) for part in parts)) or "no number"
                raise TypeError(
                    f"'{self.names[position]}' of {name}() holds {held}, so it has no gradient; "
                    "only floats do"
                )
        if self._kind in ("grad", "value_and_grad"):
            is_number = isinstance(result, Leaf) and not _shape(result)
            if not is_number or next(leaves(result)).dtype.kind != "f":
                stored = ", or write one to its last parameter, a memref of rank 0"
                raise TypeError(
                    f"{name}() has no gradient: it must return one float"
                    f"{stored * (not self.is_exact)}; vjp() and jacobian() take other results"
                )
        if not any(leaves(result)):
            raise TypeError(f"{name}() returns no number, so it has no derivative")
        if self._kind == "jacobian" and any(part.dtype.kind == "c" for part in leaves(result)):
            raise TypeError(f"{name}() has no real Jacobian; return the real and imaginary parts")

    def translate(self, call: CallType) -> Translation:
        own = CallType(call.arguments[: len(self._primal.names)])
        primal = DerivedTranslation.of(self._primal.translate(own))
        self._check(own, primal.result)
        starts = _starts(own.arguments)
        chosen = [leaf for p in self._chosen for leaf in range(starts[p], starts[p + 1])]
        variables = [own.arguments[position] for position in self._chosen]
        variable = variables[0] if self._is_single else CollectionType(tuple(variables))
        extras = list(leaves(*call.arguments[len(own.arguments) :]))
        order: list[int] = []
        if self._has_extra:
            model = primal.result if self._kind == "vjp" else variable
            order = self._matched(call.arguments[-1], model)
        module, entry = opened(primal)
        if self._checkpoint:
            ask_for_checkpoints(entry, self._checkpoint)
        named = [(self.names[-1], ir_of(leaf)) for leaf in extras]
        sweeps = Sweeps(self.name, entry, primal.written, chosen, named, starts[-1])
        sweeps.outer.unsigned.update(
            sweeps.extras[number] for number in order if extras[number].dtype.kind == "u"
        )
        sweeps.extras = [sweeps.extras[number] for number in order]
        copied = primal.written | primal.copied
        if call.may_overlap:
            own_arrays = {p: v for p, v in enumerate(sweeps.arguments) if p not in primal.extras}
            require_apart(sweeps.outer, own_arrays, copied, copied)
        value, gradient = map_leaves(primal.result, _dense), map_leaves(variable, _dense)
        if self._kind == "jacobian":
            results = jacobian(sweeps, is_square=self._is_hessian)
            result = map_leaves(value, lambda r: map_leaves(gradient, lambda x: _block(r, x)))
        else:
            is_forward, gives_values = self._kind in ("jvp", "slope"), self._kind not in _BARE
            results = (sweeps.forward if is_forward else sweeps.reverse)(gives_values)
            if isinstance(value, NDArrayType) and not self._has_extra:
                value = NumberType(value.dtype, is_weak=not self.is_exact)
            result = value if is_forward else gradient
            result = CollectionType((value, result)) if gives_values else result
        added = range(starts[-1], starts[-1] + len(extras))
        return DerivedTranslation(
            module,
            publish(sweeps.outer.finish(results)),
            result,
            captured=primal.captured,
            dependencies=primal.dependencies,
            copied=frozenset(p + len(added) * (p >= added.start) for p in copied),
            extras=primal.extras.union(added),
        )

    def _matched(self, given: ValueType, model: ValueType, first: int = 0) -> list[int]:
        """For each leaf of `model`, the number of the extra's, which counts from `first`."""
        if isinstance(given, Leaf) and isinstance(model, Leaf):
            return [first]
        if isinstance(given, StaticType) and isinstance(model, StaticType):
            return []
        if (
            isinstance(given, CollectionType)
            and isinstance(model, CollectionType)
            and (len(given.items), set(given.keys)) == (len(model.items), set(model.keys))
        ):
            starts = _starts(given.items, first)
            places = [given.keys.index(key) for key in model.keys] or range(len(model.items))
            return [
                number
                for place, item in zip(places, model.items, strict=True)
                for number in self._matched(given.items[place], item, starts[place])
            ]
        whose = "the result" if self._kind == "vjp" else "what wrt names"
        raise TypeError(f"the {self.names[-1]} of {self.name}() must have the parts of {whose}")


def map_leaves(type_: ValueType, change: Callable[[Leaf], ValueType]) -> ValueType:
    if isinstance(type_, CollectionType):
        return replace(type_, items=tuple(map_leaves(item, change) for item in type_.items))
    return type_ if isinstance(type_, StaticType) else change(type_)


def _starts(types: Sequence[ValueType], first: int = 0) -> list[int]:
    """The number of the first leaf of each, and the one past the last."""
    return list(accumulate((len(list(leaves(type_))) for type_ in types), initial=first))


def _shape(leaf: Leaf) -> tuple[int | None, ...]:
    return leaf.shape if isinstance(leaf, NDArrayType) else ()


def _dense(leaf: Leaf) -> Leaf:
    return replace(leaf, is_contiguous=True) if isinstance(leaf, NDArrayType) else leaf


def _block(result: Leaf, variable: Leaf) -> Leaf:
    """Of the Jacobian."""
    dtype = np.result_type(variable.dtype, *[result.dtype] * (result.dtype.kind == "f"))
    shape = (*_shape(result), *_shape(variable))
    is_weak = isinstance(variable, NumberType) and variable.is_weak
    return NDArrayType(dtype, shape) if shape else NumberType(dtype, is_weak)
