"""The visitor for statements."""

from __future__ import annotations

import ast
import importlib
from collections.abc import Callable, Sequence

import numpy as np

from pyopt.analysis.index import Index
from pyopt.frontend.arrays.storage import MOST_IN_REGISTERS, NdArray
from pyopt.frontend.interface import LARGEST_STATIC_SIZE
from pyopt.frontend.language import protocols
from pyopt.frontend.language.control import Truth, negated
from pyopt.frontend.language.definitions import (
    Loop,
    Names,
    always_exits,
    assigned_in,
    breaks,
    free_in,
    leaves_early,
    own_nodes,
)
from pyopt.frontend.language.expressions import ExpressionVisitor
from pyopt.frontend.language.lists import (
    GrowingList,
    ListFiller,
    append,
    appended_in,
    appended_name,
    owns,
)
from pyopt.frontend.language.protocols import iterable, listed, truth_of, unpacked
from pyopt.frontend.language.scopes import (
    BROKE,
    RESULT,
    RETURNED,
    RUNNING,
    STOPPED,
    UNBOUND,
    Series,
    parts_of,
)
from pyopt.frontend.writer import StaticNeededError, Thing, UnreachableError

_NOTHING: Names = frozenset()
# The exceptions that compiled code can raise, the most general first.
_RAISED = (
    RuntimeError,
    ValueError,
    TypeError,
    IndexError,
    AssertionError,
    OverflowError,
    ZeroDivisionError,
    NotImplementedError,
    np.linalg.LinAlgError,
)


