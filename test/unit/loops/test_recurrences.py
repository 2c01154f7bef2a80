"""Loops whose iterations wait for one another get faster schedules, and compute the same."""

from random import Random

import numpy as np
import pytest

import pyopt
import pyopt.passes

PORTABLE = {"target": "x86_64-linux-gnu", "cpu": "x86-64-v3"}
FAST = "fastmath<reassoc,nsz,arcp,contract,afn>"
BORDER, EXTENT = 4, 48
OPERATORS = {"f64": ("addf", "subf", "mulf", "maximumf"), "i64": ("addi", "subi", "muli", "minsi")}


def sweep(lines, element="f64", schedule=None):
    """Each line is `op target left right`, of `s`, numbers and elements such as `a[-1,0]`."""
    type_, body, state = f"memref<?x?x{element}>", [], "%carried"

    def place(word):
        row, column = (int(offset) + BORDER for offset in word[2:-1].split(","))
        return f"%{word[0]}[%i + {row}, %j + {column}] : {type_}"

    def define(text):
        body.append(f"%v{len(body)} = {text}")
        return f"%v{len(body) - 1}"

    def value(word):
        if word in named or word == "s":
            return named.get(word, state)
        return define(
            f"affine.load {place(word)}" if "[" in word else f"arith.constant {word} : f64"
        )

    named = {}
    for op, target, *operands in map(str.split, lines):
        dialect = "arith" if len(operands) == 2 else "math"
        flags = FAST * (element == "f64")
        result = define(f"{dialect}.{op} {', '.join(map(value, operands))} {flags} : {element}")
        if "[" in target:
            body.append(f"affine.store {result}, {place(target)}")
        elif target == "s":
            state = result
        else:
            named[target] = result
    pinned = "" if schedule is None else f'{{pyopt.schedule = "{schedule}"}}'
    return f"""
    func.func @f(%a: {type_} {{llvm.noalias}}, %b: {type_} {{llvm.noalias}},
                 %m: index, %n: index) {{
      affine.for %i = 0 to %m {{
        %first = affine.load %b[%i, 0] : {type_}
        %last = affine.for %j = 0 to %n iter_args(%carried = %first) -> {element} {{
          {chr(10).join(body)}
          affine.yield {state} : {element}
        }}
        {f"affine.store %last, %b[%i, 1] : {type_}" * (state != "%carried")}
      }} {pinned}
      return
    }}"""


def assert_same(text, element="f64"):
    plain = pyopt.compile(text, opt_level=0).f
    scheduled = pyopt.compile(text, "schedule-loops", opt_level=0).f
    for sizes in [(0, 3), (5, 0), (1, 1), (9, 2), (4, 5), (19, 37)]:
        start = np.random.default_rng(0).uniform(0.5, 1, (2, EXTENT, EXTENT))
        start = start if element == "f64" else (1e6 * start).astype(np.int64)
        expected, found = start.copy(), start.copy()
        plain(*expected, *sizes)
        scheduled(*found, *sizes)
        if element == "f64":
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
        else:
            np.testing.assert_array_equal(found, expected)


RELAXATION = [
    "addf t a[0,-1] a[-1,0]",
    "addf t t a[0,1]",
    "addf t t a[1,0]",
    "subf t b[0,0] t",
    "divf a[0,0] t 4.5",
]
ITS_ADJOINT = [
    "mulf t a[0,0] 0.25",
    *(f"addf a[{at}] a[{at}] t" for at in ("0,1", "0,-1", "1,0", "-1,0")),
    "subf a[0,0] a[0,0] t",
]
ALIGNMENT = [
    *(f"exp {name} a[{at}]" for name, at in zip("xyz", ("0,-1", "-1,0", "-1,-1"), strict=True)),
    "addf t x y",
    "addf t t z",
    "log t t",
    "subf a[0,0] b[0,0] t",
]
SMOOTHING = ["exp t a[0,0]", "mulf u s 0.5", "addf s u t", "log t s", "addf b[0,0] b[0,0] t"]


@pytest.mark.parametrize(
    ("lines", "steps"),
    [
        (RELAXATION, ["carry(j)", "unroll(i"]),
        (ITS_ADJOINT, ["skew(i, 1)", "carry(j)", "unroll(i"]),
        (ALIGNMENT, ["skew(i, 1)", "vectorize(i"]),
    ],
)
def test_several_lines_run_at_once(lines, steps, capsys):
    options = pyopt.passes.CompileOptions(print_schedule=True, **PORTABLE)
    pyopt.passes.run_pipeline(pyopt.parse(sweep(lines)).op, "schedule-loops", options)
    report = capsys.readouterr().err
    assert [step for step in steps if f": {step}" not in report] == []
    assert_same(sweep(lines))


def test_one_multiply_add_is_left_on_the_critical_path():
    text = sweep(RELAXATION, schedule="carry(j)")
    inner = str(pyopt.run_passes(text, "schedule-loops,cse,canonicalize")).split("scf.for")[-1]
    carried = inner.split("iter_args(")[1].split()[0]
    users = [
        line for line in inner.splitlines()[1:] if f"{carried}," in line or f"{carried} " in line
    ]
    assert len(users) == 1 and "math.fma" in users[0]
    assert_same(text)


def test_exact_arithmetic_keeps_its_order():
    text = sweep(RELAXATION, schedule="carry(j)").replace(FAST, "")
    assert "math.fma" not in str(pyopt.run_passes(text, "schedule-loops"))


def test_the_work_around_a_recurrence_takes_vectors():
    steps = "isolate(j); S1: vectorize(j, 4); S2.0: vectorize(j, 4)"
    assert_same(sweep(SMOOTHING, schedule=steps))


def test_a_short_loop_is_isolated_only_once():
    assert_same(sweep(SMOOTHING).replace("0 to %n", "0 to 37"))


def test_a_loop_without_a_recurrence_has_nothing_to_carry():
    with pytest.raises(pyopt.CompileError, match="no innermost loop with a recurrence"):
        pyopt.run_passes(
            sweep(["addf a[0,0] a[0,1] b[0,0]"], schedule="carry(j)"), "schedule-loops"
        )


def random_sweep(rng):
    def element():
        return f"{rng.choice('aaab')}[{rng.choice([0, 0, 0, -1, 1])},{rng.randint(-3, 3)}]"

    def operand():
        return rng.choice(["t", "s", element(), element(), element()])

    lines = [f"addi t a[0,{-rng.randint(1, 4)}] {element()}"]
    for _ in range(rng.randint(0, 4)):
        target = rng.choice(["t", "s", element(), element()])
        left = target if rng.random() < 0.5 else operand()
        lines.append(f"{rng.choice(OPERATORS['i64'])} {target} {left} {operand()}")
    return [*lines, f"{rng.choice(OPERATORS['i64'])} a[0,0] t {operand()}"]


SCHEDULES = [
    "carry(j)",
    "isolate(j)",
    *(f"skew(i, {factor}); carry(j); unroll(i, 3)" for factor in (1, 4, 7)),
    "skew(i, 7); carry(j); vectorize(i, 4)",
]


@pytest.mark.parametrize("seed", range(6))
def test_every_accepted_schedule_of_a_random_sweep_keeps_each_bit(seed):
    rng, accepted = Random(seed), 0
    while accepted < 2:
        text = sweep(random_sweep(rng), "i64", rng.choice([None, *SCHEDULES]))
        try:
            assert_same(text, "i64")
            accepted += 1
        except pyopt.CompileError as error:
            assert "has a schedule that is refused" in str(error)
