"""Arrays, and the graph of operations under a statement. Equal expressions are one object."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from pyopt.analysis.index import ZERO, Index, Variable
from pyopt.analysis.index.operations import arith_class
from pyopt.dialects import arith, cf, index
from pyopt.ir import (
    I1,
    I64,
    INDEX,
    Attribute,
    IntegerAttr,
    MemRefType,
    Operation,
    Type,
    TypedAttr,
    Value,
    bit_width,
    is_speculatable,
)
from pyopt.target.costs import Work, element_bytes, work_of

_MOST_CHARACTERS = 1000  # in the text of an expression, which a shared operand doubles
_MOST_TERMS = 32  # of a subscript
# Of the operands, in a sum.
_SIGNS = {arith.AddIOp: (1, 1), arith.SubIOp: (1, -1), arith.IndexCastOp: (1,)}


@dataclass(frozen=True, eq=False)
class Array:
    """Storage that overlaps no other array. One without a `source` is the nest's own."""

    name: str
    element: Type
    shape: tuple[Index, ...] = ()
    source: Value | None = None
    lanes: int = 1  # above 1, the array is a scalar that holds a vector
    is_packed: bool = False  # whether it only holds part of another, in a better order

    @property
    def is_register(self) -> bool:
        return self.source is None and not self.shape

    @cached_property
    def element_bytes(self) -> int:
        return element_bytes(self.element)

    @cached_property
    def has_dense_rows(self) -> bool:
        """Whether neighbours in the last dimension lie in memory as those in a vector do."""
        if not self.shape or bit_width(self.element) not in (8, 16, 32, 64):
            return False
        layout = self.source.type_as(MemRefType).strided_layout if self.source else None
        return self.source is None or (layout is not None and layout.strides[-1] == 1)

    def __getitem__(self, subscripts: Iterable[Index | Expr]) -> Access:
        return Access(self, tuple(Position(s) if isinstance(s, Index) else s for s in subscripts))

    def __repr__(self) -> str:
        return self.name


class Operator(NamedTuple):
    """An elementwise op without its operands."""

    op: type[Operation]
    type: Type
    attributes: tuple[tuple[str, Attribute], ...] = ()
    may_trap: bool = False

    @staticmethod
    def of(op: Operation) -> Operator:
        """An op of the index dialect, which takes no vectors, becomes that of arith."""
        if isinstance(op, index.CmpOp):
            return Operator.comparing(op.predicate)
        attributes = tuple(sorted(op.attributes.items()))
        return Operator(arith_class(op), op.result.type, attributes, not is_speculatable(op))

    @staticmethod
    def comparing(predicate: str) -> Operator:
        """For integers."""
        number = IntegerAttr(I64, arith.INTEGER_PREDICATES.index(predicate))
        return Operator(arith.CmpIOp, I1, (("predicate", number),))

    @property
    def tests_subscript(self) -> bool:
        """Whether it divides a subscript by one if that is in bounds, and else by zero."""
        return cf.OUT_OF_BOUNDS in dict(self.attributes)

    @property
    def fastmath(self) -> frozenset[str]:
        flags = dict(self.attributes).get("fastmath")
        return flags.flags if isinstance(flags, arith.FastMathAttr) else frozenset()

    @property
    def identity(self) -> TypedAttr:
        """For an operator that has one."""
        number = arith.identity_of(self.op, self.type)
        assert number is not None
        return number

    @property
    def work(self) -> Work:
        return work_of(self.op, self.type, self.fastmath)

    def __call__(self, *operands: Expr) -> Apply:
        """The expression, with negations moved out of products and into sums, which is exact."""
        for place, operand in reversed(list(enumerate(operands))):
            if isinstance(operand, Apply) and operand.operator.op is arith.NegFOp:
                positive = (*operands[:place], *operand.operands, *operands[place + 1 :])
                if self.op is arith.MulFOp and operand.operator.fastmath <= self.fastmath:
                    return Apply(operand.operator, (self(*positive),))
                if self.op is arith.AddFOp and place == 1:
                    return Apply(self._replace(op=arith.SubFOp), positive)
        return Apply(self, operands)

    def join(self, terms: Iterable[Expr]) -> Expr:
        """The terms combined from left to right."""
        total, *rest = terms
        for term in rest:
            total = self(total, term)
        return total


_INSTANCES: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


class _Interning(type):
    def __call__(cls, *fields: Hashable) -> Any:
        key = (cls, *fields)
        if (instance := _INSTANCES.get(key)) is None:
            instance = _INSTANCES[key] = super().__call__(*fields)
        return instance