class StatementVisitor(ExpressionVisitor):
    _loop: Loop | None = None  # the innermost around the statement at hand

    def run(self) -> Thing:
        """Writes the body of the scope's function, and gives what it returns."""
        definition = self.scope.definition
        end = ast.copy_location(ast.Return(None), definition.node)
        self._block([*definition.body, end])
        return self.scope.variables[RESULT]

    def _flag(self, name: str) -> Truth:
        return truth_of(self.w, self.scope.variables[name])

    def _keep(self, live: Names) -> None:
        kept, variables = live | self.scope.definition.captured, self.scope.variables
        self.scope.variables = {n: x for n, x in variables.items() if n in kept or n[0] == "$"}

    def _block(self, statements: Sequence[ast.stmt], live: Names | None = None) -> None:
        """`live` is what is read after the statements, if they run to their end."""
        for number, statement in enumerate(statements):
            rest = statements[number + 1 :]
            self.locate(statement)
            self.read_again = self.scope.definition.live_after.get(statement, _NOTHING)
            if isinstance(statement, ast.If):
                if self._if(statement, rest, live):
                    return
            else:
                self._statement(statement)
            if self._flag(STOPPED) is not False:
                if rest:
                    self._unless(STOPPED, statement, lambda: self._block(rest, live))  # noqa: B023
                return
        if live is not None:
            self._keep(live)

    def _unless(self, flag: str, node: ast.AST, action: Callable[[], None]) -> None:
        definition, loop = self.scope.definition, self._loop

        def skip() -> None:
            self.scope.variables[flag] = True
            if flag == STOPPED:
                self._keep(
                    definition.live_at_head[loop] | definition.live_after[loop]
                    if loop
                    else _NOTHING
                )

        def go_on() -> None:
            self.scope.variables |= RUNNING
            self.scope.variables.pop(RESULT, None)
            action()

        self.control((node, flag)).branch(self._flag(flag), skip, go_on)

    def _if(self, node: ast.If, rest: Sequence[ast.stmt], live: Names | None) -> bool:
        """Where one arm leaves, the `rest` of the block joins the other. Says whether it has."""
        truth, arms = self.condition(node.test), [node.body, node.orelse]
        takes_rest = not isinstance(truth, bool) and any(map(always_exits, arms))
        if takes_rest:
            arms = [arm if always_exits(arm) else [*arm, *rest] for arm in arms]
        else:
            live = self.scope.definition.live_after[node]
        self.locate(node)
        self.control(node).branch(
            truth, lambda: self._block(arms[0], live), lambda: self._block(arms[1], live)
        )
        return takes_rest

    def _statement(self, node: ast.stmt) -> None:
        w, definition = self.w, self.scope.definition
        match node:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name() as holder), [item]) as call) if (
                appended_name(node)
            ):
                self._append(call, holder, item)
            case ast.Expr(value):
                self.evaluate(value)
            case ast.Assign(targets, value):
                self.read_again -= assigned_in(targets)
                thing = self.evaluate(value)
                for target in targets:
                    self._assign(target, thing)
            case ast.AnnAssign(target, value=given):
                if given:
                    self._assign(target, self.evaluate(given))
            case ast.AugAssign():
                self._update(node)
            case ast.For():
                self._for(node)
            case ast.While():
                self._repeat(node, None)
            case ast.Return(given):
                result = self.evaluate(given) if given else None
                self._keep(_NOTHING)
                self.scope.variables |= {RESULT: result, **dict.fromkeys(RUNNING, True)}
            case ast.Break() if self._loop:
                self._keep(definition.live_after[self._loop])
                self.scope.variables |= {STOPPED: True, BROKE: True}
            case ast.Continue() if self._loop:
                self._keep(definition.live_at_head[self._loop])
                self.scope.variables[STOPPED] = True
            case ast.Assert(test, message):
                truth, text = self.condition(test), self._message(message) or ast.unparse(test)
                self.locate(node)
                if truth is False:
                    w.fail(AssertionError, text)
                if not isinstance(truth, bool):
                    w.require(truth, AssertionError, text)
                    w.facts.assume_natural(w.b.block, w.facts.implied[truth][True])
            case ast.Raise(ast.expr() as exception):
                self._raise(exception)
            case ast.FunctionDef(name, decorator_list=decorators):
                function = self.closure(node)
                for decorator in reversed(decorators):
                    function = w.call(self.value(decorator), function)
                self.bind(name, function)
            case ast.With([ast.withitem(ast.Call(manager, _, options), None)], body) if (
                self.value(manager) is np.errstate
            ):
                if any(self.value(option.value) == "raise" for option in options):
                    raise w.error("compiled code raises no FloatingPointError; use np.isfinite()")
                self._block(body)  # compiled code never warns
            case ast.Delete(targets) if all(isinstance(target, ast.Name) for target in targets):
                self.scope.variables |= dict.fromkeys(assigned_in(targets), UNBOUND)
            case ast.Import(names):
                for alias in names:
                    name = alias.asname or alias.name.partition(".")[0]
                    module = importlib.import_module(alias.name)
                    self.bind(name, module if alias.asname else importlib.import_module(name))
            case ast.ImportFrom(str(source), names, 0):
                for alias in names:
                    module = __import__(source, fromlist=[alias.name])
                    self.bind(
                        alias.asname or alias.name, self.outside.attribute(module, alias.name)
                    )
            case ast.Pass():
                pass
            case _:
                raise self.unsupported(node)

    def _message(self, node: ast.expr | None) -> str:
        """A message is fixed when compiling, so a formatted one shows its source."""
        if isinstance(node, ast.Constant):
            return str(node.value)
        return ast.unparse(node) if node else ""

    def _raise(self, node: ast.expr) -> None:
        call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        wanted = self.value(call.func)
        kinds = (kind for kind in _RAISED if isinstance(wanted, type) and issubclass(kind, wanted))
        if (kind := next(kinds, None)) is None:
            names = ", ".join(kind.__name__ for kind in _RAISED)
            raise self.w.error(f"a compiled function can raise only {names}")
        self.w.fail(kind, self._message(call.args[0]) if call.args else wanted.__name__)

    # Assignments

    def _assign(self, target: ast.expr, thing: Thing) -> None:
        w = self.w
        match target:
            case ast.Name(name):
                self.bind(name, thing)
            case ast.Subscript(holder, key):
                self._take_over(holder)
                container, subscript = self.operands(target, holder, key)
                protocols.set_item(w, container, subscript, thing)
            case ast.Tuple(parts) | ast.List(parts):
                self.locate(target)
                for part, item in zip(parts, self._split(parts, thing), strict=True):
                    self._assign(part, item)
            case ast.Starred(inner):
                self._assign(inner, thing)
            case _:
                self.locate(target)
                raise w.error("cannot assign to an attribute; return the value, or use an array")

    def _append(self, call: ast.Call, holder: ast.Name, item: ast.expr) -> None:
        w, scope = self.w, self.scope
        if isinstance(items := scope.variables.get(holder.id), GrowingList):
            append(w, scope, holder.id, *self.operands(call, item))
        elif isinstance(items, NdArray) and owns(w, scope, holder.id):
            last = self.operands(call, item)
            self.bind(holder.id, protocols.operate(w, ast.Add, items, last))
        else:
            self._take_over(holder)
            self.evaluate(call)

    def _take_over(self, holder: ast.expr) -> None:
        """A list or dict from an outer block is changed in a copy, which the joins pass on."""
        w, variables = self.w, self.scope.variables
        if isinstance(holder, ast.Name) and isinstance(
            old := variables.get(holder.id), list | dict
        ):
            is_outer = not w.is_changeable(old) and owns(w, self.scope, holder.id)
            variables[holder.id] = w.own(old.copy()) if is_outer else old

    def _split(self, parts: Sequence[ast.expr], thing: Thing) -> Sequence[Thing]:
        w, thing = self.w, protocols.present(self.w, thing)
        star = next((n for n, part in enumerate(parts) if isinstance(part, ast.Starred)), None)
        if star is None:
            return unpacked(w, thing, len(parts))
        items = list(listed(w, thing))
        if (end := len(items) - (len(parts) - star - 1)) < star:
            w.fail(ValueError, "not enough values to unpack")
        return [*items[:star], w.own(items[star:end]), *items[end:]]

    def _update(self, node: ast.AugAssign) -> None:
        w, target, kind = self.w, node.target, type(node.op)
        if not isinstance(target, ast.Subscript):
            old, other = self.operands(node, target, node.value)
            is_own = isinstance(target, ast.Name) and owns(w, self.scope, target.id)
            if is_own and isinstance(old, NdArray) and kind is ast.Add:
                new = protocols.operate(w, kind, old, w.call(list, other))
            else:
                new = protocols.operate_in_place(w, kind, old, other)
            if isinstance(target, ast.Name) or not getattr(new, "shape", None):
                self._assign(target, new)
            return
        self._take_over(target.value)
        holder, key = self.operands(target, target.value, target.slice)
        old = protocols.present(w, protocols.get_item(w, holder, key))
        protocols.update_item(w, kind, holder, key, old, *self.operands(node, node.value))

    # Loops

    def _for(self, node: ast.For) -> None:
        w, known = self.w, len(self.w.early_reads)
        items = iterable(w, *self.operands(node, node.iter))
        read, start = w.early_reads[known:], w.now()
        self._run_over(node, items)
        generators = [part for part in ast.walk(node.iter) if isinstance(part, ast.GeneratorExp)]
        is_rebound = any(free_in(part) & assigned_in(node.body) for part in generators)
        if is_rebound or any(memory.is_mutated(start) for memory in set(read)):
            self.locate(node)
            raise w.error(
                "this loop changes what its generator reads; compute the item in the loop"
            )

    def _run_over(self, node: ast.For, items: Sequence[Thing] | Series) -> None:
        w = self.w
        count = protocols.length_of(w, items).static
        is_listed = any(isinstance(part, tuple | list) for part in parts_of(items))
        is_unrolled = count is not None and (is_listed or _pays_to_unroll(node, count))
        if isinstance(items, Series) and not is_unrolled:
            start, before = w.mark(), dict(self.scope.variables)
            try:
                self._repeat(node, items)
                return
            except StaticNeededError:
                if count is None or count > protocols.MOST_UNROLLED:
                    raise
                w.erase_since(start)
                self.scope.variables = before
        self._unroll(node, items, count or 0)

    def _iteration(self, node: Loop, item: Callable[[], Thing] | None) -> None:
        outer, self._loop = self._loop, node
        try:
            self.scope.variables |= RUNNING
            if item and isinstance(node, ast.For):
                self.locate(node)
                self._assign(node.target, item())
            self._block(node.body, self.scope.definition.live_at_head[node])
            self.scope.variables[STOPPED] = False
        finally:
            self._loop = outer

    def _unroll(self, node: ast.For, items: Sequence[Thing] | Series, count: int) -> None:
        held, stack = f"$items{self.w.now()}", self.stack
        self.scope.variables[held], lengths = items, _lengths_of_lists(items)
        for number in range(count):

            def item(number: int = number) -> Thing:
                return items.item(Index(number)) if isinstance(items, Series) else items[number]

            self.stack = stack, number
            try:
                self._unless(BROKE, node, lambda: self._iteration(node, item))
            finally:
                self.stack = stack
            if _lengths_of_lists(items) != lengths:
                raise self.w.error("a list changes its length in a loop over it; loop over a copy")
        del self.scope.variables[held]
        self._finish(node)

    def _repeat(self, node: Loop, series: Series | None) -> None:
        w, scope, definition = self.w, self.scope, self.scope.definition
        head, held = definition.live_at_head[node], f"$items{w.now()}"
        self._keep(head)
        scope.variables[held] = series
        parts = [node.target if isinstance(node, ast.For) else node.test, *node.body]
        live = head | definition.live_after[node] | definition.captured
        exits = {BROKE, RETURNED, RESULT} if leaves_early(node) else set()
        tested = assigned_in(parts[:1]) if isinstance(node, ast.While) else _NOTHING

        def goes_on() -> Truth:
            is_running = negated(w, self._flag(BROKE))
            if not isinstance(node, ast.While):
                return is_running
            test = self.control((node, "test")).choose(
                is_running, lambda: protocols.boolean(self.condition(node.test)), lambda: False
            )
            return truth_of(w, test)

        def body(counter: Index) -> None:
            lists.begin_trip(counter)
            self._iteration(node, (lambda: series.at(counter)) if series else None)

        lists = ListFiller(w, scope, node, series)
        assigned = assigned_in(parts) & live | exits | tested | lists.carried
        test = goes_on if exits or series is None else None
        lists.around(lambda: self.control(node).loop(assigned, body, series, test))
        del scope.variables[held]
        is_endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant)
        if is_endless and node.test.value and not breaks(node):  # type: ignore[union-attr]
            if RESULT not in scope.variables:
                raise UnreachableError
            scope.variables |= dict.fromkeys(RUNNING, True)
        self._finish(node)

    def _finish(self, node: Loop) -> None:
        variables = self.scope.variables
        broke, returned = self._flag(BROKE), variables[RETURNED]
        variables |= {STOPPED: returned, BROKE: returned}
        if node.orelse:
            live = self.scope.definition.live_after[node]
            self.control((node, "else")).branch(
                broke,
                lambda: self._keep(live),
                lambda: self._unless(
                    STOPPED, node.orelse[0], lambda: self._block(node.orelse, live)
                ),
            )


def _lengths_of_lists(items: Thing) -> Thing:
    """Of those that a loop runs over."""
    if isinstance(items, Series):
        return list(map(_lengths_of_lists, items.held))
    return isinstance(items, list) and len(items)


def _pays_to_unroll(node: ast.For, count: int) -> bool:
    """A few trips of an innermost loop, or of a nest of such, keep small arrays in registers."""
    if count <= MOST_IN_REGISTERS and appended_in(node):
        return True  # the list stays Python's, and may hold anything
    inner = [part for part in own_nodes(node.body) if isinstance(part, Loop)]
    return count <= 1 or (
        count <= LARGEST_STATIC_SIZE and len(inner) <= 2 and all(map(_is_short, inner))
    )


def _is_short(loop: Loop) -> bool:
    match loop:
        case ast.For(iter=ast.Call(ast.Name("range"), [ast.Constant(int(count))])):
            return count <= LARGEST_STATIC_SIZE
    return False
