"""Both modes treat a complex number as its two parts, as differences do."""

import numpy as np
import pytest
from autodiff_support import compiled, request

C, ROW = "complex<f64>", "memref<4xf64>"
UNARY = "neg conj sign exp expm1 log log1p sqrt rsqrt sin cos tan tanh"
BODIES = {
    **{name: f"%r = complex.{name} %z : {C}" for name in UNARY.split()},
    **{
        name: f"%r = complex.{name} %z, %w : {C}"
        for name in ("add", "sub", "mul", "div", "pow", "atan2")
    },
    **{
        name: f"%x = complex.{name} %z : {C}\n%r = complex.create %x, %p2 : {C}"
        for name in ("abs", "angle", "re", "im")
    },
    "powi": f"%n = arith.constant -3 : i32\n%r = complex.powi %z, %n : {C}, i32",
    "untaken": f"""%zero = complex.constant [0.0, 0.0] : {C}
        %none = complex.mul %z, %zero : {C}
        %bad = complex.div %w, %none : {C}
        %same = complex.eq %z, %w : {C}
        %r = arith.select %same, %bad, %w : {C}""",
}


def functions(name):
    """@NAME maps four floats to two, in place; then its tangent, its adjoint and the two nested."""
    loads = "\n".join(f"%p{n} = affine.load %a[{n}] : {ROW}" for n in range(4))

    def derivative(new, op, of, count):
        names = [f"%a{n}" for n in range(2 * count)]
        call = request(
            op, of, ", ".join(names), ", ".join([ROW] * 2 * count), "", "dup " * count, ""
        )
        return f"func.func @{new}({', '.join(f'{n}: {ROW}' for n in names)}) {{\n{call}\nreturn }}"

    return f"""func.func @f_{name}(%a: {ROW}) {{
      {loads}
      %z = complex.create %p0, %p1 : {C}
      %w = complex.create %p2, %p3 : {C}
      {BODIES[name]}
      %re = complex.re %r : {C}
      %im = complex.im %r : {C}
      affine.store %re, %a[0] : {ROW}
      affine.store %im, %a[1] : {ROW}
      return
    }}
    {derivative(f"jvp_{name}", "fwddiff", f"f_{name}", 1)}
    {derivative(f"vjp_{name}", "autodiff", f"f_{name}", 1)}
    {derivative(f"hvp_{name}", "fwddiff", f"vjp_{name}", 2)}"""


@pytest.fixture(scope="module")
def library():
    return compiled("\n".join(map(functions, BODIES)))


@pytest.mark.parametrize("name", BODIES)
def test_both_modes_agree_with_differences(library, name):
    def run(prefix, *rows):
        copies = [np.array(row, dtype=float) for row in rows]
        getattr(library, f"{prefix}_{name}")(*copies)
        return copies[-1]

    def slope(function, direction):
        return (function(point + 1e-6 * direction) - function(point - 1e-6 * direction)) / 2e-6

    for point, direction, seed in np.random.default_rng(1).uniform(-1.5, 1.5, (4, 3, 4)):
        jacobian = np.array([slope(lambda x: run("f", x), unit) for unit in np.eye(4)]).T
        close = {"rtol": 1e-6, "atol": 1e-7}
        np.testing.assert_allclose(run("jvp", point, direction), jacobian @ direction, **close)
        np.testing.assert_allclose(run("vjp", point, seed), seed @ jacobian, **close)
        curvature = slope(lambda x, seed=seed: run("vjp", x, seed), direction)
        np.testing.assert_allclose(run("hvp", point, direction, seed, [0] * 4), curvature, **close)