class Expr(metaclass=_Interning):
    """A scalar. It stands for a vector where it depends on a lane variable."""

    def __init__(self, type_: Type, operands: tuple[Expr, ...] = ()) -> None:
        self.type = type_
        self.operands = operands
        self.variables: frozenset[Variable] = frozenset()
        self.reads: tuple[Access, ...] = ()
        self.lanes = self.depth = 1
        self.is_settled = True  # whether its variables alone decide it, in all runs of a statement
        for operand in operands:
            self.variables |= operand.variables
            if operand.reads:
                self.reads = tuple(dict.fromkeys(self.reads + operand.reads))
            self.lanes = max(self.lanes, operand.lanes)
            self.depth = max(self.depth, 1 + operand.depth)
            self.is_settled &= operand.is_settled

    def with_operands(self, operands: tuple[Expr, ...]) -> Expr:
        return self


class Constant(Expr):
    def __init__(self, value: TypedAttr) -> None:
        super().__init__(value.type)
        self.value = value

    def __repr__(self) -> str:
        return str(self.value).partition(" : ")[0]


class Invariant(Expr):
    """A value that is computed before the nest."""

    def __init__(self, value: Value) -> None:
        super().__init__(value.type)
        self.value = value

    def __repr__(self) -> str:
        return f"%{self.value.name or '_'}"


class Position(Expr):
    """An affine function of indices and symbols."""

    def __init__(self, affine: Index) -> None:
        super().__init__(INDEX)
        self.affine = affine
        self.variables = affine.variables
        self.lanes = max((variable.lanes for variable in affine.variables), default=1)

    def __repr__(self) -> str:
        return repr(self.affine)


class Settled(Expr):
    """The first operand, which reads memory and yet changes only with the variables of all."""

    def __init__(self, operands: tuple[Expr, ...]) -> None:
        super().__init__(operands[0].type, operands)
        self.is_settled = operands[0].lanes == 1

    def with_operands(self, operands: tuple[Expr, ...]) -> Settled:
        return Settled(operands)

    def __repr__(self) -> str:
        return repr(self.operands[0])


class Displacement(NamedTuple):
    """A subscript as `affine` plus a base, such as the start of a row in a packed triangle."""

    affine: Index
    base: tuple[tuple[int, Expr], ...] = ()  # settled terms, with their signs

    @property
    def base_variables(self) -> frozenset[Variable]:
        return frozenset().union(*(term.variables for _, term in self.base))

    def slope(self, variable: Variable) -> int | None:
        if self.base and variable in self.base_variables:
            return None
        return self.affine.coefficient(variable)


def _displacement(subscript: Expr) -> Displacement | None:
    affine, base, terms = ZERO, [], [(1, subscript)]
    for sign, term in terms:  # grows as it goes
        operator = term.operator if isinstance(term, Apply) else None
        is_wide = all(bit_width(e.type) == 64 for e in (term, *term.operands) if operator)
        if isinstance(term, Position):
            affine += term.affine * sign
        elif operator and is_wide and operator.op in _SIGNS and len(terms) < _MOST_TERMS:
            signs = (sign * each for each in _SIGNS[operator.op])
            terms += zip(signs, term.operands, strict=True)
        elif operator and operator.tests_subscript:
            terms.append((sign, term.operands[0]))
        elif term.is_settled:
            base.append((sign, term))
        else:
            return None
    return Displacement(affine, tuple(base))


