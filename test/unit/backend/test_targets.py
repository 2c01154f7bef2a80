"""What reaches LLVM, which machines it compiles for, and how a failing program ends."""

import ctypes
import re
import signal
import struct
import subprocess
import sys

import pytest

from pyopt import backend
from pyopt.ir import CompileError
from pyopt.passes.options import CompileOptions
from pyopt.syntax import parse_module
from pyopt.target.selection import TargetError

KERNEL = """
func.func @kernel(%x: memref<16xf32> {llvm.noalias, llvm.align = 64}, %wide: memref<2xi128>,
                  %h: memref<f16>, %b: memref<bf16>, %d: f64) {
  %v = affine.vector_load %x[0] : memref<16xf32>, vector<16xf32>
  %e = math.tanh %v fastmath<afn> : vector<16xf32>
  affine.vector_store %e, %x[0] : memref<16xf32>, vector<16xf32>
  %n = affine.load %wide[0] : memref<2xi128>
  %m = arith.fptosi %d : f64 to i128
  %q = arith.divsi %n, %m : i128
  %f = arith.sitofp %q : i128 to f64
  %half = arith.truncf %f : f64 to f16
  %old = memref.atomic_rmw addf %half, %h[] : (f16, memref<f16>) -> f16
  %brain = arith.truncf %f : f64 to bf16
  %root = math.cbrt %brain : bf16
  memref.store %root, %b[] : memref<bf16>
  return
}"""
X86, ARM = "x86_64-linux-gnu", "aarch64-linux-gnu"


def emit(text, kind, **options):
    return backend.emit(parse_module(text, "input.mlir"), kind, CompileOptions(**options))


@pytest.mark.parametrize(
    ("target", "cpu", "machine", "register"),
    [(X86, None, 62, "xmm"), (X86, "x86-64-v4", 62, "zmm"), (ARM, "neoverse-v1", 183, ".4s")],
)
def test_objects_need_only_libm(target, cpu, machine, register):
    options = {"target": target, "cpu": cpu, "opt_level": 2}
    assembly = emit(KERNEL, "asm", **options).decode()
    assert register in assembly
    assert set(re.findall(r"\t(?:callq|bl)\t(\w+)", assembly)) == {"cbrtf"}
    assert struct.unpack_from("<4s14xH", emit(KERNEL, "obj", **options)) == (b"\x7fELF", machine)


@pytest.mark.parametrize("abi", ["mlir", "compact", "bare"])
def test_noalias_and_alignment_reach_llvm(abi):
    assert emit(KERNEL, "llvm", memref_abi=abi).decode().count("ptr noalias align 64") == 1


def test_line_tables():
    assembly = emit(KERNEL, "asm", debug_info=True, opt_level=1).decode()
    assert '"input.mlir"' in assembly
    assert re.search(r"\.loc\s+1 15 ", assembly)


def test_vector_loops_are_not_unrolled_again():
    loop = """
      func.func @negate(%x: memref<?xf32>, %n: index) {
        affine.for %i = 0 to %n step 8 {
          %v = affine.vector_load %x[%i] : memref<?xf32>, vector<8xf32>
          %w = arith.negf %v : vector<8xf32>
          affine.vector_store %w, %x[%i] : memref<?xf32>, vector<8xf32>
        }
        return
      }"""
    assert emit(loop, "llvm", opt_level=3, target=X86, cpu="znver3").count(b"fneg") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "vax-dec-ultrix"}, "unsupported target"),
        ({"target": "aarch64-linux-gnu_ilp32"}, "unsupported target"),
        ({"target": "x86_64-pc-msys"}, "unsupported target"),
        ({"target": X86, "cpu": "neoverse-v1"}, "unknown CPU"),
    ],
)
def test_wrong_targets(options, message):
    with pytest.raises(TargetError, match=message):
        emit(KERNEL, "obj", **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("func.func @mian() { return }", "no function '@main' to run; did you mean '@mian'"),
        ("func.func @main(%x: i32) { return }", "must take no arguments"),
        (
            "func.func private @absent()\nfunc.func @main() { call @absent() : () -> () return }",
            "1:1: error: .* needs the symbol 'absent'",
        ),
    ],
)
def test_programs_that_cannot_run(text, message):
    with pytest.raises(CompileError, match=message):
        backend.run_entry_point(parse_module(text), CompileOptions(), "main", [])


