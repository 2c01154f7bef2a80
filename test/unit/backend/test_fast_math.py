"""The inline math functions keep their documented error bounds, and LLVM can vectorize them."""

import ctypes
import ctypes.util
import platform
import re

import measure_math_error as measure
import numpy as np
import pytest

import pyopt
from pyopt import backend
from pyopt.passes.options import CompileOptions
from pyopt.syntax import parse_module

BOUNDS = {
    1: "log log1p log10 cbrt",
    1.5: "acos erf",
    2: "log2 asinh powf",
    2.5: "exp exp2 asin atan atan2 acosh atanh",
    3: "expm1 tanh cosh",
    3.5: "sin cos sinh",
    6: "tan",
    7: "erfc",
}
BOUND_OF = {name: bound for bound, names in BOUNDS.items() for name in names.split()}
BASELINE_CPU = "x86-64" if platform.machine() == "x86_64" else "generic"


@pytest.mark.parametrize(
    ("lanes", "opt_level", "cpu"), [(0, 0, None), (3, 1, None), (8, 1, BASELINE_CPU)]
)
def test_error_bounds(lanes, opt_level, cpu):
    apply = measure.compile_functions(lanes, opt_level=opt_level, cpu=cpu)
    has_wider_type = np.finfo(np.longdouble).nmant > 52
    for dtype in (np.float32, np.float64)[: 1 + has_wider_type]:
        for name in measure.FUNCTIONS:
            operands = measure.operands_for(name, dtype, 1000)
            error = measure.errors(name, operands, apply(name, *operands))
            assert error.max() <= BOUND_OF[name], (name, [x[error.argmax()] for x in operands])


def test_llvm_vectorizes_scalar_loops():
    options = CompileOptions(opt_level=3, target="x86_64-linux-gnu", cpu="x86-64-v3")
    text = backend.emit(parse_module(measure.mapping_module(0)), "llvm", options).decode()
    bodies = re.findall(r"(?s)define void @\w+_f(?:32|64)\(.*?\n}", text)
    assert len(bodies) == 2 * len(measure.FUNCTIONS)
    assert all(re.search(r"store <[248] x ", body) for body in bodies)


EXPONENTS = (-32.0, -3.0, -1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 2.5, 3.0)
QUOTIENTS = {
    "%r = math.rsqrt %x : T": lambda x: 1 / np.sqrt(x),
    "%r = math.sqrt %x : T": np.sqrt,
    "%s = math.sqrt %x : T\n%r = arith.divf %three, %s : T": lambda x: 3 / np.sqrt(x),
    "%r = arith.divf %three, %x : T": lambda x: 3 / x,
    "%r = arith.divf %x, %three : T": lambda x: x / 3,
    **{
        f"%e = arith.constant {e} : T\n%r = math.powf %x, %e : T": (
            lambda x, e=e: np.array([libm_pow(each, e) for each in x])
        )
        for e in EXPONENTS
    },
}


def libm_pow(x, y):
    power = ctypes.CDLL(ctypes.util.find_library("m")).pow
    power.restype, power.argtypes = ctypes.c_double, [ctypes.c_double] * 2
    return power(x, y)


@pytest.mark.parametrize(
    ("type_", "dtype", "opt_level"),
    [
        ("f32", np.float32, 3),
        ("f64", np.float64, 0),
        ("f16", np.float16, 1),
    ],
)
def test_roots_powers_and_quotients_keep_their_special_values(type_, dtype, opt_level):
    rows = "".join(
        f"""affine.for %i = 0 to 32 {{
          %x = affine.load %in[%i] : memref<32xT>
          {body}
          affine.store %r, %out[{row}, %i] : memref<?x32xT>
        }}"""
        for row, body in enumerate(QUOTIENTS)
    )
    text = f"""func.func @f(%in: memref<32xT> {{llvm.noalias}}, %out: memref<?x32xT>) {{
      %three = arith.constant 3.0 : T
      {rows}
      return
    }}""".replace("T", type_)
    tiny = np.finfo(dtype).smallest_normal / 4
    x = np.resize(np.array([0, -0.0, np.inf, -np.inf, np.nan, tiny, 1.25, -1.25], dtype), 32)
    out = np.zeros((len(QUOTIENTS), 32), dtype)
    pyopt.compile(text, opt_level=opt_level, fast_math=True).f(x, out)
    with np.errstate(all="ignore"):
        for (body, reference), got in zip(QUOTIENTS.items(), out, strict=True):
            expected = reference(x.astype(np.float64)).astype(dtype)
            np.testing.assert_allclose(got, expected, 16 * np.finfo(dtype).eps, err_msg=body)


@pytest.mark.parametrize("opt_level", [0, 3])
def test_a_square_is_a_product_without_fast_math(opt_level):
    text = """func.func @f(%x: f64) -> f64 {
      %two = arith.constant 2.0 : f64
      %r = math.powf %x, %two : f64
      return %r : f64
    }"""
    assert b"pow" not in backend.emit(parse_module(text), "llvm", CompileOptions(opt_level))
    square = pyopt.compile(text, opt_level=opt_level).f
    assert [square(x) for x in (-0.1, 1e200, -np.inf)] == [0.1 * 0.1, np.inf, np.inf]
