"""Builders and printers that follow from a format."""

import re

import pytest

from pyopt.ir import (
    BOOL_ATTR,
    I64_ATTR,
    INDEX,
    MEMREF,
    Attr,
    CompileError,
    Flag,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    OptionalOperand,
    Result,
    all_op_classes,
)
from pyopt.ir.graph import OP_CLASSES
from pyopt.syntax import element_of, op_format, parse_module, print_op, rule, shape
from pyopt.syntax.formats.builders import builder_for
from pyopt.syntax.formats.language import Format
from pyopt.syntax.parsing.table import grammar_text
from pyopt.syntax.printing.printer import shapes
from pyopt.syntax.registry import GRAMMAR_EXTENSIONS, RULES

GRAMMAR = """
%extend op: DEMO_PEEK_OP flag{"twice"} VALUE "[" values "]" ["else" VALUE] step wrap odict ":" type
step: ["step" integer]
wrap: ["wrap" boolean]
%extend op: DEMO_HALF_OP VALUE "as" type  -> demo_half
"""


@pytest.fixture(scope="module")
def peek():
    class PeekOp(Operation, name="demo.peek"):
        buffer = Operand(MEMREF)
        indices = Operands(INDEX)
        fallback = OptionalOperand()
        twice = Flag()
        step = OptionalAttr(I64_ATTR)
        wrap = Attr(BOOL_ATTR, default=True)
        result = Result()

    class HalfOp(Operation, name="demo.half"):
        x = Operand()
        result = Result()

    class TwiceOp(Operation, name="demo.twice"):
        x = Operand()
        result = Result()

    element = element_of("buffer")
    text = "{ $twice} $buffer[$indices]{ else $fallback}{ step $step}{ wrap $wrap}$attrs"
    op_format("DEMO_PEEK_OP", PeekOp, text + " : type($buffer)", fallback=element, result=element)

    @rule
    def demo_half(r, cls, x, type_):
        return cls.create([r.use(x, type_)], [type_])

    shape("DEMO_HALF_OP", HalfOp)(lambda op, p: f" {p.value(op.x)} as {p.type_of(op.x)}")
    shape("UNARY_OP", TwiceOp)(lambda op, p: f" {p.value(op.x)} : {p.type_of(op.x)}")
    GRAMMAR_EXTENSIONS.append(GRAMMAR)
    yield PeekOp
    GRAMMAR_EXTENSIONS.remove(GRAMMAR)
    del RULES["demo_half"], OP_CLASSES["demo.peek"], OP_CLASSES["demo.half"]
    del OP_CLASSES["demo.twice"]


def function_with(line):
    header = "func.func @f(%arg0: memref<4xf32>, %arg1: index, %arg2: f32) {"
    return parse_module(f"{header}\n  %0 = {line}\n  return\n}}")


@pytest.mark.parametrize(
    "line",
    [
        "demo.peek %arg0[] : memref<4xf32>",
        "demo.peek twice %arg0[%arg1, %arg1] else %arg2 step 0 wrap false {a} : memref<4xf32>",
        "demo.half %arg2 as f32",
    ],
)
def test_a_plug_in_op_prints_as_it_was_read(peek, line):
    assert f"%0 = {line}\n" in print_op(function_with(line))


def test_slots_fill_the_fields(peek):
    line = "demo.peek %arg0[%arg1] else %arg2 step -2 {twice} : memref<4xf32>"
    (op,) = function_with(line).find(peek)
    buffer, index, scalar = op.block.arguments
    assert (op.buffer, op.indices, op.fallback) == (buffer, (index,), scalar)
    assert (op.twice, op.step, op.wrap, op.result.type) == (True, -2, True, scalar.type)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("demo.peek %arg0[%arg2] : memref<4xf32>", "2:24: error: use of value '%arg2' expects"),
        ("demo.peek %arg2[] : f32", "2:8: error: invalid kind of type specified"),
        ("demo.twice %arg2 : f32", "2:8: error: 'demo.twice' has no format"),
    ],
)
def test_wrong_text_gets_a_located_error(peek, line, message):
    with pytest.raises(CompileError, match=message):
        function_with(line)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" $bufer", "names 'bufer', which is no field"),
        (" $buffer $step", "needs braces around the optional 'step'"),
        (" $buffer{ $step", "lacks a '}'"),
        (" $buffer{ step}", "needs its braces in pairs"),
    ],
)
def test_a_wrong_format_is_refused_as_the_plug_in_loads(peek, text, message):
    with pytest.raises(ValueError, match=re.escape(f"the format of 'demo.peek' {message}")):
        op_format("DEMO_PEEK_OP", peek, text)


def test_each_rule_without_an_alias_has_a_child_for_each_slot():
    children = {}
    for line in re.findall(r"(?m)^%extend op: ([A-Z_]+_OP .*)$", grammar_text()):
        if not re.search(r"-> \w+$", line):
            terminal, *symbols = re.findall(r"\w+", re.sub(r'"[^"]*"|\{.*?\}', "", line))
            children[terminal] = len(symbols)
    checked = set()
    for cls in filter(shapes.for_class, all_op_classes().values()):  # some are only generic
        terminal, form = shapes.for_class(cls)[0]
        if isinstance(form, Format) and terminal in children:
            assert builder_for(cls, form).__code__.co_argcount == 2 + children[terminal], cls.name
            checked.add(terminal)
    assert checked == children.keys()
