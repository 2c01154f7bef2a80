"""The visitor for expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Sequence
from inspect import Parameter, Signature

from pyopt.frontend.arrays.storage import NdArray
from pyopt.frontend.interface import ABSENT
from pyopt.frontend.language import protocols
from pyopt.frontend.language.comprehensions import Comprehension, generator_of
from pyopt.frontend.language.control import Control, Truth, negated
from pyopt.frontend.language.definitions import Names, definition_of, own_nodes
from pyopt.frontend.language.lists import GrowingList
from pyopt.frontend.language.protocols import boolean, listed, operate, present, truth_of
from pyopt.frontend.language.scopes import UNBOUND, Closure, Conflict, Maybe, Scope, is_iterator
from pyopt.frontend.language.sources import FunctionNode
from pyopt.frontend.language.surroundings import OutsideReader, is_library_code
from pyopt.frontend.library.attributes import attribute_of
from pyopt.frontend.numbers.types import BOOL, DynamicNumber, is_number
from pyopt.frontend.writer import Dynamic, Thing, Writer
from pyopt.ir import CompileError, FileLoc, Location, did_you_mean

_ADVICE: dict[type[ast.AST], str] = {
    ast.Set: "sets are not supported; use a tuple",
    ast.SetComp: "sets are not supported; use a list",
    ast.DictComp: "write the dict's items out, or use a list",
    ast.JoinedStr: "a compiled function makes no strings; return the numbers",
    ast.Global: "a compiled function cannot rebind a global; return the value, or use an array",
    ast.Nonlocal: "'nonlocal' is not supported; return the value, or write to an array",
    ast.Try: "'try' is not supported; test for the condition with 'if'",
    ast.Match: "'match' is not supported; use 'if' and 'elif'",
    ast.ClassDef: "define the class outside the compiled function",
}
# Such an expression can be computed where it is not needed, which spares a branch.
_HARMLESS = (ast.Name, ast.Constant, ast.Compare, ast.BoolOp, ast.UnaryOp, ast.BinOp)
_HARMLESS_PARTS = (ast.Load, ast.boolop, ast.unaryop, ast.Add, ast.Sub, ast.Mult, ast.cmpop)


class ExpressionVisitor:
    """`stack` tells this call of the function from the others."""

    def __init__(self, w: Writer, outside: OutsideReader, scope: Scope, stack: Hashable) -> None:
        self.w, self.outside, self.scope = w, outside, scope
        self.stack: Hashable = stack
        self.read_again: Names = frozenset()  # after the statement at hand
        self._iterators: dict[int, tuple[ast.Name, Thing]] = {}  # where each was first used
        self._is_library = is_library_code(scope.function)

    def locate(self, node: ast.expr | ast.stmt) -> None:
        """What the library does is laid at the line that called it."""
        if not self._is_library:
            place = FileLoc(self.scope.definition.file, node.lineno, node.col_offset + 1)
            self.w.b.loc = Location(stated=place)

    def control(self, node: Hashable) -> Control:
        return Control(self.w, self.scope, (self.stack, node))

    def unsupported(self, node: ast.AST) -> CompileError:
        what = f"this kind of {'statement' if isinstance(node, ast.stmt) else 'expression'}"
        return self.w.error(_ADVICE.get(type(node), f"{what} is not supported"))

    def value(self, node: ast.expr) -> Thing:
        return present(self.w, self.evaluate(node))

    def evaluate(self, node: ast.expr) -> Thing:
        """It may give a `Maybe`."""
        w = self.w
        self.locate(node)
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                if is_iterator(thing := self._variable(name)):
                    self._expect_one_use(node, thing)
                return thing
            case ast.NamedExpr(ast.Name(name), value):
                return self.bind(name, self.evaluate(value))
            case ast.Tuple(items):
                return tuple(self._items(items))
            case ast.List(items):
                return w.own(self._items(items))
            case ast.Dict(keys, values):
                return w.own(self._entries(keys, values))
            case ast.Slice(lower, upper, step):
                return slice(*(part and self.value(part) for part in (lower, upper, step)))
            case ast.BoolOp(op, values):
                return self._short_circuit(node, isinstance(op, ast.And), values, self.evaluate)
            case ast.UnaryOp(ast.Not()):
                return boolean(self.condition(node))
            case ast.UnaryOp(op, operand):
                return operate(w, type(op), *self.operands(node, operand))
            case ast.BinOp(left, op, right):
                return operate(w, type(op), *self.operands(node, left, right))
            case ast.Compare(left, ops, rights):
                return self._compare(node, self.evaluate(left), ops, rights)
            case ast.IfExp(test, then, otherwise):
                arms = (lambda: self.evaluate(then), lambda: self.evaluate(otherwise))
                return self._choose(node, self.condition(test), *arms)
            case ast.Subscript(holder, key):
                return protocols.get_item(w, *self.operands(node, holder, key))
            case ast.Attribute(holder, name):
                return attribute_of(w, self.outside, self.operands(node, holder)[0], name)
            case ast.Call():
                return self._call(node)
            case ast.Lambda():
                return self.closure(node)
            case ast.ListComp() | ast.GeneratorExp():
                return self._comprehension(node)
        raise self.unsupported(node)

    def operands(self, user: ast.expr | ast.stmt, *nodes: ast.expr) -> list[Thing]:
        things = list(map(self.value, nodes))
        self.locate(user)
        return things

    def condition(self, node: ast.expr) -> Truth:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return negated(self.w, self.condition(operand))
            case ast.BoolOp(op, values):
                is_and = isinstance(op, ast.And)
                thing = self._short_circuit(
                    node, is_and, values, lambda n: boolean(self.condition(n))
                )
            case _:
                thing = self.evaluate(node)
        self.locate(node)
        return truth_of(self.w, thing)

    # Variables

    def _variable(self, name: str) -> Thing:
        w = self.w
        if (owner := self.scope.owner_of(name)) is None:
            if (thing := self.outside.name(self.scope.function, name)) is ABSENT:
                known = [*self.scope.definition.locals, *self.scope.function.__globals__]
                raise w.error(f"the name '{name}' is not defined{did_you_mean(name, known)}")
            return thing
        thing, unbound = owner.variables.get(name, UNBOUND), f"'{name}' has no value here"
        if thing is UNBOUND:
            w.fail(UnboundLocalError, unbound)
        if isinstance(thing, Conflict):
            raise w.error(f"'{name}' {thing.reason}; give it one type, or use two names")
        if isinstance(thing, Maybe) and thing.otherwise is UNBOUND:
            w.require(thing.is_present, UnboundLocalError, unbound)
            thing = thing.thing
        if isinstance(thing, GrowingList):
            return thing.as_list(w)
        if isinstance(thing, NdArray) and name in self.read_again:
            thing.data.store_if_costly(w)
        return thing

    def _expect_one_use(self, node: ast.Name, iterator: Thing) -> None:
        first = self._iterators.setdefault(id(iterator), (node, iterator))[0]
        is_used_again = node.id in self.read_again or node.id not in self.scope.definition.locals
        if (first is not node or is_used_again) and not self._is_library:
            raise self.w.error(f"'{node.id}' is an iterator, which can be used once; list() it")

    def bind(self, name: str, thing: Thing) -> Thing:
        if name.isascii() and name[0].isalpha():
            if isinstance(thing, DynamicNumber):
                thing.value.name = thing.value.name or name
            elif isinstance(thing, NdArray) and thing.is_whole and not thing.data.name:
                thing.data.name = name
                if thing.data.buffer is not None:
                    thing.data.buffer.name = thing.data.buffer.name or name
        self.scope.variables[name] = thing
        return thing

    # Choices

    def _choose(
        self,
        node: ast.expr,
        truth: Truth,
        then: Callable[[], Thing],
        otherwise: Callable[[], Thing],
    ) -> Thing:
        thing = self.control(node).choose(truth, then, otherwise)
        self.locate(node)
        return present(self.w, thing) if isinstance(thing, Conflict) else thing

    def _short_circuit(
        self,
        node: ast.expr,
        is_and: bool,
        operands: Sequence[ast.expr],
        evaluate: Callable[[ast.expr], Thing],
    ) -> Thing:
        first = evaluate(operands[0])
        if len(operands) == 1:
            return first
        is_harmless = all(map(self._is_harmless, operands[1:]))
        return self._combine(
            node,
            is_and,
            first,
            lambda: self._short_circuit(node, is_and, operands[1:], evaluate),
            is_harmless,
        )

    def _is_harmless(self, node: ast.expr) -> bool:
        parts = list(ast.walk(node))
        things = (self.scope.variables.get(n.id) for n in parts if isinstance(n, ast.Name))
        is_simple = all(isinstance(part, (*_HARMLESS, *_HARMLESS_PARTS)) for part in parts)
        return is_simple and all(map(is_number, things))

    def _combine(
        self,
        node: ast.expr,
        is_and: bool,
        first: Thing,
        rest: Callable[[], Thing],
        is_harmless: bool,
    ) -> Thing:
        """`first and rest()`, or `first or rest()`."""
        w = self.w
        if isinstance(truth := truth_of(w, first), bool):
            return rest() if truth == is_and else first
        is_boolean = _is_boolean(first)
        seconds = [rest()] if is_harmless else []

        def second() -> Thing:
            seconds[:] = seconds if is_harmless else [rest()]
            return seconds[0]

        if is_boolean and seconds and _is_boolean(seconds[0]):
            result = operate(w, ast.BitAnd if is_and else ast.BitOr, first, seconds[0])
        else:
            decided = (not is_and) if is_boolean else first
            if isinstance(first, Maybe) and not is_and:
                decided = first.thing
            arms = (second, lambda: decided) if is_and else (lambda: decided, second)
            result = self._choose(node, truth, *arms)
        if isinstance(result, DynamicNumber) and is_boolean and result.value is not truth:
            # Only what was known outside the branch can be used after it.
            others = [x.value for x in seconds if isinstance(x, DynamicNumber) and is_harmless]
            if result.value not in others:
                known = [fact for v in (truth, *others) for fact in w.facts.implied[v][is_and]]
                w.facts.implied[result.value] = ([], known) if is_and else (known, [])
        return result

    def _compare(
        self, node: ast.Compare, left: Thing, ops: Sequence[ast.cmpop], rights: Sequence[ast.expr]
    ) -> Thing:
        right = self.evaluate(rights[0])
        self.locate(node)
        result = self._comparison(ops[0], left, right)
        if len(ops) == 1:
            return result
        is_harmless = is_number(right) and all(map(self._is_harmless, rights[1:]))
        return self._combine(
            node, True, result, lambda: self._compare(node, right, ops[1:], rights[1:]), is_harmless
        )

    def _comparison(self, op: ast.cmpop, left: Thing, right: Thing) -> Thing:
        w = self.w
        if isinstance(op, ast.Is | ast.IsNot):
            is_same = self._is_same(left, right)
            return boolean(is_same if isinstance(op, ast.Is) else negated(w, is_same))
        if not isinstance(op, ast.In | ast.NotIn):
            return operate(w, type(op), present(w, left), present(w, right))
        found: Thing = False
        if isinstance(right := present(w, right), NdArray):
            found = w.call(
                bool, w.call(attribute_of(w, self.outside, operate(w, ast.Eq, right, left), "any"))
            )
        elif isinstance(right, str):
            found = left in right
        else:
            for item in listed(w, right):
                is_equal = truth_of(w, operate(w, ast.Eq, present(w, left), item))
                found = operate(w, ast.BitOr, found, boolean(is_equal))
        return found if isinstance(op, ast.In) else boolean(negated(w, truth_of(w, found)))

    def _is_same(self, left: Thing, right: Thing) -> Truth:
        other = left if right is None else right
        if left is None or right is None:
            return negated(self.w, other.is_present) if isinstance(other, Maybe) else other is None
        if left is not right and (isinstance(left, Dynamic) or isinstance(right, Dynamic)):
            raise self.w.error("'is' can compare a value only with None; use '=='")
        return left is right

    # Containers and calls

    def _items(self, nodes: Sequence[ast.expr]) -> list[Thing]:
        items: list[Thing] = []
        for node in nodes:
            is_starred = isinstance(node, ast.Starred)
            items += listed(self.w, self.value(node.value)) if is_starred else [self.evaluate(node)]  # type: ignore[attr-defined]
        return items

    def _entries(self, keys: Sequence[ast.expr | None], values: Sequence[ast.expr]) -> Thing:
        entries: dict[Thing, Thing] = {}
        for key, value in zip(keys, values, strict=True):
            more = {self.value(key): self.evaluate(value)} if key else self.value(value)
            if not isinstance(more, dict) or not protocols.is_static(list(more)):
                raise self.w.error("the keys of a dict must be known when compiling")
            entries |= more
        return entries

    def _call(self, node: ast.Call) -> Thing:
        w, function, arguments = self.w, self.value(node.func), self._items(node.args)
        keys = [
            ast.copy_location(ast.Constant(k.arg), node) if k.arg else None for k in node.keywords
        ]
        named = self._entries(keys, [keyword.value for keyword in node.keywords])
        self.locate(node)
        outer, w.call_site = w.call_site, (self.stack, node)
        try:
            return w.call(function, *arguments, **named)
        finally:
            w.call_site = outer

    def closure(self, node: FunctionNode) -> Closure:
        listed_ = node.args
        positional = [*listed_.posonlyargs, *listed_.args]
        defaults = dict(zip(positional[::-1], listed_.defaults[::-1], strict=False))
        defaults |= {
            a: d for a, d in zip(listed_.kwonlyargs, listed_.kw_defaults, strict=True) if d
        }
        groups = (
            (listed_.posonlyargs, Parameter.POSITIONAL_ONLY),
            (listed_.args, Parameter.POSITIONAL_OR_KEYWORD),
            ([listed_.vararg], Parameter.VAR_POSITIONAL),
            (listed_.kwonlyargs, Parameter.KEYWORD_ONLY),
            ([listed_.kwarg], Parameter.VAR_KEYWORD),
        )
        parameters = [
            Parameter(
                a.arg,
                kind,
                default=self.evaluate(defaults[a]) if a in defaults else Parameter.empty,
            )
            for group, kind in groups
            for a in group
            if a
        ]
        definition = definition_of(node, self.scope.definition.file)
        return Closure(definition, self.scope.function, Signature(parameters), self.scope)

    def _comprehension(self, node: Comprehension) -> Thing:
        definition = self.scope.definition
        for part in (part for part in ast.walk(node) if isinstance(part, ast.NamedExpr)):
            others = (getattr(other, "id", "") for other in own_nodes(definition.body))
            if (name := part.target.id) in definition.captured or name in others:
                raise self.w.error(f"'{name}' cannot be set inside a comprehension; write a loop")
        items = protocols.iterable(self.w, *self.operands(node, node.generators[0].iter))
        generator = generator_of(self.w, node, self.closure, items)
        return generator.as_list() if isinstance(node, ast.ListComp) else generator


def _is_boolean(thing: Thing) -> bool:
    return isinstance(thing, bool) or (
        isinstance(thing, DynamicNumber) and thing.type.dtype == BOOL
    )
