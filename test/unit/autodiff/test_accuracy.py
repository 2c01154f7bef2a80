"""Each elementwise rule, in both modes and each float type, against mpmath over its whole range."""

import os
from functools import cache

import mpmath as mp
import numpy as np
import pytest
from autodiff_support import request

import pyopt

POINTS = int(os.environ.get("PYOPT_ACCURACY_POINTS", 24))
# The bits of the significand, and the exponents of the least normal number and of overflow.
FORMATS = {
    "f64": (53, -1022, 1024),
    "f32": (24, -126, 128),
    "f16": (11, -14, 16),
    "bf16": (8, -126, 128),
}


def real_cbrt(x):
    return mp.sign(x) * mp.cbrt(abs(x))


def whole(x):
    return mp.floor(x) if x > 0 else mp.ceil(x)


def gaussian(x):
    return 2 * mp.exp(-x * x) / mp.sqrt(mp.pi)


# The function, and its slope in each operand.
OPS = {
    "math.absf": (abs, mp.sign),
    "math.acos": (mp.acos, lambda x: -1 / mp.sqrt(1 - x * x)),
    "math.acosh": (mp.acosh, lambda x: 1 / mp.sqrt(x * x - 1)),
    "math.asin": (mp.asin, lambda x: 1 / mp.sqrt(1 - x * x)),
    "math.asinh": (mp.asinh, lambda x: 1 / mp.sqrt(x * x + 1)),
    "math.atan": (mp.atan, lambda x: 1 / (1 + x * x)),
    "math.atanh": (mp.atanh, lambda x: 1 / (1 - x * x)),
    "math.cbrt": (real_cbrt, lambda x: real_cbrt(x) / x / 3),
    "math.cos": (mp.cos, lambda x: -mp.sin(x)),
    "math.cosh": (mp.cosh, mp.sinh),
    "math.erf": (mp.erf, gaussian),
    "math.erfc": (lambda x: 1 - mp.erf(x), lambda x: -gaussian(x)),
    "math.exp": (mp.exp, mp.exp),
    "math.exp2": (lambda x: 2**x, lambda x: 2**x * mp.ln2),
    "math.expm1": (mp.expm1, mp.exp),
    "math.log": (mp.log, lambda x: 1 / x),
    "math.log10": (mp.log10, lambda x: 1 / x / mp.ln10),
    "math.log1p": (mp.log1p, lambda x: 1 / (1 + x)),
    "math.log2": (lambda x: mp.log(x, 2), lambda x: 1 / x / mp.ln2),
    "math.rsqrt": (lambda x: x**-0.5, lambda x: -(x**-1.5) / 2),
    "math.sin": (mp.sin, mp.cos),
    "math.sinh": (mp.sinh, mp.cosh),
    "math.sqrt": (mp.sqrt, lambda x: x**-0.5 / 2),
    "math.tan": (mp.tan, lambda x: mp.sec(x) ** 2),
    "math.tanh": (mp.tanh, lambda x: mp.sech(x) ** 2),
    "math.atan2": (mp.atan2, lambda y, x: x / (x * x + y * y), lambda y, x: -y / (x * x + y * y)),
    "math.powf": (mp.power, lambda x, y: y * x**y / x, lambda x, y: x**y * mp.log(x)),
    "arith.divf": (lambda x, y: x / y, lambda x, y: 1 / y, lambda x, y: -x / y / y),
    "arith.mulf": (lambda x, y: x * y, lambda x, y: y, lambda x, y: x),
    "arith.remf": (lambda x, y: y, lambda x, y: mp.mpf(1), lambda x, y: -whole(x / y)),
}
CALLS = {
    "erfc": OPS["math.erfc"],
    "pow": OPS["math.powf"],
    "exp10": (lambda x: 10**x, lambda x: 10**x * mp.ln10),
    "hypot": (mp.hypot, lambda x, y: x / mp.hypot(x, y), lambda x, y: y / mp.hypot(x, y)),
    "lgamma": (lambda x: mp.loggamma(x).real, mp.digamma),
    "tgamma": (mp.gamma, lambda x: mp.gamma(x) * mp.digamma(x)),
    "remainder": (lambda x, y: y, lambda x, y: mp.mpf(1), lambda x, y: -mp.nint(x / y)),
}
RULES = OPS | CALLS


