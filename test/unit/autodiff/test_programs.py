"""Whole programs: some with known output, and random ones on which the modes must agree."""

import re
from pathlib import Path

import numpy as np
import pytest
from fuzz_derivatives import check_program

from pyopt import backend
from pyopt.driver.checks.isolation import run_isolated
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.ir import verify
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module

KNOWN = sorted((Path(__file__).parents[2] / "autodiff" / "Inputs").glob("*.mlir"))


@pytest.mark.parametrize("path", KNOWN, ids=lambda path: path.stem)
def test_known_output(path):
    text, options = path.read_text(), CompileOptions()
    module = parse_module(text)
    run_pipeline(module, "enzyme", options)
    verify(module)
    run_standard_pipeline(module, options, native=True)
    printed = run_isolated(lambda: backend.run_entry_point(module, options), 300).printed
    expected = " ".join(re.findall(r"// EXPECT: (.*)", text))
    found, wanted = (np.array(numbers.split(), float) for numbers in (printed, expected))
    np.testing.assert_allclose(found, wanted, rtol=2e-5, atol=1e-9)


@pytest.mark.parametrize("seed", [*range(30), 219, 221, 3254])
def test_random_program(seed):
    assert check_program(seed) > 0
