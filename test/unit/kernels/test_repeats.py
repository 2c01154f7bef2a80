"""The layers that a program repeats are lowered once, and still compute the same."""

import numpy as np
import pytest
from benchmarks.networks import network

import pyopt
from pyopt.dialects import func
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.ir import LoopLike
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module, print_op

O3 = CompileOptions(opt_level=3, fast_math=True)
M = "memref<16x16xf32>"


def lowered(text, options):
    """The module, and how many loops its scheduling had to look at."""
    module, loops = parse_module(text, "in.mlir"), []

    def run(step, root, options):
        if step.pass_.name == "schedule-loops":
            loops.extend(root.find(LoopLike))
        step.run(root, options)

    run_standard_pipeline(module, options, native=True, run=run)
    return module, len(loops)


def test_more_layers_make_no_more_loops():
    (_, few), (module, many) = (lowered(network(depth, (24,)), O3) for depth in (6, 12))
    assert few == many
    assert [f.sym_name for f in module.find(func.FuncOp) if not f.is_kernel] == ["gradient"]


def test_sharing_changes_no_kernel():
    def calls(options):
        module, _ = lowered(network(6, (24, 40)), options)
        kernels = {f.sym_name: f for f in module.find(func.FuncOp) if f.is_kernel}
        for kernel in kernels.values():
            kernel.sym_name = "kernel"
        return [print_op(kernels[call.callee]) for call in module.find(func.CallOp)]

    assert calls(O3) == calls(O3._replace(debug_info=True))  # which keeps the layers apart


def layer(k, source, target, last=""):
    """`target = source @ w + source`, through a buffer of its own."""
    return f"""%t{k} = memref.alloc() : {M}
      linalg.fill ins(%zero : f32) outs(%t{k} : {M})
      linalg.matmul ins(%{source}, %w : {M}, {M}) outs(%t{k} : {M})
      linalg.add ins(%t{k}, %{source} : {M}, {M}) outs(%{target} : {M})
      memref.dealloc %t{k} : {M} {last}
    """


def function(body):
    return f"""func.func @f(%w: {M}, %a: {M}, %b: {M}, %n: i32) {{
      %zero = arith.constant 0.0 : f32 {body} return }}"""


def shared(text):
    module = parse_module(text, "in.mlir")
    run_pipeline(module, "outline-repeats", O3)
    return module


CHAIN = function("".join(layer(k, *("ab", "ba")[k % 2]) for k in range(4)))
# Each layer frees the buffer that it has read, before it is done.
FREEING = function(
    "".join(f"%h{k} = memref.alloc() : {M}\n" for k in range(5))
    + f"memref.copy %a, %h0 : {M} to {M}\n"
    + "".join(
        layer(k, f"h{k}", f"h{k + 1}", f"memref.dealloc %h{k} : {M}")
        + f"linalg.add ins(%h{k + 1}, %b : {M}, {M}) outs(%b : {M})\n"
        for k in range(4)
    )
    + f"memref.dealloc %h4 : {M}"
)


@pytest.mark.parametrize("text", [CHAIN, FREEING], ids=["chain", "freeing"])
@pytest.mark.parametrize("distance", [256, 3], ids=["apart", "overlapping"])
def test_shared_layers_compute_the_same(text, distance):
    module = shared(text)
    assert len(module.find(func.CallOp)) >= 3
    start = np.random.default_rng(0).uniform(-0.1, 0.1, 3 * 256).astype(np.float32)
    results = []
    for program, settings in ((text, {"opt_level": 0}), (print_op(module), {"opt_level": 3})):
        results.append(memory := start.copy())
        w, a, b = (memory[at : at + 256].reshape(16, 16) for at in (0, 256, 256 + distance))
        pyopt.compile(program, **settings).f(w, a, b, 1)
    np.testing.assert_allclose(*results, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "last",
    [
        '%c{k} = arith.constant true cf.assert %c{k}, "names its line"',
        "%x{k} = memref.load %b[%i, %i] : " + M + " %y{k} = arith.fptosi %x{k} : f32 to i32 "
        "%q{k} = arith.divsi %n, %y{k} : i32",
    ],
    ids=["assertion", "division"],
)
def test_a_layer_that_may_fail_stays_in_its_place(last):
    layers = "".join(layer(k, "a", "b", last.format(k=k)) for k in range(4))
    assert not shared(function(f"%i = arith.constant 0 : index {layers}")).find(func.CallOp)
