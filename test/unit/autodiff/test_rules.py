"""Each op's derivative in both modes, against central differences."""

import re

import numpy as np
import pytest

import pyopt
from pyopt.dialects import arith, func, linalg
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module

B, T, V, M = "memref<8xf64>", "tensor<8xf64>", "vector<8xf64>", "tensor<2x4xf64>"
DUP = "#enzyme.activity<enzyme_dup>"
UNARY = (
    *("absf", "acos", "asin", "asinh", "atan", "atanh", "cbrt", "ceil", "cos", "cosh", "erf"),
    *("erfc", "exp", "exp2", "expm1", "floor", "log", "log10", "log1p", "log2", "round"),
    *("roundeven", "rsqrt", "sin", "sinh", "sqrt", "tan", "tanh", "trunc"),
)
BINARY = (
    *("math.atan2", "math.copysign", "math.powf", "arith.addf", "arith.subf", "arith.mulf"),
    *("arith.divf", "arith.remf", "arith.maximumf", "arith.maxnumf", "arith.minimumf"),
    "arith.minnumf",
)

# From %x and %y, which are vectors or tensors of 8 floats, to %r.
ON_VECTORS = {
    **{name: "%r = math." + name + " %x : V" for name in UNARY},
    **{name: "%r = " + name + " %x, %y : V" for name in BINARY},
    "acosh": "%e = math.exp %x : V  %r = math.acosh %e : V",
    "fma": "%f = math.fma %x, %y, %x : V  %r = vector.fma %f, %y, %x : V",
    "sincos": "%s, %c = math.sincos %x : V  %n = arith.negf %c : V  %r = arith.divf %s, %n : V",
    "clampf": "%l = arith.mulf %y, %y : V  %r = math.clampf %x to [%l, %y] : V",
    "fpowi": """%n = arith.constant dense<[0, 1, 2, 3, -1, -2, 4, 5]> : vector<8xi32>
        %r = math.fpowi %x, %n : V, vector<8xi32>""",
    "shuffle": "%r = vector.shuffle %x, %y [0, 0, 9, 3, 15, 9, 7, 1] : V, V",
    "strided slices": """%s = vector.extract_strided_slice %x
            {offsets = [2], sizes = [3], strides = [1]} : V to vector<3xf64>
        %r = vector.insert_strided_slice %s, %y {offsets = [4], strides = [1]}
            : vector<3xf64> into V""",
    "contract": """%p = vector.shape_cast %x : V to vector<2x4xf64>
        %t = vector.transpose %p, [1, 0] : vector<2x4xf64> to vector<4x2xf64>
        %u = vector.extract %p[1] : vector<4xf64> from vector<2x4xf64>
        %w = vector.extract %t[2] : vector<2xf64> from vector<4x2xf64>
        %c = vector.contract {indexing_maps = [affine_map<(i, k) -> (i, k)>,
            affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
            iterator_types = ["parallel", "reduction"]} %p, %u, %w
            : vector<2x4xf64>, vector<4xf64> into vector<2xf64>
        %o = vector.outerproduct %c, %u : vector<2xf64>, vector<4xf64>
        %m = vector.multi_reduction <maximumf>, %o, %u [0] : vector<2x4xf64> to vector<4xf64>
        %g = vector.broadcast %m : vector<4xf64> to vector<2x4xf64>
        %r = vector.shape_cast %g : vector<2x4xf64> to V""",
    "masks": """%m = vector.constant_mask [5] : vector<8xi1>
        %l = vector.maskedload %b[%c1], %m, %x : B, vector<8xi1>, V into V
        vector.maskedstore %a[%c1], %m, %l : B, vector<8xi1>, V
        %r = vector.load %a[%c0] : B, V""",
    "gather and scatter": """%m = vector.constant_mask [6] : vector<8xi1>
        %i = arith.constant dense<[3, 3, 0, 7, 1, 3, 2, 2]> : vector<8xi32>
        %r = vector.gather %a[%c0][%i], %m, %y : B, vector<8xi32>, vector<8xi1>, V into V
        vector.scatter %b[%c0][%i], %m, %x : B, vector<8xi32>, vector<8xi1>, V""",
    "transfers": """%p = vector.extract %y[0] : f64 from V
        %r = vector.transfer_read %a[%c1], %p : B, V
        vector.transfer_write %r, %b[%c1] : V, B""",
}
_MATRICES = """%p = tensor.expand_shape %x [[0, 1]] output_shape [2, 4] : T into M
    %q = tensor.expand_shape %y [[0, 1]] output_shape [2, 4] : T into M
"""
_FLATTENED = "\n%r = tensor.collapse_shape %m [[0, 1]] : M into T"
ON_TENSORS = {
    "elementwise": "%e = math.exp %x : T  %r = arith.mulf %e, %y : T",
    "softmax": _MATRICES
    + "%m = linalg.softmax dimension(1) ins(%p : M) outs(%q : M) -> M"
    + _FLATTENED,
    "matmul": _MATRICES
    + """%s = tensor.extract_slice %q[0, 1] [2, 2] [1, 2] : M to tensor<2x2xf64>
        %m = linalg.matmul ins(%s, %p : tensor<2x2xf64>, M) outs(%q : M) -> M"""
    + _FLATTENED,
    "convolution": """%k = tensor.extract_slice %y[0] [3] [1] : T to tensor<3xf64>
        %o = tensor.extract_slice %y[2] [6] [1] : T to tensor<6xf64>
        %c = linalg.conv_1d ins(%x, %k : T, tensor<3xf64>) outs(%o : tensor<6xf64>) -> tensor<6xf64>
        %v = tensor.extract %x[%c1] : T
        %r = tensor.pad %c low[1] high[1] {
        ^bb0(%i: index):
          tensor.yield %v : f64
        } : tensor<6xf64> to T""",
    "dynamic": """%n = arith.addi %c1, %size : index
        %u = tensor.extract_slice %x[0] [%n] [1] : T to tensor<?xf64>
        %l = scf.for %i = %c0 to %size step %c1 iter_args(%t = %u) -> tensor<?xf64> {
          %s = math.sin %t : tensor<?xf64>
          %z = arith.mulf %s, %u : tensor<?xf64>
          scf.yield %z : tensor<?xf64>
        } {enzyme.enable_checkpointing = true, enzyme.binomial_checkpointing,
           enzyme.checkpoint_period = 2}
        %j = tensor.concat dim(0) %l, %u : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
        %r = tensor.cast %j : tensor<?xf64> to T""",
    "generate": """%v = tensor.extract %y[%c1] : T
        %s = tensor.splat %v : T
        %g = tensor.generate {
        ^bb0(%i: index):
          %e = tensor.extract %x[%i] : T
          %f = tensor.extract %s[%i] : T
          %h = arith.mulf %e, %f : f64
          tensor.yield %h : f64
        } : T
        %r = tensor.insert %v into %g[%c0] : T""",
    "forall": """%z = arith.constant dense<1.0> : T
        %r = scf.forall (%i) in (2) shared_outs(%o = %z) -> T {
          %s = tensor.extract_slice %x[%i] [3] [2] : T to tensor<3xf64>
          %e = math.sin %s : tensor<3xf64>
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %e into %o[%i] [3] [2] : tensor<3xf64> into T
          }
        }""",
    "pack": """%e = tensor.empty() : tensor<2x4xf64>
        %m = linalg.pack %x inner_dims_pos = [0] inner_tiles = [4] into %e : T -> M"""
    + _FLATTENED,
}
ON_MEMREFS = {
    "in place": "linalg.mul ins(%a, %b : B, B) outs(%a : B)  linalg.exp ins(%a : B) outs(%b : B)",
    "reshaped": """%p = memref.expand_shape %a [[0, 1]] output_shape [2, 4] : B into memref<2x4xf64>
        %t = memref.transpose %p (i, j) -> (j, i)
            : memref<2x4xf64> to memref<4x2xf64, strided<[1, 4]>>
        %q = memref.reinterpret_cast %b to offset: [0], sizes: [4, 2], strides: [2, 1]
            : B to memref<4x2xf64>
        linalg.square ins(%t : memref<4x2xf64, strided<[1, 4]>>) outs(%q : memref<4x2xf64>)""",
    "realloc": """%s = memref.alloc() : B
        memref.copy %a, %s : B to B
        %l = memref.realloc %s : B to memref<9xf64>
        %v = affine.load %l[7] : memref<9xf64>
        memref.dealloc %l : memref<9xf64>
        linalg.fill ins(%v : f64) outs(%b : B)""",
    "buffers between blocks": """cf.br ^make(%c0 : index)
        ^make(%i: index):
          %s = memref.alloc() : B
          affine.prefetch %a[0], read, locality<3>, data : B
          linalg.mul ins(%a, %b : B, B) outs(%s : B)
          %i1 = arith.addi %i, %c1 : index
          %flag = arith.index_cast %i : index to i32
          cf.switch %flag : i32, [default: ^use, 2: ^last]
        ^use:
          linalg.tanh ins(%s : B) outs(%a : B)
          memref.dealloc %s : B
          cf.br ^make(%i1 : index)
        ^last:
          memref.copy %s, %out : B to B
          memref.dealloc %s : B""",
    "narrow counter": """%i0 = arith.constant -3 : i8
        %i1 = arith.constant 100 : i8
        %i2 = arith.index_cast %size : index to i8
        scf.for %i = %i0 to %i1 step %i2 : i8 {
          %v = affine.load %a[0] : B
          %f = arith.sitofp %i : i8 to f64
          %w = math.atan2 %v, %f : f64
          %u = arith.addf %v, %w : f64
          %s = math.sin %u : f64
          affine.store %s, %a[0] : B
        }""",
}
FRAMES = (
    (ON_VECTORS, "%x = vector.load %a[%c0] : B, V  %y = vector.load %b[%c0] : B, V",
     "vector.store %r, %a[%c0] : B, V"),
    (ON_TENSORS, "%x = bufferization.to_tensor %a restrict : B to T\n"
     "%y = bufferization.to_tensor %b restrict : B to T",
     "bufferization.materialize_in_destination %r in writable %out : (T, B) -> ()"),
    (ON_MEMREFS, "", ""),
)  # fmt: skip
BODIES = {
    name: f"{first}\n{body}\n{last}"
    for table, first, last in FRAMES
    for name, body in table.items()
}


