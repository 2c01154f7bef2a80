"""The CUDA target without a device: PTX goes to ptxas, and host code to a mock of the driver."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from gpu_support import DRIVER, INPUTS, assemble, mock_driver, needs_ptxas, run_main, run_on_device
from support import pyopt as command

import pyopt
from pyopt import backend
from pyopt.ir import CompileError
from pyopt.passes import CompileOptions

LAUNCHED = "launch (1 1 1) (1 1 1) shared 128 async: 0x1 0xfffe 0x3fc00000 device+0 device+12"


@pytest.fixture(scope="module")
def mock():
    return mock_driver()


def run(name, *flags, **environment):
    arguments = [sys.executable, "-m", "pyopt", INPUTS / name, "--run", *flags]
    return subprocess.run(arguments, capture_output=True, text=True, env=os.environ | environment)


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_tokens_order_the_streams(mock, level):
    done = run("streams.mlir", level, f"--shared-libs={mock}")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == ["( 2, 2, 9, 0.5, 0.5 )", "( 2, 2, 2, 2, 2 )"]


def test_an_object_needs_only_the_driver(mock, tmp_path):
    source = (INPUTS / "launch.mlir").read_text().replace("@main", "@launches")
    command(source, "--emit=obj", "-o", tmp_path / "launch.o")
    (tmp_path / "main.c").write_text("void launches(void); int main(void) { launches(); }")
    link = ["cc", "main.c", "launch.o", f"-L{mock.parent}", "-lcuda", f"-Wl,-rpath,{mock.parent}"]
    subprocess.run(link, cwd=tmp_path, check=True)
    printed = subprocess.run(tmp_path / "a.out", capture_output=True, text=True, check=True).stdout
    launch, register = f"{LAUNCHED} 0x3 0x2 0x2", "register 24"
    assert printed.splitlines() == [register, "load", launch, register, register, launch]


def test_work_follows_what_the_caller_left_on_the_default_stream(mock, tmp_path):
    source = """func.func @fetch(%to: memref<i32>, %from: memref<i32>) {
      %copied = gpu.memcpy async %to, %from : memref<i32>, memref<i32>
      gpu.wait [%copied]
      return
    }"""
    command(source, "--emit=obj", "-o", tmp_path / "fetch.o")
    caller = INPUTS / "default_stream.c"
    link = ["cc", caller, "fetch.o", f"-L{mock.parent}", "-lcuda", f"-Wl,-rpath,{mock.parent}"]
    subprocess.run(link, cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "a.out", text=True) == "42\n"


def test_a_fill_does_not_outlive_its_value():
    cell = "memref<1xindex, strided<[1], offset: ?>>"
    source = f"""func.func @main() {{
      %c0 = arith.constant 0 : index
      %device = gpu.alloc host_shared () : memref<3xindex>
      %start = gpu.wait async
      %filled = affine.for %i = 0 to 3 iter_args(%t = %start) -> !gpu.async.token {{
        %cell = memref.subview %device[%i] [1] [1] : memref<3xindex> to {cell}
        %next = gpu.memset async [%t] %cell, %i : {cell}, index
        affine.yield %next : !gpu.async.token
      }}
      gpu.wait [%filled]
      %all = vector.load %device[%c0] : memref<3xindex>, vector<3xindex>
      vector.print %all : vector<3xindex>
      gpu.dealloc %device : memref<3xindex>
      return
    }}"""
    assert run_main(source, "cuda") == "( 0, 1, 2 )\n"


@pytest.mark.parametrize(
    ("signature", "body", "message"),
    [
        ("() workgroup(%s : memref<12289xf32, 3>)", "", "needs 49168 bytes of workgroup memory"),
        (
            f"({', '.join(f'%a{n}: memref<?x?x?xf32>' for n in range(57))})",
            "",
            "needs 4104 bytes of parameters",
        ),
        ("(%n: index)", "%a = memref.alloca(%n) : memref<?xf32>", "needs a static shape"),
        ("()", "%a = memref.alloca() : memref<200000xf32>", "needs 800000 bytes of stack"),
        ("()", "func.call @again() : () -> ()", "is recursive"),
        ("()", "%f = func.constant @again : () -> ()", "is recursive"),
        ("(%n: i32)", "%p = llvm.alloca %n x f32 : (i32) -> !llvm.ptr", "needs a static shape"),
        (
            "(%first: memref<f32>)",
            """affine.for %i = 0 to 9 iter_args(%old = %first) -> memref<f32> {
              %new = memref.alloca() : memref<f32>
              affine.yield %new : memref<f32>
            }""",
            "may outlive a trip of a loop",
        ),
    ],
)
def test_what_a_device_cannot_hold_is_an_error(signature, body, message):
    module = pyopt.parse(f"""gpu.module @m {{
      func.func @again() {{ call @again() : () -> () return }}
      gpu.func @k{signature} kernel {{ {body} gpu.return }}
    }}""").op
    with pytest.raises(CompileError, match=message):
        backend.emit(module, "ptx", CompileOptions())


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("cuInit:100", "launch.mlir:5:12: error: there is no CUDA device"),
        ("cuMemAlloc_v2:2", "launch.mlir:5:12: error: cuMemAlloc_v2 failed: out of memory (CUDA"),
        ("cuLaunchKernel:9999", "launch.mlir:10:11: error: cuLaunchKernel failed: unknown error"),
    ],
)
def test_a_failed_call_is_reported_at_its_op(mock, failure, message):
    done = run("launch.mlir", f"--shared-libs={mock}", MOCK_CUDA_FAIL=failure)
    assert done.returncode == 1
    assert message in done.stderr


def test_every_call_is_checked():
    lines = [
        line
        for name in ("streams.mlir", "launch.mlir")
        for line in command((INPUTS / name).read_text(), "--emit=llvm").splitlines()
    ]
    # These two answer questions, and their failures have a meaning of their own.
    queries = ("@cuCtxGetCurrent", "@cuGetErrorString")
    calls = [n for n, line in enumerate(lines) if "call i32 @cu" in line]
    assert len(calls) > 40
    for n in calls:
        status = lines[n].split()[0]
        assert any(query in lines[n] for query in queries) or (
            "cuda.check(" in lines[n + 1] and f"i32 {status}," in lines[n + 1]
        )


@pytest.mark.skipif(DRIVER is not None, reason="the CUDA driver is installed")
def test_a_missing_driver_is_named():
    done = run("launch.mlir")
    assert done.returncode != 0
    assert "the CUDA driver (libcuda.so.1) is not installed; --gpu-target=host" in done.stderr


@needs_ptxas
@pytest.mark.parametrize("name", ["threads.mlir", "launch.mlir", "warps.mlir"])
def test_ptxas_accepts_the_kernels(name, tmp_path):
    ptx = command((INPUTS / name).read_text(), "--emit=ptx", "--gpu-arch=sm_90", "--sanitize")
    assert ".target sm_90" in ptx
    assemble(ptx, tmp_path)


@needs_ptxas
def test_ptxas_accepts_derivatives_whose_small_tapes_need_no_heap(tmp_path):
    tests = runpy.run_path(Path(__file__).with_name("test_thread_derivatives.py"))
    for name in ("dynamic memory", "a tape and a stack of its own"):
        differentiated = str(pyopt.run_passes(tests["PROGRAMS"][name], tests["GRADIENT"]))
        assemble(ptx := command(differentiated, "--emit=ptx"), tmp_path)
        assert ("malloc" in ptx) == ("tape" in name)


def test_a_fill_and_a_copy_by_columns_take_few_calls():
    view = "memref<?x?xcomplex<f32>, strided<[?, ?]>>"
    source = f"""func.func @f(%to: {view}, %from: {view}) {{
      %value = complex.constant [1.0 : f32, 2.0 : f32] : complex<f32>
      gpu.memset %from, %value : {view}, complex<f32>
      gpu.memcpy %to, %from : {view}, {view}
      return
    }}"""
    code = """import ctypes, sys, numpy, pyopt
to, from_ = (numpy.zeros((100, 30), "complex64", order="F") for _ in range(2))
pyopt.compile(sys.stdin.read()).f(to, from_)
assert (to == 1 + 2j).all()
if hasattr(process := ctypes.CDLL(None), "copy_count"):
    assert ctypes.c_int.in_dll(process, "copy_count").value < 20"""
    assert run_on_device(code, text=source) == ""
