"""Writes branches and loops that pass the variables of a scope along."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager

from pyopt.analysis.index import Index
from pyopt.build.control import for_range
from pyopt.build.indices import compare, emit_mixed
from pyopt.build.scalars import Scalar
from pyopt.dialects import arith, scf, ub
from pyopt.frontend.interface import NumberType
from pyopt.frontend.language.joins import Form, Join, Same
from pyopt.frontend.language.scopes import Scope, Series, State
from pyopt.frontend.numbers.types import common_type, is_number
from pyopt.frontend.writer import Thing, UnreachableError, Writer
from pyopt.ir import I1, Block, Operation, Value
from pyopt.ir.carried import append_operands

Truth = bool | Value
_MOST_ATTEMPTS = 20  # at a loop. Each makes a form more general, and few can follow one another


def negated(w: Writer, truth: Truth) -> Truth:
    if isinstance(truth, bool):
        return not truth
    result = (~Scalar(w.b, truth)).value
    w.facts.implied[result] = w.facts.implied[truth][::-1]
    return result


class Control:
    """`where` tells this branch or loop from all others of the translation."""

    def __init__(self, w: Writer, scope: Scope, where: Hashable) -> None:
        self._w, self._scope, self._where = w, scope, where

    def _join(self) -> Join:
        w, scope = self._w, self._scope
        return Join(w, scope.variables, scope.born, self._where, self._where in w.sharing_joins)

    def _run(self, path: Callable[[], object], state: State) -> State:
        self._scope.variables = dict(state)
        try:
            path()
        except UnreachableError:
            return {}
        return self._scope.variables

    def branch(
        self, truth: Truth, then: Callable[[], object], otherwise: Callable[[], object]
    ) -> None:
        if isinstance(truth, bool):
            (then if truth else otherwise)()
            return
        w, before, join = self._w, self._scope.variables, self._join()
        op = w.b.insert(scf.IfOp(truth, with_else=True))
        ends = [w.b.at(region.entry).insert(scf.YieldOp()) for region in op.regions]
        states = []
        for end, path, known in zip(
            ends, (then, otherwise), w.facts.implied[truth][::-1], strict=True
        ):
            w.facts.assume_natural(end.block, known)
            with w.at(end.block, end):
                states.append(self._run(path, before))
        forms: dict[str, Form] = {}
        for end, state in zip(ends, states, strict=True):
            with w.at(end.block, end):
                forms = join.widen(forms, state, states[0] | states[1])
        join.plan(forms.values())
        for end, state in zip(ends, states, strict=True):
            with w.at(end.block, end):
                end.set_operands(join.pack(forms, state))
        results = [op.add_result(type_) for type_ in ends[0].operand_types]
        self._scope.variables = join.unpack(forms, results)
        if not self._scope.variables:
            raise UnreachableError
        for state, known in zip(states, w.facts.implied[truth], strict=True):
            w.facts.assume_natural(w.b.block, () if state else known)

    def choose(
        self, truth: Truth, then: Callable[[], Thing], otherwise: Callable[[], Thing]
    ) -> Thing:
        scope, name = self._scope, f"$choice{self._w.now()}"

        def arm(compute: Callable[[], Thing]) -> Callable[[], None]:
            def run() -> None:
                thing = compute()
                scope.variables[name] = thing

            return run

        self.branch(truth, arm(then), arm(otherwise))
        return scope.variables.pop(name)

    def loop(
        self,
        assigned: Collection[str],
        body: Callable[[Index], None],
        series: Series | None,
        goes_on: Callable[[], Truth] | None,
    ) -> None:
        """Counts through `series` while the loop `goes_on`. Either may be left out.

        Only the variables that are `assigned` can change. Their forms are found by trial.
        """
        w, entry, join = self._w, self._scope.variables, self._join()
        forms = join.widen({}, entry, sorted(assigned), is_entry=True)
        for name, form in forms.items():
            if isinstance(form, Same) and is_number(form.thing) and not name.startswith("$"):
                form = form.form  # which is likely, and saves an attempt
            if isinstance(form, NumberType):
                forms[name] = common_type(form, w.settled_types.get((self._where, name), form))
        outer_quirks, all_quirks = w.quirks, dict[Hashable, Exception]()
        for _ in range(_MOST_ATTEMPTS):
            join.plan(forms.values())
            start, w.quirks = w.mark(), {}
            try:
                with self._entered():
                    op, widened = self._attempt(join, forms, entry, body, series, goes_on)
            except BaseException:
                self._scope.variables = entry
                raise
            finally:
                quirks, w.quirks = w.quirks, outer_quirks
            all_quirks |= quirks
            if widened == forms:
                break
            w.erase_since(start)
            forms = widened
        else:
            raise w.error("the types of this loop's variables keep changing")
        # The first attempt had the types of the first trip, which now runs with those of the rest.
        for place, error in all_quirks.items():
            if place not in quirks:
                raise error
        w.quirks |= quirks
        numbers = {name: form for name, form in forms.items() if isinstance(form, NumberType)}
        w.settled_types |= {(self._where, name): form for name, form in numbers.items()}
        with w.back_at(start):
            inits = join.pack(forms, entry)
        op.set_operands([*op.operands[: len(op.operands) - len(inits)], *inits])
        results = op.results[isinstance(op, scf.WhileOp) :]
        self._scope.variables = entry | join.unpack(forms, results)

    @contextmanager
    def _entered(self) -> Iterator[None]:
        w = self._w
        outside = w.loop, w.loops_entered
        w.loop, w.loops_entered = object(), w.now() if outside[1] is None else outside[1]
        try:
            yield
        finally:
            w.loop, w.loops_entered = outside

    def _attempt(
        self,
        join: Join,
        forms: dict[str, Form],
        entry: State,
        body: Callable[[Index], None],
        series: Series | None,
        goes_on: Callable[[], Truth] | None,
    ) -> tuple[Operation, dict[str, Form]]:
        """The loop has stand-ins for initial values, and is whole only if no form has grown."""
        w = self._w
        inits = [w.b.value(ub.PoisonOp(type_)) for type_ in join.types(forms.values())]
        first, end = (series.first, series.end) if series else (Index(0), None)

        def state_in(block: Block) -> State:
            return entry | join.unpack(forms, block.arguments[1:])

        op: Operation
        if goes_on is None:
            assert end is not None
            (op,) = for_range(w.b, emit_mixed(w.b, first), emit_mixed(w.b, end), 1, inits).ops
            (last := op.regions[0].entry.terminator).set_operands(())
        else:
            op = loop = w.b.insert(scf.WhileOp([w.value_of(first), *inits]))
            counter = loop.before_body.arguments[0]
            with w.at(loop.before_body):
                state = state_in(loop.before_body)
                truth = self._test(goes_on, state)
                condition = (
                    w.b.folded(arith.AndIOp(truth, compare(w.b, "slt", counter, end)))
                    if end
                    else truth
                )
                if (widened := join.widen(forms, self._scope.variables, forms, True)) != forms:
                    return op, widened
                passed = join.pack(forms, self._scope.variables)
                w.b.insert(scf.ConditionOp(condition, [counter, *passed]))
            counter = loop.after_body.arguments[0]
            w.facts.limit(counter, first, end and end - 1)
            with w.at(loop.after_body):
                last = w.b.insert(scf.YieldOp([w.value_of(Index.of(counter) + 1)]))
        counter = last.block.arguments[0]
        w.facts.assume_natural(last.block, [end - first - 1] if end else [])
        with w.at(last.block, last):
            state = self._run(lambda: body(Index.of(counter)), state_in(last.block))
            if (widened := join.widen(forms, state, forms)) == forms:
                append_operands(last, join.pack(forms, state))
        return op, widened

    def _test(self, goes_on: Callable[[], Truth], state: State) -> Value:
        self._scope.variables = state
        try:
            truth = goes_on()
        except UnreachableError:
            truth, self._scope.variables = False, state
        return arith.constant(self._w.b, I1, truth) if isinstance(truth, bool) else truth