def test_a_name_need_not_be_one_of_c():
    text = 'func.func @"odd \\" name"(%x: f64) -> f64 { return %x : f64 }'
    loaded = backend.jit(parse_module(text), CompileOptions())
    assert ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(loaded.address('odd " name'))(3) == 3


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (
            "%x = memref.load %m[%c0, %c4] : memref<2x4xf32>",
            "'memref.load' index 4 is out of bounds for dimension 1 of size 4",
        ),
        (
            "%x = vector.load %m[%c0, %c0] : memref<2x4xf32>, vector<9xf32>",
            "'vector.load' element 8 is out of bounds for a memref of 8 elements",
        ),
        (
            "%x = memref.subview %m[0, 1] [1, %c4] [1, 1] : memref<2x4xf32> "
            "to memref<?xf32, strided<[1], offset: 1>>",
            "'memref.subview' index 4 is out of bounds for dimension 1 of size 4",
        ),
        (
            "%v = memref.reinterpret_cast %m to offset: [4], sizes: [5], strides: [1] "
            ": memref<2x4xf32> to memref<5xf32, strided<[1], offset: 4>> "
            "%x = memref.load %v[%c4] : memref<5xf32, strided<[1], offset: 4>>",
            "'memref.load' bytes 32 to 36 are out of bounds for a buffer of size 32",
        ),
        (
            "%v = memref.reinterpret_cast %m to offset: [0], sizes: [9], strides: [1] "
            ": memref<2x4xf32> to memref<9xf32> %n = memref.alloc() : memref<9xf32> "
            "memref.copy %n, %v : memref<9xf32> to memref<9xf32>",
            "'memref.copy' bytes 0 to 36 are out of bounds for a buffer of size 32",
        ),
        (
            "%n = memref.alloc() : memref<9xf32> memref.dealloc %n : memref<9xf32> "
            "%again = memref.alloc() : memref<9xf32> %y = memref.load %again[%c4] : memref<9xf32> "
            "%x = vector.load %n[%c4] : memref<9xf32>, vector<2xf32>",
            "'vector.load' uses a freed buffer",
        ),
        (
            "%n = memref.alloc() : memref<9999999xf32> "
            "%r = memref.realloc %n : memref<9999999xf32> to memref<9xf32> "
            "memref.dealloc %n : memref<9999999xf32>",
            "'memref.dealloc' uses a freed buffer",
        ),
        ("%x = arith.remui %c4, %c0 : index", "'arith.remui' divides by zero"),
        ('cf.assert %false, "100%s wrong"', "100%s wrong"),
    ],
)
def test_failed_checks_name_the_line(op, message):
    text = f"""func.func @main() {{
      %c0 = arith.constant 0 : index
      %c4 = arith.constant 4 : index
      %false = arith.constant false
      %m = memref.alloca() : memref<2x4xf32>
      vector.print %c4 : index
      {op}
      return
    }}"""
    command = [sys.executable, "-m", "pyopt", "--run", "--sanitize"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (1, "4\n")
    assert re.fullmatch(rf".*:7:\d+: error: {message}\n", done.stderr)


@pytest.mark.parametrize(("passed", "status", "printed"), [("%whole", 1, ""), ("%part", 0, "7\n")])
def test_a_cast_is_held_to_an_argument_only_if_that_is_a_whole_buffer(passed, status, printed):
    text = f"""
    memref.global @eight : memref<8xi32> = dense<7>
    func.func private @fifth(%m: memref<4xi32>) {{
      %v = memref.reinterpret_cast %m to offset: [0], sizes: [5], strides: [1]
        : memref<4xi32> to memref<5xi32>
      %x = affine.load %v[4] : memref<5xi32>
      vector.print %x : i32
      return
    }}
    func.func @main() {{
      %whole = memref.alloca() : memref<4xi32>
      %eight = memref.get_global @eight : memref<8xi32>
      %start = memref.subview %eight[0] [4] [1] : memref<8xi32> to memref<4xi32, strided<[1]>>
      %part = memref.cast %start : memref<4xi32, strided<[1]>> to memref<4xi32>
      call @fifth({passed}) : (memref<4xi32>) -> ()
      return
    }}"""
    command = [sys.executable, "-m", "pyopt", "--run", "--sanitize"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (status, printed)
    assert ("for a buffer of size 16" in done.stderr) == bool(status)


def test_a_signal_stops_an_endless_program():
    text = """
      func.func private @never_called()
      func.func @main() {
        cf.br ^again
      ^again:
        vector.print str "running\\n"
        cf.br ^again
      }"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "pyopt", "--run"], text=True, **pipes) as process:
        try:
            process.stdin.write(text)
            process.stdin.close()
            assert process.stdout.readline() == "running\n"
            process.terminate()
            assert process.wait(timeout=300) == -signal.SIGTERM
        finally:
            process.kill()


def test_the_remainder_of_a_vector_loop_stays_scalar():
    loops = """
      func.func @fill(%x: memref<?xf32>, %n: index) {
        %ones = arith.constant dense<1.0> : vector<8xf32>
        %one = arith.constant 1.0 : f32
        affine.for %i = 0 to affine_map<()[n] -> (n - 7)>()[%n] step 8 {
          affine.vector_store %ones, %x[%i] : memref<?xf32>, vector<8xf32>
        }
        affine.for %i = affine_map<()[n] -> (n floordiv 8 * 8)>()[%n] to %n {
          affine.store %one, %x[%i] : memref<?xf32>
        }
        return
      }"""
    assert emit(loops, "llvm", opt_level=3, target=X86, cpu="znver3").count(b"store ") == 2


def test_nests_of_a_large_function_are_compiled_apart():
    nests = "".join(
        f"""
        %x{n + 1} = affine.for %i = 0 to %n iter_args(%a = %x{n}) -> i64 {{
          affine.for %j = 0 to 2 {{
            affine.for %k = 0 to 2 {{
              %old = affine.load %alias[] : memref<i64>
              %new = arith.addi %old, %a : i64
              affine.store %new, %cell[] : memref<i64>
            }}
          }}
          %sum = affine.load %alias[] : memref<i64>
          affine.yield %sum : i64
        }}"""
        for n in range(9)
    )
    text = f"""
      func.func @f(%cell: memref<i64>, %alias: memref<i64>, %n: index, %x0: i64) -> i64 {{
        {nests}
        return %x9 : i64
      }}"""
    options = CompileOptions(opt_level=1, memref_abi="bare")
    code = emit(text, "llvm", **options._asdict())
    assert code.count(b"define internal") == 1  # the nests are alike
    assert code.count(b"@local.f.nest(") == 1 + 9
    loaded, cell = backend.jit(parse_module(text), options), ctypes.c_int64(1)
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 2)
    address = ctypes.addressof(cell)
    assert prototype(loaded.address("f"))(address, address, 2, 1) == 5**18


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("aarch64-linux-android32", "aarch64-unknown-linux-android32"),
        ("aarch64-darwin", "aarch64-unknown-darwin"),
        ("arm64-apple-macosx13.0", "arm64-apple-macosx13.0"),
        ("x86_64-gnu-linux", "x86_64-unknown-linux-gnu"),
        ("x86_64-redhat-linux", "x86_64-redhat-linux"),
        ("aarch64-elf", "aarch64-unknown-unknown-elf"),
    ],
)
def test_a_triple_means_what_it_means_to_clang(given, meant):
    assert f'target triple = "{meant}"' in emit("", "llvm", target=given).decode()


def test_darwin_gets_its_own_format():
    assert emit(KERNEL, "obj", target="aarch64-darwin").startswith(b"\xcf\xfa\xed\xfe")


@pytest.mark.parametrize("abi", ["mlir", "bare"])
def test_odd_widths_fill_their_c_types(abi, tmp_path):
    text = """
      func.func @f(%a: i24, %b: i7, %c: i40) -> (i24, i7, i40) attributes {llvm.emit_c_interface} {
        return %a, %b, %c : i24, i7, i40
      }"""
    (tmp_path / "f.h").write_bytes(emit(text, "header", memref_abi=abi))
    caller = """#include "f.h"
      int main(void) {
        f_results r;
        __builtin_memset(&r, 0x55, sizeof r);
        _mlir_ciface_f(&r, -25, -3, -77);
        return !(r.result0 == -25 && r.result1 == -3 && r.result2 == -77);
      }"""
    assert run_from_c(caller, emit(text, "obj", memref_abi=abi), tmp_path) == 0


def test_the_stack_unwinds_through_nests_that_were_compiled_apart(tmp_path):
    nests = "".join(
        f"""affine.for %i = 0 to %n {{ affine.for %j = 0 to %n {{ affine.for %k = {n} to %n {{
          func.call @probe() : () -> ()
        }} }} }}"""
        for n in range(9)
    )
    text = f"func.func private @probe()\nfunc.func @f(%n: index) {{ {nests} return }}"
    caller = """#include <execinfo.h>
      void f(long);
      static void *outermost;
      static int calls, lost;
      void probe(void) {
        void *frames[32], *last = frames[backtrace(frames, 32) - 1];
        outermost = calls++ ? outermost : last;
        lost |= last != outermost;
      }
      int main(void) { probe(); f(9); return lost || calls < 2; }"""
    assert run_from_c(caller, emit(text, "obj", opt_level=1), tmp_path) == 0


def run_from_c(caller, image, folder):
    (folder / "main.c").write_text(caller)
    (folder / "f.o").write_bytes(image)
    subprocess.run(["cc", "main.c", "f.o"], cwd=folder, check=True)
    return subprocess.run([folder / "a.out"]).returncode
