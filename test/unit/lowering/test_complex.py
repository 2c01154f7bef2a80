"""The complex dialect computes what NumPy does, over the whole range of each type."""

import numpy as np
import pytest
from support import mlir_opt, needs_mlir
from support import pyopt as command

import pyopt

UNARY = {
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tan", "tanh")},
    "neg": np.negative,
    "conj": np.conj,
    "expm1": np.expm1,
    "sign": lambda z: z / abs(z),
    "rsqrt": lambda z: 1 / np.sqrt(z),
    "log1p": lambda z: np.where(abs(z) < 1e-4, z - z**2 / 2 + z**3 / 3 - z**4 / 4, np.log(1 + z)),
}
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
REAL_VALUED = {"abs": np.abs, "angle": np.angle, "re": np.real, "im": np.imag}
ORACLES = {**UNARY, **BINARY, **REAL_VALUED, "pow": np.power}


def elementwise(name, part):
    """A function over rows of (re, im, re, im), whose results replace the first two."""
    array, number = f"memref<?x4x{part}>", f"complex<{part}>"
    loads = "\n".join(f"%p{n} = affine.load %a[%i, {n}] : {array}" for n in range(4))
    operands = "%z, %w" if name in (*BINARY, "pow") else "%z"
    result = f"%r = complex.{name} {operands} : {number}"
    if name in REAL_VALUED:
        result = f"{result.replace('%r', '%x')}\n%r = complex.create %x, %zero : {number}"
    return f"""func.func @f_{name}(%a: {array}, %n: index) {{
      %zero = arith.constant 0.0 : {part}
      affine.for %i = 0 to %n {{
        {loads}
        %z = complex.create %p0, %p1 : {number}
        %w = complex.create %p2, %p3 : {number}
        {result}
        %re = complex.re %r : {number}
        %im = complex.im %r : {number}
        affine.store %re, %a[%i, 0] : {array}
        affine.store %im, %a[%i, 1] : {array}
      }}
      return
    }}"""


@pytest.mark.parametrize(
    ("part", "dtype", "is_fast"), [("f32", np.complex64, False), ("f64", np.complex128, True)]
)
def test_functions_agree_with_numpy(part, dtype, is_fast):
    text = "\n".join(elementwise(name, part) for name in ORACLES)
    library = pyopt.compile(text, opt_level=int(is_fast), fast_math=is_fast)
    info, random = np.finfo(dtype), np.random.default_rng(0)
    exponents = random.uniform(info.minexp, info.maxexp - 1, (400, 2, 1))
    exponents[:200] = random.uniform(-30, 5, (200, 2, 1))
    parts = random.uniform(-1, 1, (400, 2, 2)) * 2**exponents
    numbers = parts.astype(info.dtype).view(dtype)[..., 0]
    for name, oracle in ORACLES.items():
        rows = numbers[:200].copy() / 8 if name == "pow" else numbers.copy()
        with np.errstate(all="ignore"):
            expected = oracle(*rows.astype(np.clongdouble).T[: 1 + (name in (*BINARY, "pow"))])
        getattr(library, f"f_{name}")(rows.view(info.dtype), len(rows))
        in_range = (abs(expected) > info.tiny / info.eps) & (abs(expected) < info.max / 4)
        assert in_range.sum() > 100
        error = abs(rows[in_range, 0] - expected[in_range]) / abs(expected[in_range])
        assert error.max() < info.eps * (100 if name == "pow" else 6), name


SPECIAL = """func.func @main() {
  %zero = complex.constant [0.0, 0.0] : complex<f64>
  %one = complex.constant [1.0, 1.0] : complex<f64>
  %far = complex.constant [1.0e3, 0.0] : complex<f64>
  %cut = complex.constant [-4.0, -0.0] : complex<f64>
  %four = arith.constant 4 : i32
  %narrow = complex.constant [300.0 : f16, 400.0 : f16] : complex<f16>
  %r0 = complex.div %one, %zero : complex<f64>
  %r1 = complex.exp %far fastmath<contract> : complex<f64>
  %r2 = complex.sqrt %cut : complex<f64>
  %r3 = complex.pow %zero, %one : complex<f64>
  %r4 = complex.powi %one, %four : complex<f64>, i32
  %r5 = complex.tanh %far : complex<f64>
  %bits = complex.bitcast %one : complex<f64> to i128
  %r6 = complex.bitcast %bits : i128 to complex<f64>
  PRINTS
  %length = complex.abs %narrow : complex<f16>
  vector.print %length : f16
  %same = complex.eq %one, %r6 : complex<f64>
  vector.print %same : i1
  return
}""".replace(
    "PRINTS",
    "\n".join(
        f"%{part}{n} = complex.{part} %r{n} : complex<f64>\nvector.print %{part}{n} : f64"
        for n in range(7)
        for part in ("re", "im")
    ),
)


def test_special_values():
    assert (
        " ".join(command(SPECIAL, "--run").split()) == "inf inf inf 0 0 -2 0 0 -4 0 1 0 1 1 500 1"
    )


@needs_mlir
def test_mlir_prints_it_alike():
    assert command(SPECIAL).strip() == mlir_opt(SPECIAL).strip()
