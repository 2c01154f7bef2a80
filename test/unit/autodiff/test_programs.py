"""Whole programs: some with known output, and random ones on which the modes must agree."""

import re
from pathlib import Path

import numpy as np
import pytest
from fuzz_derivatives import check_point, check_program, compile_derivatives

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


def test_a_tensor_that_a_branch_in_two_loops_tapes_is_freed():
    program = """func.func @f(%x: f64, %y: f64, %a: memref<6xf64>, %b: memref<6xf64>,
        %k: memref<6xf64>, %n: index) -> f64 {
      %r = affine.for %t = 0 to 3 iter_args(%u = %x) -> f64 {
        %least = affine.parallel (%i) = (0) to (6) reduce ("minimumf") -> f64 {
          %old = affine.load %a[%i] : memref<6xf64>
          %is_less = arith.cmpf olt, %old, %u : f64
          %new = scf.if %is_less -> f64 {
            %v = tensor.from_elements %old, %u, %y, %x, %u, %old : tensor<6xf64>
            %square = tensor.splat %u : tensor<6x6xf64>
            %w = linalg.matvec ins(%square, %v : tensor<6x6xf64>, tensor<6xf64>)
                outs(%v : tensor<6xf64>) -> tensor<6xf64>
            %z = linalg.matvec ins(%square, %w : tensor<6x6xf64>, tensor<6xf64>)
                outs(%w : tensor<6xf64>) -> tensor<6xf64>
            %one = tensor.extract %z[%n] : tensor<6xf64>
            scf.yield %one : f64
          } else {
            scf.yield %old : f64
          }
          %bounded = math.sin %new : f64
          affine.store %bounded, %a[%i] : memref<6xf64>
          affine.yield %bounded : f64
        }
        affine.yield %least : f64
      }
      return %r : f64
    }"""
    library, rng = compile_derivatives(program, CompileOptions(0)), np.random.default_rng(0)
    assert sum(check_point(library, rng, count) for count in range(6)) > 0
