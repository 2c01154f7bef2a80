"""A loop that never runs may be all that keeps a size from being negative."""

import numpy as np
import pytest

import pyopt

B, T = "memref<?xf64>", "tensor<?xf64>"
TAIL = "memref<?xf64, strided<[1], offset: 1>>"
BODIES = {
    "buffer": f"""%t = memref.alloc(%less) : {B}
        linalg.fill ins(%sum : f64) outs(%t : {B})
        %v = memref.load %t[%at] : {B}
        memref.dealloc %t : {B}""",
    "tensor": f"""%t = tensor.splat %sum[%less] : {T}
        %u = tensor.insert %x into %t[%half] : {T}
        %v = tensor.extract %u[%at] : {T}""",
    "empty": f"""%e = tensor.empty(%less) : {T}
        %t = linalg.fill ins(%sum : f64) outs(%e : {T}) -> {T}
        %u = tensor.insert %x into %t[%half] : {T}
        %v = tensor.extract %u[%at] : {T}""",
    "view": f"""%t = memref.subview %m[1][%less][1] : {B} to {TAIL}
        %v = memref.load %t[%at] : {TAIL}""",
}


@pytest.mark.parametrize("opt_level", [0, 2])
@pytest.mark.parametrize("name", BODIES)
def test_nothing_that_leaves_an_empty_loop_fails(name, opt_level):
    f = pyopt.compile(
        f"""func.func @f(%m: {B}) -> f64 {{
          %c0 = arith.constant 0 : index
          %zero = arith.constant 0.0 : f64
          %n = memref.dim %m, %c0 : {B}
          %less = affine.apply affine_map<()[n] -> (n - 1)>()[%n]
          %r = affine.for %i = 0 to %n iter_args(%sum = %zero) -> f64 {{
            %half = affine.apply affine_map<(i) -> (i floordiv 2)>(%i)
            %at = affine.apply affine_map<(i) -> (i mod 2)>(%i)
            %x = affine.load %m[%i] : {B}
            {BODIES[name]}
            %next = math.fma %v, %v, %x : f64
            affine.yield %next : f64
          }}
          return %r : f64
        }}""",
        opt_level=opt_level,
    ).f
    assert f(np.zeros(0)) == 0
    assert f.grad()(np.zeros(0)).shape == (0,)
