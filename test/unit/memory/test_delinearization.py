"""Flat subscripts get their dimensions back, and compute the same where they leave their rows."""

import re

import numpy as np
import pytest

import pyopt

LENGTH = 4096
OPS = {"+": "addi", "-": "subi", "*": "muli", "%": "remsi"}


class Source:
    """Integer arithmetic in one type, written with Python's operators."""

    def __init__(self, lines, type_, name):
        self.lines, self.type, self.name = lines, type_, name

    def value(self, what):
        if isinstance(what, Source):
            return what
        return self.define(f"arith.constant {what} : {self.type}")

    def define(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return Source(self.lines, self.type, f"%v{len(self.lines) - 1}")

    def apply(self, symbol, other):
        operands = f"{self.name}, {self.value(other).name}"
        return self.define(f"arith.{OPS[symbol]} {operands} : {self.type}")

    def __add__(self, other):
        return self.apply("+", other)

    def __sub__(self, other):
        return self.apply("-", other)

    def __mul__(self, other):
        return self.apply("*", other)

    def __mod__(self, other):
        return self.apply("%", other)

    def as_index(self):
        if self.type == "index":
            return self.name
        return self.define(f"arith.index_cast {self.name} : {self.type} to index").name


def function(name, target, source, type_):
    """`a[target] = a[target] / 2 + sin(a[source]) * x[source]`, for i, j and k from 1."""
    lines = []
    variables = {letter: Source(lines, type_, f"%{letter}") for letter in "ijkmnpst"}
    to, from_ = (eval(subscript, variables).as_index() for subscript in (target, source))
    scalars = ", ".join(f"%{letter}: {type_}" for letter in "mnpst")
    body = "\n".join(lines)
    return f"""
    func.func @{name}(%a: memref<?xf64> {{llvm.noalias}}, %x: memref<?xf64> {{llvm.noalias}},
                      {scalars}) -> f64 {{
      %one = arith.constant 1 : {type_}
      %half = arith.constant 0.5 : f64
      %zero = arith.constant 0.0 : f64
      %total = scf.for %i = %one to %m step %one iter_args(%s0 = %zero) -> f64 : {type_} {{
        %r1 = scf.for %j = %one to %n step %one iter_args(%s1 = %s0) -> f64 : {type_} {{
          %r2 = scf.for %k = %one to %p step %one iter_args(%s2 = %s1) -> f64 : {type_} {{
            {body}
            %old = memref.load %a[{to}] : memref<?xf64>
            %other = memref.load %a[{from_}] : memref<?xf64>
            %weight = memref.load %x[{from_}] : memref<?xf64>
            %kept = arith.mulf %old, %half : f64
            %sine = math.sin %other : f64
            %added = arith.mulf %sine, %weight : f64
            %new = arith.addf %kept, %added : f64
            memref.store %new, %a[{to}] : memref<?xf64>
            %sum = arith.addf %s2, %new : f64
            scf.yield %sum : f64
          }}
          scf.yield %r2 : f64
        }}
        scf.yield %r1 : f64
      }}
      return %total : f64
    }}"""


# The subscripts, their type, and the rank that the accesses should get.
CASES = {
    "rows": ("i * s + j", "k * s + j", "index", 2),
    "as_c_has_it": ("i * s + j", "i * s + k", "i32", 2),
    "horner": ("(i * s + j) * t + k", "((i - 1) * s + j) * t + k - 1", "index", 3),
    "strides": ("i * (s * t) + j * t + k", "k * (s * t) + j * t + i", "index", 3),
    "padded": ("i * (s + 2) + j + 1", "(k + 1) * (s + 2) + j", "index", 2),
    "mirrored": ("i * s + n - j", "(k + 1) * s - j", "index", 2),
    "diagonal": ("i * s + j", "k * (s + 1)", "index", 2),
    "steps": ("(i * 2) * s + j * 2", "(i * 2 + k) * s + j * 2 + k", "index", 2),
    "later_block": ("t + i * s + j", "t + k * s + j", "index", 2),
    "alternating": ("(i % 2) * s + j", "((i + 1) % 2) * s + j", "index", 2),
    "known_pitch": ("i * 128 + j", "k * 128 + j - 1", "index", 2),
    "window": ("i * 2 + j", "i * 2 + k", "index", 1),
    "triangle": ("i * i + j", "k", "index", 1),
}
# m, n, p, s, t: within the rows, at their very ends, past them, and with loops that never run.
SIZES = [
    (5, 6, 4, 16, 9),
    (6, 7, 7, 7, 7),
    (5, 19, 4, 6, 9),
    (5, 6, 9, 7, 3),
    (5, 6, 4, 1, 1),
    (5, 6, 4, 0, 0),
    (0, 6, 4, -3, -2),
]


@pytest.mark.parametrize("name", CASES)
def test_accesses_get_their_dimensions(name):
    *spelling, rank = CASES[name]
    text = str(pyopt.run_passes(function(name, *spelling), "delinearize-memrefs"))
    subscripts = re.findall(r"memref.(?:load|store) .*\[(.*)\]", text.partition("} else {")[0])
    assert {len(subscript.split(",")) for subscript in subscripts} == {rank}


@pytest.fixture(scope="module")
def libraries():
    text = "".join(function(name, *case[:3]) for name, case in CASES.items())
    return pyopt.compile(text, opt_level=0), pyopt.compile(text, opt_level=3)


@pytest.mark.parametrize("name", CASES)
def test_results_stay(name, libraries):
    a, x = np.random.default_rng(0).uniform(-1, 1, (2, LENGTH))
    for sizes in SIZES:
        if name == "mirrored" and 2 * sizes[3] < sizes[1]:
            continue  # it would start before the buffer
        plain, shaped = a.copy(), a.copy()
        totals = [
            getattr(f, name)(b, x, *sizes) for f, b in zip(libraries, (plain, shaped), strict=True)
        ]
        assert totals[0] == totals[1] and np.array_equal(plain, shaped)


@pytest.mark.parametrize("name", ["as_c_has_it", "horner"])
def test_gradients_agree_with_differences(name, libraries):
    a, x, direction = np.random.default_rng(1).uniform(-1, 1, (3, LENGTH))
    plain, gradient = getattr(libraries[0], name), getattr(libraries[1], name).value_and_grad("x")
    for sizes in SIZES:
        above, below = (plain(a.copy(), x + h * direction, *sizes) for h in (1e-6, -1e-6))
        slope = gradient(a.copy(), x, *sizes)[1] @ direction
        assert slope == pytest.approx((above - below) / 2e-6, rel=1e-6, abs=1e-6)


def test_a_block_may_end_with_its_buffer(libraries):
    """Its last row is then shorter than the pitch."""
    m, n, _, s, t = sizes = 5, 6, 4, 16, 9
    a, x = np.random.default_rng(2).uniform(-1, 1, (2, t + (m - 1) * s + n))
    results = [library.later_block(a.copy(), x, *sizes) for library in libraries]
    assert results[0] == results[1]
