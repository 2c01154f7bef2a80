"""Which elements two accesses have in common, and when: exact for affine code, by isl.

Whatever is not affine is left unconstrained, so an answer of "never" can be trusted.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyopt.analysis.sizes import index_of, sizes_of
from pyopt.analysis.symbolic import Index, Nonlinear, Term
from pyopt.autodiff.analysis.induction_variables import (
    CountedLoop,
    ParallelLoop,
    apply_map,
    axes_of,
    path_to,
    values_in,
)
from pyopt.dialects import affine, memref, scf
from pyopt.dialects.slices import with_dims
from pyopt.ir import (
    INDEX,
    Block,
    EffectKind,
    IndexedAccess,
    MemRefType,
    Operation,
    Value,
    VectorType,
)


class MemoryEffect(NamedTuple):
    """An effect of an op; `memref` is None if it may be on any memory."""

    op: Operation
    kind: EffectKind
    memref: Value | None
    order: int  # in the text


class Footprint:
    """The executions of an access within one execution of `scope`, and the element of each."""

    def __init__(self, access: MemoryEffect, scope: Block, names: Names, prefix: str) -> None:
        self._scope, self._names, self._prefix = scope, names, prefix
        self._variables: dict[Term, str] = {}
        self.access = access
        self.counters: dict[Operation, list[str]] = {}
        self.constraints: list[str] = []
        self.is_exact = True
        path = path_to(access.op.block, scope)
        for owner, inner in zip(path, (*path[1:], access.op), strict=False):
            self._enter(owner, inner.block)
        self.base, indices = self._position(access)
        self.subscripts = [self._spell(entry) for entry in indices]

    @property
    def variables(self) -> list[str]:
        return list(self._variables.values())

    def _variable(self, term: Term) -> str:
        return self._variables.setdefault(term, f"{self._prefix}{len(self._variables)}")

    def _enter(self, owner: Operation, block: Block) -> None:
        if isinstance(owner, CountedLoop) and all(c.type is INDEX for c in owner.induction_vars):
            self.counters[owner] = [self._variable(c) for c in owner.induction_vars]
            for axis in axes_of(owner):
                offset = Index.of(axis.counter) - axis.first
                self._require(offset, ">=")
                self._require(axis.end - Index.of(axis.counter), ">")
                self._require(offset % axis.step, "=")
        elif isinstance(owner, affine.IfOp) and block is owner.then_block:
            sides = apply_map(owner.condition, owner.operands)
            for side, is_equality in zip(sides, owner.condition.is_equality, strict=True):
                self._require(side, "=" if is_equality else ">=")
        else:
            self.is_exact = False
            if not isinstance(owner, affine.IfOp | scf.IfOp | scf.IndexSwitchOp):
                self.counters[owner] = [self._variable(Value(INDEX))]

    def _position(self, access: MemoryEffect) -> tuple[Value | None, list[Index]]:
        op, base = access.op, access.memref
        if base is None or not isinstance(base.type, MemRefType):
            return None, []
        moved = [v.type for v in (*op.operands, *op.results) if isinstance(v.type, VectorType)]
        if isinstance(op, IndexedAccess) and not isinstance(base.type.element, VectorType):
            indices = apply_map(*op.access)
            for dim, size in enumerate(reversed(moved[-1].shape) if moved else (), 1):
                if dim <= len(indices):
                    indices[-dim] += self._below(None if moved[-1].scalable_dims else Index(size))
        else:
            indices = [self._below(size) for size in sizes_of(base)]
        while isinstance(view := base.defining_op, memref.SubViewOp | memref.CastOp):
            if not isinstance(view.source.type, MemRefType):
                break
            if isinstance(view, memref.SubViewOp):
                full = with_dims(indices, view.dropped_dims, Index(0))
                rows = zip(view.mixed_offsets, full, view.mixed_strides, strict=True)
                indices = [index_of(offset) + at * index_of(step) for offset, at, step in rows]
            base = view.source
        return base, indices

    def _below(self, size: Index | None) -> Index:
        """Any one index under `size`. An op need not touch them all."""
        self.is_exact = False
        variable = Index.of(term := Value(INDEX))
        self._variable(term)
        self._require(variable, ">=")
        if size is not None:
            self._require(size - variable, ">")
        return variable

    def _require(self, index: Index, relation: str) -> None:
        if (text := self._spell(index)) is not None:
            self.constraints.append(f"{text} {relation} 0")

    def _spell(self, index: Index) -> str | None:
        parts = [str(index.constant)]
        for term, factor in index.terms.items():
            if (text := self._spell_term(term)) is None:
                self.is_exact = False
                return None
            parts.append(f"{factor}*({text})")
        return " + ".join(parts)

    def _spell_term(self, term: Term) -> str | None:
        if term in self._variables:
            return self._variables[term]
        match term:
            case Nonlinear("min" | "max" as operator, operands):
                if len(texts := _known(map(self._spell, operands))) == len(operands):
                    return f"{operator}({', '.join(texts)})"
                return None
            case Nonlinear("floordiv", (dividend, divisor)) if (divisor.static or 0) > 0:
                text = self._spell(dividend)
                return text and f"floor(({text})/{divisor.static})"
        is_fixed = not any(v in self._variables or self.varies(v) for v in values_in(term))
        return self._names.parameter(term) if is_fixed else None

    def varies(self, value: Value) -> bool:
        return bool(path_to(value.block, self._scope))


def _known(texts: Iterable[str | None]) -> list[str]:
    return [text for text in texts if text is not None]


class Names:
    """The parameters of one question."""

    def __init__(self) -> None:
        self._parameters: dict[Term, str] = {}

    def parameter(self, term: Term) -> str:
        return self._parameters.setdefault(term, f"p{len(self._parameters)}")

    def is_empty(self, variables: Sequence[str], formula: str) -> bool:
        import islpy

        parameters = ", ".join(self._parameters.values())
        return bool(
            islpy.Set(f"[{parameters}] -> {{ [{', '.join(variables)}] : {formula} }}").is_empty()
        )


def _all(formulas: Iterable[str]) -> str:
    return " and ".join(f"({formula})" for formula in formulas) or "true"


def _any(formulas: Iterable[str]) -> str:
    return " or ".join(f"({formula})" for formula in formulas) or "false"


def _same_iteration(a: Footprint, b: Footprint, loop: Operation) -> str:
    return _all(f"{x} = {y}" for x, y in zip(a.counters[loop], b.counters[loop], strict=True))


def _precedes(a: Footprint, b: Footprint, surely: bool) -> str:
    """That an execution of `a` comes before one of `b`; parallel iterations may, but need not."""
    cases, outer = [], list[str]()
    for loop in (loop for loop in a.counters if loop in b.counters):
        same = _same_iteration(a, b, loop)
        if not isinstance(loop, ParallelLoop):
            cases.append(_all([*outer, f"{a.counters[loop][0]} < {b.counters[loop][0]}"]))
        elif not surely:
            cases.append(_all([*outer, f"not ({same})"]))
        outer.append(same)
    return _any([*cases, _all(outer)] if a.access.order < b.access.order else cases)


def _same_element(a: Footprint, b: Footprint) -> list[str] | None:
    """None if the indices say nothing, since they may be into different views."""
    if a.base is None or a.base is not b.base:
        return None
    equal = [f"{x} = {y}" for x, y in zip(a.subscripts, b.subscripts, strict=True) if x and y]
    if not a.varies(a.base):
        return equal
    if not a.base.defined_by(memref.AllocLikeOp):
        return None
    around = (loop for loop in a.counters if loop.defines_inside(a.base))
    return [*equal, *(_same_iteration(a, b, loop) for loop in around)]


def _pair(
    first: MemoryEffect, second: MemoryEffect, scope: Block
) -> tuple[Footprint, Footprint, Names]:
    names = Names()
    return Footprint(first, scope, names, "x"), Footprint(second, scope, names, "y"), names


def _may_meet(a: Footprint, b: Footprint, names: Names, when: str) -> bool:
    if when == "false":
        return False
    if (same := _same_element(a, b)) is None:
        return True
    formula = _all([*a.constraints, *b.constraints, *same, when])
    return not names.is_empty([*a.variables, *b.variables], formula)


def may_follow(first: MemoryEffect, second: MemoryEffect, scope: Block) -> bool:
    """Whether `second` may touch an element after `first` has, in one execution of `scope`."""
    a, b, names = _pair(first, second, scope)
    return _may_meet(a, b, names, _precedes(a, b, surely=False))


def may_meet_across(first: MemoryEffect, second: MemoryEffect, loop: Operation) -> bool:
    """Whether they may touch one element in different iterations of `loop`."""
    a, b, names = _pair(first, second, loop.block)
    return _may_meet(a, b, names, f"not ({_same_iteration(a, b, loop)})")


def may_meet_apart(
    first: MemoryEffect, second: MemoryEffect, loop: ParallelLoop, distance: int
) -> bool:
    """Whether they may touch one element `distance` or more trips apart on the first axis."""
    a, b, names = _pair(first, second, loop.block)
    if (step := axes_of(loop)[0].step.static) is None:
        return True
    x, y, gap = a.counters[loop][0], b.counters[loop][0], distance * step
    return _may_meet(a, b, names, f"{x} - {y} >= {gap} or {y} - {x} >= {gap}")


def is_affine(access: MemoryEffect, scope: Block) -> bool:
    """Whether each of its indices is affine in the counters of the loops in `scope`."""
    return None not in Footprint(access, scope, Names(), "x").subscripts


def is_covered(read: MemoryEffect, writes: Iterable[MemoryEffect], scope: Block) -> bool:
    """Whether `read` sees only what `writes` have stored in the same execution of `scope`."""
    names = Names()
    reader, sources = Footprint(read, scope, names, "x"), []
    if None in reader.subscripts:
        return False
    for write in writes:
        writer = Footprint(write, scope, names, "y")
        if writer.is_exact and (same := _same_element(writer, reader)) is not None:
            formula = _all([*writer.constraints, *same, _precedes(writer, reader, surely=True)])
            bound = ", ".join(writer.variables)
            sources.append(f"exists ({bound} : {formula})" if bound else formula)
    return names.is_empty(reader.variables, _all([*reader.constraints, f"not ({_any(sources)})"]))
