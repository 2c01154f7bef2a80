"""What the text of a function says of its variables: which there are, and where they are live."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from pyopt.frontend.language.sources import FunctionNode
from pyopt.ir import CompileError, FileLoc, Location

Names = frozenset[str]
Loop = ast.For | ast.While
COMPREHENSIONS = (ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp)
_SCOPES = (ast.FunctionDef, ast.Lambda, *COMPREHENSIONS)


def own_nodes(roots: Iterable[ast.AST], skipped: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    """Without what is inside nested scopes, and inside nodes of the `skipped` classes."""
    for node in roots:
        yield node
        if not isinstance(node, (*_SCOPES, *skipped)):
            yield from own_nodes(ast.iter_child_nodes(node), skipped)


def assigned_in(roots: Iterable[ast.AST]) -> Names:
    names = set()
    for node in own_nodes(roots):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.FunctionDef(name):
                names.add(name)
            case ast.alias(name, other):
                names.add(other or name.partition(".")[0])
    return frozenset(names)


def read_in(*roots: ast.AST | None) -> Names:
    """With those that nested scopes read, though they may have variables of the same name."""
    nodes = [node for root in roots if root for node in ast.walk(root)]
    updated = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    names = (node for node in nodes if isinstance(node, ast.Name))
    return frozenset(n.id for n in names if not isinstance(n.ctx, ast.Store) or n in updated)


def free_in(node: ast.AST) -> Names:
    """What a comprehension reads, but for its own variables."""
    clauses = (part for part in ast.walk(node) if isinstance(part, ast.comprehension))
    return read_in(node) - assigned_in(clause.target for clause in clauses)


def breaks(loop: Loop) -> bool:
    inner = list(own_nodes(loop.body, (ast.For, ast.While)))
    elses = (part for node in inner if isinstance(node, Loop) for part in own_nodes(node.orelse))
    return any(isinstance(node, ast.Break) for node in (*inner, *elses))


def leaves_early(loop: Loop) -> bool:
    return breaks(loop) or any(isinstance(node, ast.Return) for node in own_nodes(loop.body))


def always_exits(statements: Sequence[ast.stmt]) -> bool:
    match statements[-1:]:
        case [ast.If(_, then, otherwise)]:
            return always_exits(then) and always_exits(otherwise)
        case [ast.Return() | ast.Break() | ast.Continue() | ast.Raise()]:
            return True
    return False


class _Targets(NamedTuple):
    """What is live where `break` and `continue` lead."""

    after: Names = frozenset()
    head: Names = frozenset()


@lru_cache(maxsize=1024)
def definition_of(node: FunctionNode, file: str) -> Definition:
    return Definition(node, file)


class Definition:
    def __init__(self, node: FunctionNode, file: str) -> None:
        self.node = node
        self.file = file
        self.name: str = getattr(node, "name", "lambda")
        self.body: list[ast.stmt] = (
            node.body
            if isinstance(node, ast.FunctionDef)
            else [ast.copy_location(ast.Return(node.body), node.body)]
        )
        for part in own_nodes(self.body):  # one that is never reached makes a generator too
            if isinstance(part, ast.Yield | ast.YieldFrom):
                place = Location(stated=FileLoc(file, part.lineno, part.col_offset + 1))
                advice = "return a list or an array"
                raise CompileError(place, f"generator functions are not supported; {advice}")
        listed = ast.iter_child_nodes(node.args)
        self.parameters = frozenset(part.arg for part in listed if isinstance(part, ast.arg))
        self.locals = assigned_in(self.body) | self.parameters
        self.free = read_in(*self.body) - self.locals
        # A nested function may read these at any time. A list is built on the spot.
        self.captured = self.locals & read_in(*self._lasting(self.body))
        self.live_after: dict[ast.stmt, Names] = {}
        self.live_at_head: dict[ast.stmt, Names] = {}
        self._reads: dict[ast.AST | None, Names] = {}
        self._live_before(self.body, frozenset(), _Targets())

    @staticmethod
    def _lasting(body: Sequence[ast.stmt]) -> Iterator[ast.AST]:
        nodes = [node for statement in body for node in ast.walk(statement)]
        at_once = [arg for node in nodes if isinstance(node, ast.Call) for arg in node.args]
        for node in nodes:
            is_kept = isinstance(node, ast.GeneratorExp) and node not in at_once
            if is_kept or isinstance(node, FunctionNode):
                yield node

    def _read(self, node: ast.AST | None) -> Names:
        if node not in self._reads:
            self._reads[node] = read_in(node)
        return self._reads[node]

    def _live_before(self, block: Sequence[ast.stmt], live: Names, targets: _Targets) -> Names:
        for statement in reversed(block):
            self.live_after[statement] = live
            match statement:
                case ast.If(test, then, otherwise):
                    arms = (self._live_before(arm, live, targets) for arm in (then, otherwise))
                    live = self._read(test).union(*arms)
                case ast.For() | ast.While():
                    live = self._live_before_loop(statement, live, targets)
                case ast.With(items, body):
                    live = self._live_before(body, live, targets).union(*map(self._read, items))
                case ast.Break():
                    live = targets.after
                case ast.Continue():
                    live = targets.head
                case ast.Return() | ast.Raise():
                    live = self._read(statement)
                case ast.Assign(written):
                    live = live - assigned_in(written) | self._read(statement)
                case ast.AnnAssign(target, value=value) if value:
                    live = live - assigned_in([target]) | self._read(statement)
                case _:
                    live |= self._read(statement)
        return live

    def _live_before_loop(self, loop: Loop, after: Names, outer: _Targets) -> Names:
        """One pass is enough: what a second trip would add is live at the head already."""
        end = self._live_before(loop.orelse, after, outer)
        if isinstance(loop, ast.For):
            always, killed, once = (
                end | self._read(loop.target),
                assigned_in([loop.target]),
                loop.iter,
            )
        else:
            is_endless = isinstance(loop.test, ast.Constant) and bool(loop.test.value)
            always, killed, once = self._read(loop.test), frozenset(), None
            always |= frozenset() if is_endless else end
        head = always | self.live_at_head.get(loop, frozenset())
        grown = head | self._live_before(loop.body, head, _Targets(after, head)) - killed
        if grown != head:
            self._live_before(loop.body, grown, _Targets(after, grown))
        self.live_at_head[loop] = grown
        return grown | self._read(once)
