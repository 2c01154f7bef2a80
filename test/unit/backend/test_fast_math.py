"""The inline math functions keep their documented error bounds, and LLVM can vectorize them."""

import platform
import re

import measure_math_error as measure
import numpy as np
import pytest

from pyopt import backend
from pyopt.passes.options import CompileOptions
from pyopt.syntax import parse_module

BOUNDS = {
    "exp": 2.5,
    "exp2": 2.5,
    "expm1": 3,
    "log": 1,
    "log2": 2,
    "log1p": 1,
    "tanh": 3,
    "sin": 3.5,
    "cos": 3.5,
}
BASELINE_CPU = "x86-64" if platform.machine() == "x86_64" else "generic"


@pytest.mark.parametrize(
    ("lanes", "opt_level", "cpu"), [(0, 0, None), (0, 3, None), (3, 1, None), (8, 1, BASELINE_CPU)]
)
def test_error_bounds(lanes, opt_level, cpu):
    apply = measure.compile_functions(lanes, opt_level=opt_level, cpu=cpu)
    has_wider_type = np.finfo(np.longdouble).nmant > 52
    for dtype in (np.float32, np.float64)[: 1 + has_wider_type]:
        x = measure.arguments(dtype, 3000)
        for name, bound in BOUNDS.items():
            error = measure.errors(name, x, apply(name, x))
            assert error.max() <= bound, f"{name}({x[error.argmax()]!r})"


def test_llvm_vectorizes_scalar_loops():
    options = CompileOptions(opt_level=3, target="x86_64-linux-gnu", cpu="x86-64-v3")
    text = backend.emit(parse_module(measure.mapping_module(0)), "llvm", options).decode()
    bodies = re.findall(r"(?s)define void @\w+_f(?:32|64)\(.*?\n}", text)
    assert len(bodies) == 2 * len(BOUNDS)
    assert all(re.search(r"store <[48] x ", body) for body in bodies)
