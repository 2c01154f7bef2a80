"""Finds dialects, and the rules that other layers attach to their ops, on first use."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Generic, TypeVar

from pyopt.ir.attributes.dialect import DIALECT_ATTRIBUTES
from pyopt.ir.graph import OP_CLASSES, Operation

Rule = TypeVar("Rule")
Registered = TypeVar("Registered")

BUILTIN_DIALECTS = (
    "affine",
    "arith",
    "bufferization",
    "builtin",
    "cf",
    "complex",
    "enzyme",
    "func",
    "gpu",
    "index",
    "linalg",
    "llvm",
    "math",
    "memref",
    "ml_program",
    "scf",
    "tensor",
    "tm_tensor",
    "transform",
    "ub",
    "vector",
)

# Functions that each define the op of that name. Making a class costs start-up time, so a dialect
# with a long table of ops leaves them here until one is asked for.
DEFERRED_OPS: dict[str, Callable[[], object]] = {}


def import_for_dialect(module_pattern: str, dialect: str) -> None:
    """Imports a builtin dialect's module of some kind, if it has one."""
    if dialect in BUILTIN_DIALECTS:
        name = module_pattern.format(dialect)
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise


def load_dialect(dialect: str) -> None:
    import_for_dialect("pyopt.dialects.{}", dialect)


def find_op_class(name: str) -> type[Operation] | None:
    if name not in OP_CLASSES:
        load_dialect(name.partition(".")[0])
        if name in DEFERRED_OPS:
            DEFERRED_OPS.pop(name)()
    return OP_CLASSES.get(name)


def all_op_classes() -> dict[str, type[Operation]]:
    for dialect in BUILTIN_DIALECTS:
        load_dialect(dialect)
    for name in list(DEFERRED_OPS):
        find_op_class(name)
    return dict(sorted(OP_CLASSES.items()))


def is_known_dialect(dialect: str) -> bool:
    """Whether it is builtin, or a plug-in has registered something in it."""
    if dialect in BUILTIN_DIALECTS:
        return True
    names = (*OP_CLASSES, *(key[1:] for key in DIALECT_ATTRIBUTES))
    return any(name.startswith(f"{dialect}.") for name in names)


class OpTable(Generic[Rule]):
    """Rules attached to op classes from outside: folds, printers, derivatives, lowerings.

    A rule on a base class serves all its subclasses. `module_patterns` name the modules that
    register a dialect's rules, with `{}` for the dialect; each is imported when first needed.
    """

    def __init__(self, *module_patterns: str) -> None:
        self._module_patterns = module_patterns
        self._rules: dict[type, list[Rule]] = {}
        self._resolved: dict[type, tuple[Rule, ...]] = {}

    def add(self, cls: type[Operation], rule: Rule) -> None:
        self._rules.setdefault(cls, []).append(rule)
        self._resolved.clear()

    def __call__(self, *classes: type[Operation]) -> Callable[[Registered], Registered]:
        """A decorator that registers a rule for each of `classes`."""

        def register(rule: Registered) -> Registered:
            for cls in classes:
                self.add(cls, rule)  # type: ignore[arg-type]  # its op parameter is narrower
            return rule

        return register

    def for_class(self, cls: type[Operation]) -> tuple[Rule, ...]:
        """Every rule that applies, those of the most specific class first."""
        if cls not in self._resolved:
            for pattern in self._module_patterns:
                import_for_dialect(pattern, getattr(cls, "name", "").partition(".")[0])
            self._resolved[cls] = tuple(
                r for base in cls.__mro__ for r in self._rules.get(base, ())
            )
        return self._resolved[cls]

    def all(self, op: Operation) -> tuple[Rule, ...]:
        rules = self._resolved.get(type(op))
        return self.for_class(type(op)) if rules is None else rules

    def get(self, op: Operation) -> Rule | None:
        if (rules := self._resolved.get(type(op))) is None:
            rules = self.for_class(type(op))
        return rules[0] if rules else None
