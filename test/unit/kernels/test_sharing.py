"""Alike nests are compiled once, on any number of cores, and still compute the same."""

import os
import re
import subprocess

import numpy as np
import pytest
from benchmarks.networks import BATCH, network, weight_shapes

import pyopt
from pyopt import backend
from pyopt.dialects import func
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.ir import handling_diagnostics
from pyopt.kernels import passes, workers
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module, print_op

WIDTHS = (24,)
O3 = CompileOptions(opt_level=3, fast_math=True)
ROW = "memref<4096xf32>"
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def lowered(text, options=O3):
    module = parse_module(text, "in.mlir")
    run_standard_pipeline(module, options, native=True)
    return module


def kernels_of(module):
    return [function for function in module.find(func.FuncOp) if function.is_kernel]


def rows(*bodies, arguments=""):
    """A loop for each body on a line of its own, with a call between them so that none join."""
    loops = "".join(
        f"affine.for %i = 0 to 4096 {{ {body} }} func.call @between() : () -> ()\n"
        for body in bodies
    )
    return f"""func.func private @between() attributes {{no_inline}} {{ return }}
      func.func @f(%a: {ROW}, %b: {ROW}, %c: {ROW}{arguments}) {{
      {loops} return }}"""


def doubled(source, target):
    return (
        f"%x = affine.load %{source}[%i] : {ROW} %y = arith.addf %x, %x : f32 "
        f"affine.store %y, %{target}[%i] : {ROW}"
    )


def test_a_deep_network_has_the_right_gradient():
    depth, rng = 6, np.random.default_rng(0)
    shapes = [shape for n, m in weight_shapes(depth, WIDTHS) for shape in ((n, m), (m,))]
    weights = [rng.normal(0, 0.2, shape).astype(np.float32) for shape in shapes]
    start, seed = rng.normal(size=(2, BATCH, WIDTHS[0])).astype(np.float32)
    found = pyopt.compile(network(depth, WIDTHS), fast_math=True).gradient(start, *weights, seed)
    layers, slope, expected = [start], seed, []
    for w, b in zip(weights[::2], weights[1::2], strict=True):
        layers.append(np.tanh(layers[-1] @ w + b))
    for k in reversed(range(depth)):
        slope = slope * (1 - layers[k + 1] ** 2)
        expected[:0] = layers[k].T @ slope, slope.sum(0)
        slope = slope @ weights[2 * k].T
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


def test_more_layers_need_no_more_searches_or_kernels(monkeypatch):
    searched, schedule = [], passes.schedule
    monkeypatch.setattr(passes, "schedule", lambda *job: searched.append(1) or schedule(*job))
    counts = []
    for depth in (3, 12):
        searched.clear()
        counts.append((len(kernels_of(lowered(network(depth, WIDTHS)))), len(searched)))
    assert counts[0] == counts[1] and counts[0][0] >= 3


@pytest.mark.parametrize("kind", ["obj", "llvm"])
def test_the_output_is_the_same_on_any_number_of_cores(kind, monkeypatch):
    monkeypatch.setattr(workers, "_allowed", "processes")
    outputs = set()
    for cores in (1, 3):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, n=cores: range(n), raising=False)
        outputs.add(backend.emit(lowered(network(5, WIDTHS)), kind, O3))
    assert len(outputs) == 1


@pytest.mark.parametrize("settings", [{}, {"debug_info": True}, {"sanitize": True}, {"threads": 2}])
def test_one_object_links_and_shows_only_its_public_names(settings, tmp_path):
    sine = doubled("a", "b").replace("arith.addf %x, %x", "math.sin %x fastmath<fast>")
    main = f"""memref.global "private" @ones : {ROW} = dense<1.0>
      func.func @main() -> i32 {{
        %a = memref.get_global @ones : {ROW} %b = memref.alloc() : {ROW} %c = memref.alloc() : {ROW}
        func.call @f(%a, %b, %c) {{no_inline}} : ({ROW}, {ROW}, {ROW}) -> ()
        %x = affine.load %b[4095] : {ROW} %status = arith.fptosi %x : f32 to i32
        return %status : i32 }}"""
    options = O3._replace(memref_abi="bare", **settings)
    module = lowered(rows(sine, doubled("b", "c"), *[doubled("c", "b")] * 15) + main, options)
    assert len(kernels_of(module)) >= 2
    (tmp_path / "f.o").write_bytes(backend.emit(module, "obj", options))
    run = {"cwd": tmp_path, "capture_output": True, "text": True}
    assert subprocess.run(["cc", "f.o", "-lm", "-fopenmp"], **run).stderr == ""
    assert subprocess.run(["./a.out"], **run).returncode == int(4 * np.sin(1))
    symbols = subprocess.run(["nm", "-g", "--defined-only", "f.o"], **run).stdout
    assert symbols.split()[2::3] == ["f", "main"]