class Access(Expr):
    """An element of an array. The operands are its subscripts."""

    def __init__(self, array: Array, subscripts: tuple[Expr, ...]) -> None:
        super().__init__(array.element, subscripts)
        self.array = array
        self.address_reads = self.reads
        self.reads = (*self.reads, self)
        self.lanes = max(self.lanes, array.lanes)
        self.is_settled = False
        # None stands for a subscript that is not affine.
        self.indices = tuple(s.affine if isinstance(s, Position) else None for s in subscripts)
        self._strides: dict[Variable, int | None] = {}

    def with_operands(self, operands: tuple[Expr, ...]) -> Access:
        return Access(self.array, operands)

    @cached_property
    def displacements(self) -> tuple[Displacement | None, ...]:
        return tuple(map(_displacement, self.operands))

    def slopes(self, variable: Variable) -> list[int | None]:
        """By how much each subscript grows with `variable`, where that is fixed."""
        return [part.slope(variable) if part else None for part in self.displacements]

    def stride(self, variable: Variable) -> int | None:
        """How many elements apart successive values of `variable` are, if that is fixed."""
        if variable not in self.variables:
            return None if None in self.displacements else 0
        if variable not in self._strides:
            *rows, column = self.slopes(variable)
            is_fixed = self.array.has_dense_rows and all(row == 0 for row in rows)
            self._strides[variable] = column if is_fixed else None
        return self._strides[variable]

    def offset_from(self, other: Access) -> tuple[int, ...] | None:
        """The difference of the subscripts, if both are in one array and it is constant."""
        if self.array is not other.array:
            return None
        offsets = []
        for mine, theirs in zip(self.indices, other.indices, strict=True):
            if mine is None or theirs is None or mine.terms != theirs.terms:
                return None
            offsets.append(mine.constant - theirs.constant)
        return tuple(offsets)

    def __repr__(self) -> str:
        return f"{self.array}{list(self.operands) if self.operands else ''}"


class Apply(Expr):
    def __init__(self, operator: Operator, operands: tuple[Expr, ...]) -> None:
        super().__init__(operator.type, operands)
        self.operator = operator

    def with_operands(self, operands: tuple[Expr, ...]) -> Apply:
        return Apply(self.operator, operands)

    @cached_property
    def _text(self) -> str:
        operands = ", ".join(map(repr, self.operands))
        shown = operands if len(operands) <= _MOST_CHARACTERS else "..."
        return f"{self.operator.op.name.partition('.')[2]}({shown})"

    def __repr__(self) -> str:
        return self._text


class ReduceLanes(Expr):
    """The active lanes of a vector, joined by `operator` in any order."""

    def __init__(self, operator: Operator, operand: Expr, lanes: int) -> None:
        super().__init__(operator.type, (operand,))
        self.operator = operator
        self.width = lanes
        self.lanes = 1

    def with_operands(self, operands: tuple[Expr, ...]) -> ReduceLanes:
        return ReduceLanes(self.operator, operands[0], self.width)

    def __repr__(self) -> str:
        return f"reduce({self.operands[0]})"


class Shuffle(Expr):
    """The lanes `picks` of two vectors, which are numbered through."""

    def __init__(self, first: Expr, second: Expr, picks: tuple[int, ...]) -> None:
        super().__init__(first.type, (first, second))
        self.picks = picks
        self.lanes = len(picks)

    def with_operands(self, operands: tuple[Expr, ...]) -> Shuffle:
        return Shuffle(operands[0], operands[1], self.picks)

    def __repr__(self) -> str:
        return f"shuffle({self.operands[0]}, {self.operands[1]}, {list(self.picks)})"


def subexpressions(roots: Iterable[Expr]) -> list[Expr]:
    """Each expression under `roots` once, operands first."""
    found: dict[Expr, None] = {}

    def visit(expr: Expr) -> None:
        if expr not in found:
            for operand in expr.operands:
                visit(operand)
            found[expr] = None

    for root in roots:
        visit(root)
    return list(found)


class Rewrite:
    """A substitution of variables, of whole expressions and of arrays, all at once.

    An array maps to its replacement, with the subscripts to put before and after its own.
    """

    def __init__(
        self,
        variables: Mapping[Variable, Index] | None = None,
        expressions: Mapping[Any, Expr] | None = None,
        arrays: Mapping[Array, tuple[Array, Sequence[Index], Sequence[Index]]] | None = None,
    ) -> None:
        self.variables = variables or {}
        self.arrays = arrays or {}
        self._done: dict[Expr, Expr] = dict(expressions or {})

    def __call__(self, expr: Expr) -> Expr:
        if (done := self._done.get(expr)) is None:
            done = self._done[expr] = self._rewrite(expr)
        return done

    def access(self, access: Access) -> Access:
        rewritten = self(access)
        assert isinstance(rewritten, Access)
        return rewritten

    def affines(self, affines: Iterable[Index]) -> tuple[Index, ...]:
        return tuple(affine.substitute(self.variables) for affine in affines)

    def _rewrite(self, expr: Expr) -> Expr:
        if isinstance(expr, Position):
            return Position(expr.affine.substitute(self.variables))
        operands = tuple(map(self, expr.operands))
        if isinstance(expr, Access) and expr.array in self.arrays:
            array, before, after = self.arrays[expr.array]
            return array[(*before, *operands, *after)]
        return expr if operands == expr.operands else expr.with_operands(operands)
