"""Every float function has a form on a device, which ptxas takes and which gives libm's values."""

import numpy as np
import pytest
from gpu_support import assemble, needs_ptxas, run_test
from support import pyopt as command

import pyopt
from pyopt.backend.llvm.machine import TargetMachine
from pyopt.ir import FLOAT_LIKE, all_op_classes

IRREGULAR = ("math.clampf", "arith.extf", "arith.truncf")
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -3.0, np.inf, -np.inf, np.nan]


def float_functions():
    for name, cls in all_op_classes().items():
        groups = (*cls.schema.operands, *cls.schema.results)
        is_on_floats = all(group.constraint is FLOAT_LIKE for group in groups)
        is_plain = len(cls.schema.results) == 1 and name not in IRREGULAR and "scaling" not in name
        if name.startswith(("math.", "arith.")) and is_on_floats and is_plain:
            yield name, len(cls.schema.operands)


FUNCTIONS = dict(float_functions())


def table_of_values(type_, in_kernel=True):
    """Row n of %out gets function n of each pair of %x and %y."""
    row, table = f"memref<?x{type_}>", f"memref<?x?x{type_}>"
    body = f"%a = memref.load %x[%i] : {row}\n%b = memref.load %y[%i] : {row}\n" + "".join(
        f"%r{n} = {name} {', '.join(['%a', '%b', '%a'][:arity])} : {type_}\n"
        f"%c{n} = arith.constant {n} : index\nmemref.store %r{n}, %out[%c{n}, %i] : {table}\n"
        for n, (name, arity) in enumerate(FUNCTIONS.items())
    )
    launch = f"""gpu.launch blocks(%i, %by, %bz) in (%gx = %count, %gy = %one, %gz = %one)
        threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {{ {body}
        gpu.terminator }}"""
    loop = f"scf.for %i = %zero to %count step %one {{ {body} }}"
    return f"""func.func @f(%xs: {row}, %ys: {row}, %results: {table}) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %count = memref.dim %xs, %zero : {row}
      %rows = memref.dim %results, %zero : {table}
      %x = memref.alloc(%count) : {row}
      %y = memref.alloc(%count) : {row}
      %out = memref.alloc(%rows, %count) : {table}
      memref.copy %xs, %x : {row} to {row}
      memref.copy %ys, %y : {row} to {row}
      {launch if in_kernel else loop}
      memref.copy %out, %results : {table} to {table}
      memref.dealloc %x : {row}
      memref.dealloc %y : {row}
      memref.dealloc %out : {table}
      return
    }}"""


@needs_ptxas
@pytest.mark.parametrize("type_", ["f16", "bf16", "f32", "f64", "vector<2xf32>"])
def test_math_needs_no_library(type_, tmp_path):
    assert {"math.sin", "math.powf", "arith.remf"} < set(FUNCTIONS)
    ptx = command(table_of_values(type_), "--emit=ptx")
    assert ".extern" not in ptx
    assemble(ptx, tmp_path)


def compare_with_libm(lowering):
    rng = np.random.default_rng(0)
    for dtype in (np.float16, np.float32, np.float64):
        info = np.finfo(dtype)
        ends = [*SPECIAL, info.max, info.tiny, info.smallest_subnormal]
        wide = np.ldexp(rng.uniform(-1, 1, (2, 500)), rng.integers(info.minexp, info.maxexp, 500))
        pairs = np.reshape(np.meshgrid(ends, ends), (2, -1))
        x, y = np.hstack([pairs, rng.uniform(-4, 4, (2, 500)), wide, wide[:, ::-1] * [[1], [0]]])
        x, y = x.astype(dtype), rng.permutation(y).astype(dtype)
        x[: pairs.shape[1]], y[: pairs.shape[1]] = pairs
        found, expected = np.empty((2, len(FUNCTIONS), len(x)), dtype)
        for results, in_kernel in ((found, True), (expected, False)):
            text = table_of_values(f"f{info.bits}", in_kernel)
            pyopt.compile(text, f"cse{lowering}", opt_level=0).f(x, y, results)
        for name, ours, theirs in zip(FUNCTIONS, found, expected, strict=True):
            error = 0 if name.startswith("arith.") else 6
            tolerance = {"rtol": error * info.eps, "atol": error * info.smallest_subnormal}
            np.testing.assert_allclose(ours, theirs, **tolerance, err_msg=f"{name} of {dtype}")


def test_the_device_computes_what_libm_does():
    run_test(compare_with_libm, "cuda")


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_huge_angles_are_reduced_exactly(name, monkeypatch):
    monkeypatch.setattr(TargetMachine, "is_device", True)
    source = f"func.func @f(%x: f64) -> f64 {{\n%y = math.{name} %x : f64\nreturn %y : f64\n}}"
    function = pyopt.compile(source, opt_level=0).f
    rng = np.random.default_rng(0)
    angles = np.ldexp(rng.uniform(-2, 2, 2000), rng.integers(0, 1023, 2000))
    angles = [*angles, np.finfo(float).max]
    found = np.array([function(angle) for angle in angles])
    np.testing.assert_array_max_ulp(found, getattr(np, name)(angles), 5)
    if name == "cos":  # the double that lies closest to a zero
        closest = function(np.ldexp(6381956970095103, 797))
        np.testing.assert_array_max_ulp(closest, -4.687165924254628e-19, 2)
    assert np.isnan([function(np.inf), function(np.nan)]).all()