@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "arm64-apple-darwin"])
def test_other_machines_get_one_object_too(target):
    options = O3._replace(target=target)
    image = backend.emit(
        lowered(rows(doubled("a", "b"), doubled("b", "c")), options), "obj", options
    )
    assert image.count(b"local.f.nest1\0") == 1
    assert image[:4] == (b"\xcf\xfa\xed\xfe" if "apple" in target else b"\x7fELF")


def test_a_shared_kernel_tests_for_overlap_at_each_call():
    text = rows(doubled("a", "b"), doubled("b", "c"))
    assert len(kernels_of(lowered(text))) == 1
    memory = np.ones((2, 3 * 4096), np.float32)
    for level, row in zip((0, 3), memory, strict=True):
        pyopt.compile(text, opt_level=level).f(row[8192:], row[:4096], row[1:4097])
    assert np.array_equal(*memory) and memory[1, 4] == 32


def test_a_kernel_is_told_what_does_not_alias():
    text = rows(doubled("a", "b"), doubled("b", "c")).replace(
        f"%b: {ROW}", f"%b: {ROW} {{llvm.noalias, llvm.align = 64}}"
    )
    code = backend.emit(lowered(text), "llvm", O3).decode()
    headers = re.findall(r"define internal .*@local.f.nest.*", code)
    assert len(headers) == 2 and all("noalias" in h and "align 64" in h for h in headers)
    assert "ptrtoint" not in code


def test_a_small_nest_in_a_loop_is_not_called():
    small = f"affine.for %j = 0 to 64 {{ {doubled('a', 'b').replace('%i', '%j')} }}"
    inner = f"{small} func.call @between() : () -> ()"
    assert kernels_of(lowered(rows(inner, inner))) == []


def test_each_nest_of_a_kernel_is_reported_at_its_own_place(capsys):
    text = rows(doubled("a", "b"), doubled("b", "c"), doubled("a", "b"))
    told = lowered(text, O3._replace(print_schedule=True))
    reports = re.findall(r"in.mlir:(\d+):.*\n.*\n *S0: (\w)", capsys.readouterr().err)
    assert reports == [("3", "b"), ("4", "c"), ("5", "b")]
    assert print_op(told) == print_op(lowered(text))


def test_a_nest_past_the_limits_is_named_and_costs_the_others_nothing(monkeypatch):
    monkeypatch.setattr("pyopt.loops.scheduler._SEARCH_BUDGET", 300)
    wide = " ".join(re.sub("%([xy])", rf"%\g<1>{n}", doubled("a", "b")) for n in range(30))
    module = parse_module(rows(wide, wide, *[doubled("b", "c")] * 5), "in.mlir")
    remarks = []
    with handling_diagnostics(remarks.append):
        run_pipeline(module, "schedule-loops", O3._replace(remarks=True))
    assert [remark.loc.position.line for remark in remarks] == [3, 4]
    assert "stopped at its limit" in remarks[0].message
    (*_, function) = module.find(func.FuncOp)
    choices = [op for op in function.body.entry.ops if op.name == "scf.if"]
    assert len(choices) == 5


def test_a_failed_check_names_the_nest_that_failed():
    def quotient(divisor):
        return (
            f"%n = arith.index_cast %i : index to i32 %q = arith.divsi %n, %{divisor} : i32 "
            f"%x = arith.sitofp %q : i32 to f32 affine.store %x, %a[%i] : {ROW}"
        )

    library = pyopt.compile(rows(quotient("d"), quotient("e"), arguments=", %d: i32, %e: i32"))
    with pytest.raises(ZeroDivisionError, match=":4:"):
        library.f(*np.zeros((3, 4096), np.float32), 1, 0)


def test_a_schedule_numbered_by_its_run_or_by_its_kernel_can_be_pinned():
    square = "memref<64x64xf32>"
    text = f"""func.func @f(%a: {square} {{llvm.noalias}}, %c: {square}, %z: f32) {{
      affine.for %i = 0 to 64 {{ affine.for %j = 0 to 64 {{
        affine.store %z, %c[%i, %j] : {square} }} }}
      affine.for %i = 0 to 64 {{ affine.for %j = 0 to 64 {{ affine.for %k = 0 to 64 {{
        %x = affine.load %a[%i, %k] : {square} %y = affine.load %c[%i, %j] : {square}
        %s = arith.addf %x, %y : f32 affine.store %s, %c[%i, %j] : {square} }} }}
      }} {{pyopt.schedule = "STATEMENT: vectorize(j, 2)"}}
      return }}"""
    for statement in ("S0", "S1"):
        pinned, c = text.replace("STATEMENT", statement), np.zeros((64, 64), np.float32)
        assert "vector<2xf32>" in print_op(lowered(pinned))
        pyopt.compile(pinned).f(np.ones_like(c), c, 1.0)
        assert (c == 65).all()
