"""A large constant is kept as bytes, and means the same however it was spelt."""

import tracemalloc

import numpy as np
import pytest

import pyopt
from pyopt.syntax import parse_module


def program(literal, type_, blob=""):
    resources = f'{{-# dialect_resources: {{builtin: {{w: "0x08000000{blob}"}}}} #-}}' * bool(blob)
    return f"""func.func @f() -> {type_} {{
      %w = arith.constant {literal} : {type_}
      return %w : {type_}
    }} {resources}"""


@pytest.mark.parametrize(("element", "dtype"), [("f32", "f4"), ("i8", "i1"), ("i64", "i8")])
def test_every_spelling_gives_the_same_numbers(element, dtype):
    values = np.random.default_rng(0).integers(-100, 100, 3000).astype(dtype)
    type_, digits = f"tensor<3000x{element}>", values.tobytes().hex()
    texts = [program(f"dense<{values.tolist()}>", type_), program(f'dense<"0x{digits}">', type_)]
    decimal, packed = (parse_module(text).walk()[2].attributes["value"] for text in texts)
    assert decimal is packed
    for text in (str(pyopt.parse(texts[0])), program("dense_resource<w>", type_, digits)):
        assert np.array_equal(pyopt.compile(text, opt_level=0).f(), values)


def test_equal_elements_are_a_splat():
    text = program(f'dense<"0x{"0000803F" * 2000}">', "tensor<2000xf32>")
    assert "dense<1.000000e+00>" in str(pyopt.parse(text))


def test_memory_is_a_small_multiple_of_the_text():
    digits = np.random.default_rng(1).bytes(4_000_000).hex()
    text = program(f'dense<"0x{digits}">', "tensor<1000000xf32>")
    str(pyopt.parse(program("dense<1.0>", "tensor<1xf32>")))
    tracemalloc.start()
    printed = str(pyopt.parse(text))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert digits.upper() in printed and peak < 7 * len(text)