def slopes(name, type_):
    """@name stores each slope by reverse mode, and then each by forward mode."""
    count, symbol = len(RULES[name]) - 1, name.replace(".", "_")
    names = "%x", "%y"
    operands, types = ", ".join(names[:count]), ", ".join([type_] * count)
    if name in CALLS:
        callee = name + "f" * (type_ == "f32")
        text = f"func.func private @{callee}({types}) -> {type_}"
    else:
        callee, parameters = f"{symbol}_op", ", ".join(f"{n}: {type_}" for n in names[:count])
        text = f"""func.func private @{callee}({parameters}) -> {type_} {{
          %r = {name} {operands} : {type_}
          return %r : {type_}
        }}"""

    def cast(op, source, target):
        return f"arith.{'bitcast' if type_ == 'f64' else op} %s : {source} to {target}"

    lines = [f"%{n} = arith.constant {v} : {type_}" for n, v in (("zero", 0.0), ("one", 1.0))]
    for at, value in enumerate(names[:count]):
        lines.append(f"%in{at} = affine.load %points[%i, {at}] : memref<?x2xf64>")
        lines.append(f"{value} = " + cast("truncf", "f64", type_) % f"%in{at}")
    signature = f"{types}, {type_}", types, "active " * count, "activenoneed"
    lines.append(f"%g:{count} = " + request("autodiff", callee, f"{operands}, %one", *signature))
    for at in range(count):
        pairs = ", ".join(f"{n}, %{'one' if n == names[at] else 'zero'}" for n in names[:count])
        signature = f"{types}, {types}", type_, "dup " * count, "dupnoneed"
        lines.append(f"%t{at} = " + request("fwddiff", callee, pairs, *signature))
        for mode, value in enumerate((f"%g#{at}", f"%t{at}")):
            lines.append(f"%o{mode}{at} = " + cast("extf", type_, "f64") % value)
            lines.append(f"affine.store %o{mode}{at}, %out[%i, {mode}, {at}] : memref<?x2x2xf64>")
    body = "\n".join(lines)
    return f"""{text}
    func.func @{symbol}_slopes(%points: memref<?x2xf64>, %out: memref<?x2x2xf64>, %n: index) {{
      affine.for %i = 0 to %n {{ {body} }}
      return
    }}"""


@cache
def library(type_):
    names = RULES if type_ in ("f32", "f64") else OPS
    return pyopt.compile("\n".join(slopes(name, type_) for name in names), opt_level=0)


def sample(type_, rng):
    """Numbers of any size, of middling size, and near one."""
    bits, least, most = FORMATS[type_]
    shape = POINTS, 2
    sizes = (
        2 ** rng.uniform(least, most - 0.01, shape),
        2 ** rng.uniform(-4, 10, shape),
        1 + rng.choice([-1, 1], shape) * 2 ** rng.uniform(2 - bits, -1, shape),
    )
    points = np.concatenate([*sizes, np.column_stack([sizes[0][:, 0], sizes[2][:, 1]])])
    fraction, exponent = np.frexp(points * rng.choice([-1, 1], points.shape))
    return np.ldexp(np.trunc(fraction * 2.0**bits), exponent - bits)


def exact(function, point, type_):
    """None unless it is real, and the type can hold it."""
    try:
        value = function(*point)
    except (ZeroDivisionError, ValueError, OverflowError):
        return None
    return (
        value
        if isinstance(value, mp.mpf) and abs(value) < 2 ** FORMATS[type_][2] * mp.mpf(0.99)
        else None
    )


@pytest.mark.parametrize("type_", FORMATS)
def test_slopes_are_as_exact_as_their_arguments(type_):
    """A slope may be off by a few roundings, of itself and of the arguments."""
    (bits, least, _), rng, faults, checked = FORMATS[type_], np.random.default_rng(0), [], 0
    unit = mp.mpf(2) ** -bits
    for name, (function, *partials) in (RULES if bits > 11 else OPS).items():
        points, found = sample(type_, rng), np.zeros((4 * POINTS, 2, 2))
        library(type_)[name.replace(".", "_") + "_slopes"](points, found, len(points))
        for row, results in zip(points[:, : len(partials)], found, strict=True):
            point = list(map(mp.mpf, row))
            with mp.workprec(120):
                if exact(function, point, type_) is None:
                    continue
                for at, partial in enumerate(partials):
                    if (slope := exact(partial, point, type_)) is None:
                        continue
                    checked += 1
                    error = max(abs(results[mode, at] - slope) for mode in range(2))
                    allowed = 8 * unit * abs(slope) + mp.mpf(2) ** least
                    for moved in () if error <= allowed else range(len(point)):
                        near = [x * (1 + 8 * unit * (n == moved)) for n, x in enumerate(point)]
                        allowed += abs(partial(*near) - slope)
                    if not error <= allowed or np.isnan(results[:, at]).any():
                        faults.append(
                            f"{name} #{at} at {row}: {results[:, at]}, not {float(slope)}"
                        )
    assert checked > len(OPS) * POINTS
    assert not faults, "\n".join(faults)
