"""A load under a mask sees memory as it was before a later store."""

import numpy as np
import pytest

import pyopt

B, V, MASK = "memref<?xf64>", "vector<4xf64>", "vector<4xi1>"
BODIES = {
    "scalars": f"""affine.for %i = 0 to %n {{
      %x = affine.load %new[%i] : {B}
      %is_due = arith.cmpf ogt, %x, %half : f64
      %r = scf.if %is_due -> f64 {{
        %old = affine.load %a[%i] : {B}
        affine.store %x, %a[%i] : {B}
        scf.yield %old : f64
      }} else {{
        scf.yield %half : f64
      }}
      affine.store %r, %out[%i] : {B}
    }}""",
    "vectors": f"""%halves = vector.broadcast %half : f64 to {V}
    affine.for %i = 0 to %n step 4 {{
      %x = vector.load %new[%i] : {B}, {V}
      %is_due = arith.cmpf ogt, %x, %halves : {V}
      %old = vector.maskedload %a[%i], %is_due, %x : {B}, {MASK}, {V} into {V}
      vector.maskedstore %a[%i], %is_due, %x : {B}, {MASK}, {V}
      %r = arith.select %is_due, %old, %halves : {MASK}, {V}
      vector.store %r, %out[%i] : {B}, {V}
    }}""",
}


def program(body):
    arrays = ", ".join(f"%{name}: {B} {{llvm.noalias}}" for name in ("a", "new", "out"))
    return f"""func.func @f({arrays}, %n: index) {{
      %half = arith.constant 0.5 : f64
      {body}
      return
    }}"""


@pytest.mark.parametrize("opt_level", [1, 2, 3])
@pytest.mark.parametrize("name", BODIES)
def test_an_exchange_under_a_condition(name, opt_level):
    old, new, out = np.arange(72.0) + 100, np.sin(np.arange(72.0)), np.zeros(72)
    pyopt.compile(program(BODIES[name]), opt_level=opt_level).f(a := old.copy(), new, out, 72)
    assert np.array_equal(out, np.where(new > 0.5, old, 0.5))
    assert np.array_equal(a, np.where(new > 0.5, new, old))
