"""Loops over complex numbers, scheduled and differentiated, against C's own arithmetic."""

import subprocess

import pytest
from autodiff_support import request
from support import pyopt

C = "complex<f64>"
V, M = f"memref<?x{C}>", f"memref<?x?x{C}>"
ARGUMENTS = "%x, %dx, %start, %seed", f"{V}, {V}, {C}, {C}"
REQUEST = request(
    "autodiff", "chain", *ARGUMENTS, C, "dup active", "activenoneed", ", atomic_add = ATOMIC"
)
PROGRAM = f"""
func.func @gemm(%a: {M}, %b: {M}, %c: {M}) {{
  linalg.matmul ins(%a, %b : {M}, {M}) outs(%c : {M})
  return
}}
func.func @chain(%x: {V}, %start: {C}) -> {C} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f64
  %n = memref.dim %x, %c0 : {V}
  %product = affine.for %i = 0 to %n iter_args(%p = %start) -> {C} {{
    %z = affine.load %x[%i] : {V}
    %length = complex.abs %z : {C}
    %is_long = arith.cmpf ogt, %length, %one : f64
    %next = scf.if %is_long -> {C} {{
      %q = complex.div %p, %z : {C}
      scf.yield %q : {C}
    }} else {{
      %q = complex.mul %p, %z : {C}
      scf.yield %q : {C}
    }}
    affine.yield %next : {C}
  }}
  %total = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%product) -> {C} {{
    %z = memref.load %x[%i] : {V}
    %e = complex.exp %z : {C}
    scf.reduce(%e : {C}) {{
    ^bb0(%l: {C}, %r: {C}):
      %s = complex.add %l, %r : {C}
      scf.reduce.return %s : {C}
    }}
  }}
  return %total : {C}
}}
func.func @gradient(%x: {V}, %dx: {V}, %start: {C}, %seed: {C}) -> {C} {{
  %d = {REQUEST}
  return %d : {C}
}}
func.func @flip(%z: complex<f32>) -> complex<f32> {{
  %r = complex.conj %z : complex<f32>
  return %r : complex<f32>
}}"""
CALLER = r"""
#include "program.h"
#include <assert.h>
#include <complex.h>
enum { N = 37 };
static double complex a[N][N], b[N][N], c[N][N], dx[N];
static void expect(double complex found, double complex wanted) {
  assert(cabs(found - wanted) <= 1e-12 * (1 + cabs(wanted)));
}
int main(void) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      a[i][j] = ccos(i + j + 0.7 * I), b[i][j] = csin(i - 2 * j + 0.3 * I), c[i][j] = i + j * I;
  gemm(*a, N, N, *b, N, N, *c, N, N);
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      double complex sum = i + j * I;
      for (int k = 0; k < N; k++) sum += a[i][k] * b[k][j];
      expect(c[i][j], sum);
    }
  double complex *x = a[1], start = 2 - I, seed = 0.5 + 3 * I, product = start, sum = 0;
  for (int i = 0; i < N; i++)
    product *= cabs(x[i]) > 1 ? 1 / x[i] : x[i], sum += cexp(x[i]);
  expect(chain(x, N, 2, -1), product + sum);
  expect(gradient(x, N, dx, N, 2, -1, 0.5, 3), seed * conj(product / start));
  for (int i = 0; i < N; i++)
    expect(dx[i], seed * conj((cabs(x[i]) > 1 ? -product : product) / x[i] + cexp(x[i])));
  expect(flip(1, 2), 1 - 2 * I);
}"""


@pytest.mark.parametrize(("flags", "atomic"), [("-O0", "true"), ("-O3 --fast-math", "false")])
def test_c_calls_them_through_the_header(tmp_path, flags, atomic):
    for kind, name in (("obj", "program.o"), ("header", "program.h")):
        options = [*flags.split(), "--memref-abi=bare", f"--emit={kind}", "-o", tmp_path / name]
        pyopt(PROGRAM.replace("ATOMIC", atomic), *options)
    (tmp_path / "main.c").write_text(CALLER)
    subprocess.run(["cc", "main.c", "program.o", "-lm"], cwd=tmp_path, check=True)
    subprocess.run(["./a.out"], cwd=tmp_path, check=True)