def program(body, width):
    shadow = B if width == 1 else f"memref<{width}x8xf64>"
    parameters = ", ".join(f"%{n}: B, %d{n}: {shadow}" for n in ("a", "b", "out"))
    text = f"""func.func @f(%a: B, %b: B, %out: B, %size: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body}
      return
    }}"""
    for op in ("autodiff", "fwddiff"):
        text += f"""
        func.func @{op}({parameters}, %size: index) {{
          enzyme.{op} @f(%a, %da, %b, %db, %out, %dout, %size) {{width = {width}, ret_activity = [],
            activity = [{DUP}, {DUP}, {DUP}, #enzyme.activity<enzyme_const>]
          }} : ({f"B, {shadow}, " * 3}index) -> ()
          return
        }}"""
    return re.sub(r"\b[BTVM]\b", lambda name: globals()[name[0]], text)


def check(name, width):
    library, rng = (
        pyopt.compile(program(BODIES[name], width), opt_level=0),
        np.random.default_rng(1),
    )
    point = rng.uniform(0.1, 0.9, (3, 8))
    directions, seeds = rng.normal(size=(2, 3, width, 8))

    def primal(at):
        library.f(*(at := at.copy()), 3)
        return at

    def derivative(function, shadows):
        at, shadows = point.copy(), shadows.copy()
        pairs = zip(at, shadows if width > 1 else shadows[:, 0], strict=True)
        function(*(array for pair in pairs for array in pair), 3)
        np.testing.assert_allclose(at, primal(point), rtol=1e-13)
        return shadows

    tangents, gradients = (
        derivative(library.fwddiff, directions),
        derivative(library.autodiff, seeds),
    )
    for lane in range(width):
        step = 1e-6 * directions[:, lane]
        differences = (primal(point + step) - primal(point - step)) / 2e-6
        np.testing.assert_allclose(tangents[:, lane], differences, rtol=1e-5, atol=1e-6)
        by_reverse = np.vdot(gradients[:, lane], directions[:, lane])
        assert by_reverse == pytest.approx(np.vdot(seeds[:, lane], tangents[:, lane]), rel=1e-10)


@pytest.mark.parametrize("name", BODIES)
def test_rule(name):
    check(name, width=1)


@pytest.mark.parametrize("name", ["absf", "masks", "matmul", "in place", "reshaped"])
def test_width(name):
    check(name, width=2)


@pytest.mark.parametrize("name", ["softmax", "matmul", "convolution", "in place"])
def test_structured_ops_stay_structured(name):
    module = parse_module(program(BODIES[name], 1))
    run_pipeline(module, "enzyme", CompileOptions())
    derivative = next(f for f in module.find(func.FuncOp) if f.sym_name == "diffef")
    products = derivative.find(arith.MulFOp)
    assert products
    assert all(isinstance(op.parent_op, linalg.StructuredOp) for op in products)
