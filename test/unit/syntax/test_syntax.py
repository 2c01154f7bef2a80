"""The parser's table, float literals, and affine simplification."""

import copy
import math
import struct
from pathlib import Path

import fuzz_text
import lark
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import mlir_opt, needs_mlir

from pyopt.ir import (
    FLOAT_FORMATS,
    AffineConstant,
    AffineDim,
    AffineSymbol,
    CompileError,
    Source,
    combine,
)
from pyopt.syntax import Reader, parse_module, print_op
from pyopt.syntax.formats.registry import OP_BUILDERS
from pyopt.syntax.parsing.lexer import Lexer
from pyopt.syntax.parsing.runtime import UNWRAPPED_TERMINALS, default_value, load_grammar
from pyopt.syntax.parsing.table import build_lark, grammar_text
from pyopt.syntax.registry import RULES

ROOT = Path(__file__).parents[3]
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="module")
def samples():
    return fuzz_text.read_samples([ROOT / "test", ROOT / "examples"])


def test_the_packed_table_builds_what_plain_lark_builds(samples):
    """Lark's own table and child filtering, with the same lexer and builders."""
    grammar = load_grammar(())
    unwrapped = {*UNWRAPPED_TERMINALS, *grammar.op_terminals}

    class Builders(lark.Transformer):
        def __default__(self, name, children, meta):
            values = [c.value if getattr(c, "type", "") in unwrapped else c for c in children]
            build = OP_BUILDERS[values[0]] if name == "op" else RULES.get(name, default_value)
            return build(self.reader, *values)

    builders = Builders()
    plain = build_lark(grammar_text(), transformer=builders)

    def read(text):
        builders.reader = reader = Reader(Source("", text), 0, len(text), allow_unregistered=True)

        def run(rule, start, end):
            parser = plain.parse_interactive(start=rule)

            def feed(token, is_end=False):  # here a token lives until its rule reduces
                return parser.parser_state.feed_token(copy.copy(token), is_end)

            state = parser.parser_state
            return lexer.run(start, end, feed, state.parse_conf.states, state.state_stack)

        lexer = Lexer(grammar, reader, run)
        run("file", 0, len(text))
        return reader.close_region().entry.first.detach()

    compared = 0
    for sample in samples[:: len(samples) // 150 * 2 + 1]:
        if sample.startswith(("#map", '"builtin.module"')) and '"builtin.module"' in sample:
            custom = print_op(parse_module(sample, allow_unregistered=True))
            assert print_op(read(custom)) == print_op(read(sample)) == custom
            compared += 1
    assert compared >= 5


def test_mutated_text_gets_a_diagnostic_or_reads_back(samples):
    assert [(text, error) for _, text, error in fuzz_text.failures(samples, range(1500))] == []


@given(st.floats(allow_nan=False))
def test_encoding_rounds_as_numpy_does(value):
    with np.errstate(over="ignore"):
        assert FLOAT_FORMATS["f16"].encode(value) == np.float16(value).view(np.uint16)
        assert FLOAT_FORMATS["f32"].encode(value) == np.float32(value).view(np.uint32)
    assert FLOAT_FORMATS["f64"].encode(value) == struct.unpack("Q", struct.pack("d", value))[0]


def float_module(name):
    """Every bit pattern of a small format, or a spread of them."""
    width = FLOAT_FORMATS[name].width
    golden = int((math.sqrt(5) - 1) / 2 * 2**width) | 1
    patterns = sorted({i * golden % 2**width for i in range(256)})
    values = ", ".join(f"0x{bits:X} : {name}" for bits in patterns)
    return parse_module(f"module attributes {{x.values = [{values}]}} {{}}")


@pytest.mark.parametrize("name", [name for name in FLOAT_FORMATS if name not in ("f80", "f128")])
def test_floats_read_back_exactly(name):
    module = float_module(name)
    assert parse_module(print_op(module)).attributes == module.attributes


@needs_mlir
@pytest.mark.parametrize("name", ["f8E4M3FN", "f8E5M2FNUZ", "bf16", "f16", "f32", "f64"])
def test_floats_print_as_in_mlir_opt(name):
    text = print_op(float_module(name))
    assert mlir_opt(text).strip() == text.strip()


LEAVES = st.sampled_from(["d0", "d1", "s0"]) | st.integers(-6, 6)
TREES = st.recursive(
    LEAVES,
    lambda trees: (
        st.tuples(st.just("+"), trees, trees)
        | st.tuples(st.just("*"), trees, st.integers(-4, 4))
        | st.tuples(st.sampled_from(["mod", "floordiv", "ceildiv"]), trees, st.integers(1, 6))
    ),
)


@settings(max_examples=400)
@given(TREES, st.lists(st.integers(-20, 20), min_size=3, max_size=3))
def test_affine_simplification_keeps_the_value(tree, point):
    leaves = {"d0": AffineDim(0), "d1": AffineDim(1), "s0": AffineSymbol(0)}

    def build(node):
        if isinstance(node, tuple):
            return combine(node[0], build(node[1]), build(node[2]))
        return leaves.get(node) or AffineConstant(node)

    def evaluate(node):
        if not isinstance(node, tuple):
            return dict(zip(leaves, point, strict=True)).get(node, node)
        a, b = evaluate(node[1]), evaluate(node[2])
        if node[0] in "+*":
            return a + b if node[0] == "+" else a * b
        return {"mod": a % b, "floordiv": a // b, "ceildiv": -(-a // b)}[node[0]]

    assert build(tree).substitute(point[:2], point[2:]) is AffineConstant(evaluate(tree))


def test_integers_too_long_for_decimal_round_trip():
    number = -(7**6000)
    module = parse_module(f"%0 = arith.constant {hex(number)} : i20000")
    assert parse_module(print_op(module)).body.first.value.value == number


def test_deeply_nested_distinct_attributes_are_refused():
    nested = "".join(f"distinct[{number}]<" for number in range(1100)) + ">" * 1100
    with pytest.raises(CompileError, match="too large or deep"):
        parse_module(f"module attributes {{t.a = {nested}}} {{}}")


def test_a_missing_callee_beside_a_function_without_a_name():
    text = """func.func @f() { call @g() : () -> () return }
      "func.func"() <{function_type = () -> (), sym_name = i32}> ({}) : () -> ()"""
    with pytest.raises(CompileError):
        parse_module(text)
