"""Minimizes the Rosenbrock function with SciPy, from a compiled function and its gradient."""

import numpy as np
from scipy.optimize import minimize

import pyopt

ROSENBROCK = """
func.func @rosenbrock(%x: memref<?xf64>) -> f64 {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
  %hundred = arith.constant 100.0 : f64
  %n = memref.dim %x, %c0 : memref<?xf64>
  %total = affine.for %i = 1 to %n iter_args(%sum = %zero) -> f64 {
    %a = affine.load %x[%i - 1] : memref<?xf64>
    %b = affine.load %x[%i] : memref<?xf64>
    %a2 = arith.mulf %a, %a : f64
    %valley = arith.subf %b, %a2 : f64
    %valley2 = arith.mulf %valley, %valley : f64
    %steep = arith.mulf %hundred, %valley2 : f64
    %slope = arith.subf %one, %a : f64
    %slope2 = arith.mulf %slope, %slope : f64
    %term = arith.addf %steep, %slope2 : f64
    %more = arith.addf %sum, %term : f64
    affine.yield %more : f64
  }
  return %total : f64
}
"""

rosenbrock = pyopt.compile(ROSENBROCK, fast_math=True).rosenbrock
start = np.zeros(50)
found = minimize(rosenbrock.value_and_grad(), start, jac=True, method="L-BFGS-B")
print(f"from {rosenbrock(start):.1f} to {found.fun:.1e} in {found.nit} iterations")
print(f"the minimum is at {found.x.mean():.3f} in each coordinate")
