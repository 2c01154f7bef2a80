"""Turns a comprehension into a function with loops, for each way in which it can be used."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import lru_cache

from pyopt.frontend.language.scopes import Closure, Generator
from pyopt.frontend.writer import Thing, Writer

Comprehension = ast.ListComp | ast.GeneratorExp
COMPREHENSION = "_comprehension"

# The last statement but one goes into the loops.
_FOLD = f"""
def {COMPREHENSION}(_items, _step, _total):
    _total = _step(_total, _item)
    return _total
"""
_SEARCH = f"""
def {COMPREHENSION}(_items, _wanted):
    if (not _item) != _wanted:
        return True
    return False
"""
_LIST = f"""
def {COMPREHENSION}(_items):
    _list = []
    _list.append(_item)
    return _list
"""


@lru_cache(maxsize=1024)
def _as_function(node: Comprehension, template: str) -> ast.FunctionDef:
    """The first iterable is a parameter, since Python evaluates it at once."""
    function = ast.parse(template).body[0]
    assert isinstance(function, ast.FunctionDef)
    for part in ast.walk(function):
        ast.copy_location(part, node)
    name = ast.copy_location(ast.Name("_item", ast.Store()), node)
    inner = [ast.copy_location(ast.Assign([name], node.elt), node), function.body[-2]]
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            inner = [ast.copy_location(ast.If(test, inner, []), test)]
        first = ast.copy_location(ast.Name("_items", ast.Load()), clause.iter)
        items = first if clause is node.generators[0] else clause.iter
        inner = [ast.copy_location(ast.For(clause.target, items, inner, []), node)]
    function.body[-2:-1] = inner
    return function


def generator_of(
    w: Writer, node: Comprehension, close: Callable[[ast.FunctionDef], Closure], items: Thing
) -> Generator:
    def use(template: str) -> Callable[..., Thing]:
        return lambda *arguments: w.call(close(_as_function(node, template)), items, *arguments)

    return Generator(use(_FOLD), use(_SEARCH), use(_LIST))
