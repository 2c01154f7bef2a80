"""A program's names and the C library's stay apart, and an object needs no other library."""

import ctypes
import ctypes.util
import math
import re

import numpy as np
import pytest

import pyopt
from pyopt import backend
from pyopt.ir import CompileError
from pyopt.passes.options import CompileOptions
from pyopt.syntax import parse_module

X86, ARM = "x86_64-linux-gnu", "aarch64-linux-gnu"

USES_THE_LIBRARY = """
func.func @work(%x: memref<?xf64>, %n: index) -> f64 {
  %copy = memref.alloc(%n) : memref<?xf64>
  memref.copy %x, %copy : memref<?xf64> to memref<?xf64>
  %zero = arith.constant 0.0 : f64
  affine.for %i = 0 to %n {
    affine.store %zero, %x[%i] : memref<?xf64>
  }
  %v = affine.load %copy[symbol(%n) - 1] : memref<?xf64>
  memref.dealloc %copy : memref<?xf64>
  %c = math.cos %v : f64
  %f = math.floor %v : f64
  %r = arith.addf %c, %f : f64
  return %r : f64
}
"""
NEEDED = ("cos", "floor", "malloc", "free", "memcpy", "memset")
NAMESAKES = {
    "function": "func.func {} @{}(%x: f64) -> f64 {{ return %x : f64 }}",
    "global": 'memref.global "{}" @{} : memref<f64> = dense<1.0>',
}


def emit(text, kind="asm", **options):
    return backend.emit(parse_module(text), kind, CompileOptions(**options)).decode("latin-1")


@pytest.mark.parametrize("kind", NAMESAKES)
@pytest.mark.parametrize("opt_level", [0, 2])
def test_in_memory_a_public_name_captures_no_call(kind, opt_level):
    names = (*NEEDED, "fabs", "memmove")
    text = USES_THE_LIBRARY + "\n".join(NAMESAKES[kind].format("public", name) for name in names)
    library, x = pyopt.compile(text, opt_level=opt_level), np.full(1000, 2.5)
    assert library.work(x, len(x)) == math.cos(2.5) + 2
    assert not x.any()
    if kind == "function":
        assert [library[name](-3.0) for name in names] == [-3.0] * len(names)


@pytest.mark.parametrize("name", NEEDED)
def test_in_an_object_only_a_public_name_that_is_needed_is_refused(name):
    options = {"target": X86, "opt_level": 2}
    for namesake in NAMESAKES.values():
        with pytest.raises(CompileError, match=f"own calls of the C library's '{name}'"):
            emit(USES_THE_LIBRARY + namesake.format("public", name), **options)
    private = NAMESAKES["function"].format("private", name)
    assert f"\t{name}@PLT" in emit(USES_THE_LIBRARY + private, **options)
    assert f"\n{name}:" in emit(NAMESAKES["function"].format("public", name), **options)


def test_llvm_does_not_take_a_public_function_for_the_librarys():
    text = """
      func.func @fabs(%x: f64) -> f64 attributes {llvm.emit_c_interface} { return %x : f64 }
      func.func @indirect(%x: f64) -> f64 {
        %f = constant @fabs : (f64) -> f64
        %y = call_indirect %f(%x) : (f64) -> f64
        return %y : f64
      }"""
    assert "llvm.fabs" not in emit(text, "llvm", opt_level=2)


FLOAT_UNARY = """absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2
    expm1 floor log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc"""
FLOAT_BINARY = "addf mulf divf remf maximumf minimumf maxnumf minnumf"
INTEGER_BINARY = "muli divsi divui remsi remui ceildivsi floordivsi shli shrsi shrui"
FLOATS, INTEGERS = ("f16", "bf16", "f32", "f64"), ("i8", "i32", "i64", "i128")


def _each_op(floats, integers):
    """Statements that make `%r` from `%a`, `%b` and `%n`, with the types of `%a`, `%n` and `%r`."""
    for t in floats:
        ops = [f"math.{op} %a" for op in FLOAT_UNARY.split()]
        ops += [f"arith.{op} %a, %b" for op in FLOAT_BINARY.split()]
        ops += ["math.powf %a, %b", "math.atan2 %a, %b", "math.fma %a, %b, %b"]
        yield from ((f"%r = {op} : {t}", t, t, t) for op in ops)
        for number in (2.0, 10.0, 2.5, -7.0, 1000.0):
            constant = f"dense<{number}>" if "vector" in t else number
            defined = f"%c = arith.constant {constant} : {t}"
            yield f"{defined} %r = math.powf %c, %a : {t}", t, t, t
            yield f"{defined} %r = math.powf %a, %c : {t}", t, t, t
        for other in floats[2:] if t in floats[:2] else ():
            yield f"%r = arith.extf %a : {t} to {other}", t, t, other
            yield f"%r = arith.truncf %a : {other} to {t}", other, t, t
        for i in integers:
            yield f"%r = math.fpowi %a, %n : {t}, {i}", t, i, t
            for sign in ("si", "ui"):
                yield f"%r = arith.fpto{sign} %a : {t} to {i}", t, i, i
                converted = f"%e = arith.{sign}tofp %n : {i} to {t}"
                yield f"{converted} %r = math.powf %a, %e : {t}", t, i, t
                yield f"{converted} %r = math.exp2 %e : {t}", t, i, t
    for i in integers:
        ops = [f"arith.{op} %a, %b" for op in INTEGER_BINARY.split()]
        ops += ["math.ipowi %a, %b", "math.ctpop %a", "math.ctlz %a", "math.cttz %a"]
        yield from ((f"%r = {op} : {i}", i, i, i) for op in ops)
        yield f"%low, %r = arith.mulsi_extended %a, %b : {i}", i, i, i


def every_op(shape):
    types = ([shape.format(type_) for type_ in kind] for kind in (FLOATS, INTEGERS))
    return "\n".join(
        f"func.func @f{k}(%a: {a}, %b: {a}, %n: {n}) -> {r} {{ {body} return %r : {r} }}"
        for k, (body, a, n, r) in enumerate(_each_op(*types))
    )


def foreign_calls(text, **options):
    module = parse_module(text)
    if options.get("fast_math"):
        pyopt.passes.run_pipeline(module, "stamp-fast-math", CompileOptions())
    assembly = backend.emit(module, "asm", CompileOptions(**options)).decode()
    called = set(re.findall(r"(?m)^\t(?:callq|jmp|bl|b)\t(\w+)(?:@PLT)?$", assembly))
    assert "fmodf" in called
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    return {name for name in called if name.startswith("__") or not hasattr(libm, name)}


@pytest.mark.parametrize(
    ("target", "opt_level", "shape"), [(X86, 2, "{}"), (ARM, 0, "vector<2x{}>")]
)
def test_every_op_needs_only_libm(target, opt_level, shape):
    assert not foreign_calls(every_op(shape), target=target, opt_level=opt_level, fast_math=True)
