"""Finds the syntax tree of a Python function."""

from __future__ import annotations
import __future__

import ast
import dis
import linecache
import sys
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType

from pyopt.ir import CompileError, FileLoc, Location

FunctionNode = ast.FunctionDef | ast.Lambda

_TELLING = {*dis.hasconst, *dis.hasname, *dis.haslocal, *dis.hasfree, *dis.hascompare}
_OPERATORS = ("BINARY_OP", "UNARY_NEGATIVE", "UNARY_NOT", "UNARY_INVERT", "IS_OP")


def location_of(code: CodeType) -> Location:
    return Location(stated=FileLoc(code.co_filename, code.co_firstlineno, 1))


def syntax_of(function: FunctionType) -> FunctionNode:
    code = function.__code__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    if not text and code.co_filename == "<string>" and sys.argv[:1] == ["-c"]:
        text = sys.orig_argv[-len(sys.argv)]
    for node in _functions_by_line(text).get(code.co_firstlineno, ()):
        if getattr(node, "name", "<lambda>") == code.co_name and _compiles_to(node, code):
            return node
        if private := _private_name(node, code):
            message = f"'{private}' is private to its class; start the name with one underscore"
            raise CompileError(location_of(code), message)
    if text and code.co_filename != "<string>":  # which eval() gives as well
        fault = "has changed since Python read it; reload it"
    else:
        fault = "cannot be found; define it in a file"
    raise CompileError(location_of(code), f"the source of {code.co_name}() {fault}")


def _private_name(node: FunctionNode, code: CodeType) -> str | None:
    """One that Python has given the name of the class as a prefix."""
    names = (getattr(part, "attr", getattr(part, "id", "")) for part in ast.walk(node))
    mangled = {f"__{name.partition('__')[2]}" for name in code.co_names if name[:2] != "__"}
    return next((name for name in names if name in mangled), None)


@lru_cache(maxsize=32)
def _functions_by_line(text: str) -> dict[int, list[FunctionNode]]:
    found: dict[int, list[FunctionNode]] = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except SyntaxError:
        return found
    for node in ast.walk(tree):
        if isinstance(node, FunctionNode):
            first = (*getattr(node, "decorator_list", ()), node)[0]
            found.setdefault(first.lineno, []).append(node)
    return found


def _compiles_to(node: FunctionNode, code: CodeType) -> bool:
    """It tells the lambdas of one line apart, too."""
    if any(name.startswith("@py") for name in code.co_varnames):
        return True  # pytest has rewritten its assertions
    is_global = isinstance(node, ast.FunctionDef) and node.name not in code.co_freevars
    first = f"global {code.co_name}" if is_global else "pass"
    tree = ast.parse(f"def around({', '.join(code.co_freevars)}): {first}")
    statement = node if isinstance(node, ast.stmt) else ast.copy_location(ast.Return(node), node)
    tree.body[0].body.append(statement)  # type: ignore[attr-defined]
    flags = code.co_flags & __future__.annotations.compiler_flag
    try:
        with warnings.catch_warnings(action="ignore"):
            around = compile(tree, "", "exec", flags, dont_inherit=True).co_consts[0]
    except SyntaxError:
        return False
    made = [constant for constant in around.co_consts if isinstance(constant, CodeType)]
    return any(list(_essence(other)) == list(_essence(code)) for other in made)


def _essence(code: CodeType) -> Iterator[object]:
    """The names, numbers and operators, which do not depend on what stands around the function."""
    for instruction in dis.get_instructions(code):
        value = instruction.argval
        if isinstance(value, CodeType):
            yield from _essence(value)
        elif instruction.opname in _OPERATORS:
            yield instruction.opname, value
        elif instruction.opcode in _TELLING:
            yield value if isinstance(value, frozenset) else repr(value)
        elif instruction.opname.startswith("POP_JUMP"):
            yield instruction.opname
