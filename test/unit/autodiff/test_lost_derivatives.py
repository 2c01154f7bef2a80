"""Where a derivative could get lost in memory, it comes out right or the program is refused."""

import re

import numpy as np
import pytest
from autodiff_support import B, compiled, differentiate, request

import pyopt

BYTES, WORDS = "memref<32xi8>", "memref<2xi64>"
PAIR = "memref<2xf64>"
CALLEES = f"""
memref.global "private" @g : memref<f64> = dense<2.0>
func.func private @put(%v: f64, %m: {B}) attributes {{no_inline}} {{
  affine.store %v, %m[0] : {B}
  return
}}
func.func private @get(%m: {B}) -> f64 attributes {{no_inline}} {{
  %v = affine.load %m[0] : {B}
  return %v : f64
}}
func.func private @reset(%m: {B}, %v: f64) attributes {{enzyme.inactive}} {{
  call @put(%v, %m) : (f64, {B}) -> ()
  return
}}
func.func private @reset_within(%m: {B}, %v: f64) attributes {{no_inline}} {{
  call @reset(%m, %v) : ({B}, f64) -> ()
  return
}}
func.func private @clip(%m: {B}) attributes {{enzyme.inactive}} {{
  %limit = arith.constant 5.0 : f64
  affine.for %i = 0 to 2 {{
    %v = affine.load %m[%i] : {B}
    %is_high = arith.cmpf ogt, %v, %limit : f64
    scf.if %is_high {{
      affine.store %limit, %m[%i] : {B}
    }}
  }}
  return
}}
func.func private @set_global(%v: f64) attributes {{no_inline}} {{
  %g = memref.get_global @g : memref<f64>
  affine.store %v, %g[] : memref<f64>
  return
}}
func.func private @scale(%y: f64) -> f64
    attributes {{enzyme.adjoint = @scale_slope, enzyme.tangent = @scale_slope}} {{
  %g = memref.get_global @g : memref<f64>
  %k = affine.load %g[] : memref<f64>
  %r = arith.mulf %k, %y : f64
  return %r : f64
}}
func.func private @scale_slope(%y: f64, %d: f64) -> f64 {{
  %r = call @scale(%d) : (f64) -> f64
  return %r : f64
}}
func.func private @set_by_rule(%v: f64)
    attributes {{enzyme.adjoint = @set_adjoint, enzyme.tangent = @set_tangent}} {{
  call @set_global(%v) : (f64) -> ()
  return
}}
func.func private @set_adjoint(%v: f64) -> f64 {{
  return %v : f64
}}
func.func private @set_tangent(%v: f64, %d: f64) {{
  return
}}
func.func private @same(%m: {B}) -> {B} attributes {{enzyme.inactive}} {{
  return %m : {B}
}}
func.func private @to_bits(%v: f64) -> i64 attributes {{no_inline}} {{
  %i = arith.bitcast %v : f64 to i64
  return %i : i64
}}
func.func private @from_bits(%i: i64) -> f64 attributes {{no_inline}} {{
  %v = arith.bitcast %i : i64 to f64
  return %v : f64
}}
memref.global "private" @arena : {BYTES} = uninitialized {{alignment = 8}}
func.func private @swap_with_arena(%new: f64) -> f64 attributes {{no_inline}} {{
  %c0 = arith.constant 0 : index
  %bytes = memref.get_global @arena : {BYTES}
  %floats = memref.view %bytes[%c0][] : {BYTES} to {PAIR}
  %old = affine.load %floats[0] : {PAIR}
  affine.store %new, %floats[0] : {PAIR}
  return %old : f64
}}
func.func private @shift_words(%words: {WORDS}) attributes {{no_inline}} {{
  %word = affine.load %words[0] : {WORDS}
  affine.store %word, %words[1] : {WORDS}
  return
}}
func.func private @shift_bytes(%bytes: {BYTES}) attributes {{no_inline}} {{
  affine.for %i = 0 to 8 {{
    %byte = affine.load %bytes[%i] : {BYTES}
    affine.store %byte, %bytes[%i + 8] : {BYTES}
  }}
  return
}}"""
EXTERNALS = f"""
func.func private @external({B}) attributes {{enzyme.inactive}}
func.func private @show({B} {{llvm.readonly}}) attributes {{enzyme.inactive}}
func.func private @printMemrefF64(memref<*xf64>) attributes {{enzyme.inactive}}
func.func private @make() -> {B} attributes {{enzyme.inactive}}"""

# Each body makes %v, and the function gives %v * %x. %m is a constant argument, and %sq is x * x.
FILL = f"affine.store %sq, %m[0] : {B}  affine.store %x, %m[1] : {B}\n"
FIRST = f"\n%v = affine.load %m[0] : {B}"
SUM = f"""
%p = affine.load %m[0] : {B}  %q = affine.load %m[1] : {B}  %v = arith.addf %p, %q : f64"""
GLOBAL = "%g = memref.get_global @g : memref<f64>\n"
FROZEN = f"%frozen = enzyme.ignore_derivatives %m : {B} -> {B}\n"
ARENA = f"""%bytes = memref.alloca() {{alignment = 8}} : {BYTES}
%floats = memref.view %bytes[%c0][] : {BYTES} to {PAIR}
%words = memref.view %bytes[%c0][] : {BYTES} to {WORDS}
affine.store %sq, %floats[0] : {PAIR}\n"""
SECOND_FLOAT = f"\n%v = affine.load %floats[1] : {PAIR}"
ROW = "memref<1xf64, strided<[1], offset: 1>>"

# The slopes at 3.
RIGHT = {
    "work": (FILL + FIRST, 27),
    "work_in_calls": (
        f"call @put(%sq, %m) : (f64, {B}) -> ()  %v = call @get(%m) : ({B}) -> f64",
        27,
    ),
    "work_in_a_view": (
        f"""%row = memref.subview %m[1][1][1] : {B} to {ROW}
        linalg.fill ins(%sq : f64) outs(%row : {ROW})  %v = affine.load %m[1] : {B}""",
        27,
    ),
    "work_in_a_checkpointed_loop": (
        f"""{FILL} affine.for %i = 0 to 3 {{
          %old = affine.load %m[0] : {B}  %new = arith.mulf %old, %x : f64
          affine.store %new, %m[0] : {B}
        }} {{enzyme.enable_checkpointing}} {FIRST}""",
        6 * 3**5,
    ),
    "reset_by_a_call": (f"{FILL} call @reset(%m, %sq) : ({B}, f64) -> () {SUM}", 9 + 6),
    "reset_in_a_callee": (f"{FILL} call @reset_within(%m, %sq) : ({B}, f64) -> () {SUM}", 9 + 6),
    "clipped": (f"{FILL} call @clip(%m) : ({B}) -> () {SUM}", 5 + 6),
    "inactive_store": (f"{FILL} affine.store %sq, %m[0] {{enzyme.inactive}} : {B} {SUM}", 9 + 6),
    "inactive_copy": (
        f"""{FILL} %row = memref.subview %m[1][1][1] : {B} to {ROW}
        %head = memref.subview %m[0][1][1] : {B} to memref<1xf64, strided<[1]>>
        memref.copy %row, %head {{enzyme.inactive}} : {ROW} to memref<1xf64, strided<[1]>> {SUM}""",
        3 + 6,
    ),
    "inactive_linalg": (
        f"{FILL} linalg.add {{enzyme.inactive}} ins(%m, %m : {B}, {B}) outs(%m : {B}) {SUM}",
        24,
    ),
    "inactive_loop": (
        f"{FILL} affine.for %i = 0 to 2 {{ affine.store %x, %m[%i] : {B} }} {{enzyme.inactive}}"
        + SUM,
        6,
    ),
    "reset_global": (
        f"""{GLOBAL} affine.store %sq, %g[] : memref<f64>
        call @set_global(%x) {{enzyme.inactive}} : (f64) -> ()
        %v = affine.load %g[] : memref<f64>""",
        3,
    ),
    "through_an_ignored_memref": (f"{FILL}{FROZEN} affine.store %five, %frozen[0] : {B} {SUM}", 11),
    "active_through_an_ignored_memref": (
        f"{FROZEN} affine.store %sq, %frozen[0] : {B} {FIRST}",
        27,
    ),
    "rule_beside_a_constant": (
        f"{GLOBAL} affine.store %five, %g[] : memref<f64>  %v = call @scale(%x) : (f64) -> f64",
        30,
    ),
    "integers_beside_floats": (
        f"""{ARENA} %c16 = arith.constant 16 : index
        %counts = memref.view %bytes[%c16][] : {BYTES} to {WORDS}
        %seven = arith.constant 7 : i64  affine.store %seven, %counts[0] : {WORDS}
        %count = affine.load %counts[0] : {WORDS}  affine.store %count, %counts[1] : {WORDS}
        %v = affine.load %floats[0] : {PAIR}""",
        27,
    ),
    "cleared_as_bytes": (
        f"""{ARENA} %byte = arith.constant 0 : i8
        linalg.fill ins(%byte : i8) outs(%bytes : {BYTES})
        %v = affine.load %floats[0] : {PAIR}""",
        0,
    ),
    "bytes_used_again_for_other_floats": (
        f"""{ARENA} %wide = affine.load %floats[0] : {PAIR}
        %narrow = arith.truncf %wide : f64 to f32
        %singles = memref.view %bytes[%c0][] : {BYTES} to memref<2xf32>
        affine.store %narrow, %singles[1] : memref<2xf32>
        %back = affine.load %singles[1] : memref<2xf32>  %v = arith.extf %back : f32 to f64""",
        27,
    ),
    "global_bytes": (
        """%old = call @swap_with_arena(%sq) : (f64) -> f64
        %v = call @swap_with_arena(%five) : (f64) -> f64""",
        27,
    ),
    "global_in_a_checkpointed_loop": (
        f"""call @set_global(%x) : (f64) -> ()
        affine.for %i = 0 to 3 {{
          {GLOBAL} %old = affine.load %g[] : memref<f64>  %new = arith.mulf %old, %x : f64
          affine.store %new, %g[] : memref<f64>
        }} {{enzyme.enable_checkpointing}}
        {GLOBAL} %v = affine.load %g[] : memref<f64>""",
        5 * 3**4,
    ),
    "exponent_of_a_float": (
        """%i = arith.bitcast %sq : f64 to i64  %c52 = arith.constant 52 : i64
        %e = arith.shrui %i, %c52 : i64  %v = arith.sitofp %e : i64 to f64""",
        1026,
    ),
}
BITS = "cannot follow a float through its bits"
REFUSED = [
    (f"{FILL} call @external(%m) : ({B}) -> () {FIRST}", "@external has no body"),
    (
        f"{FILL} %w = call @same(%m) : ({B}) -> {B}  affine.store %five, %w[0] : {B} {FIRST}",
        "through a memref that has no shadow",
    ),
    (
        f"""%w = call @make() : () -> {B}  affine.store %x, %w[0] : {B}
        %v = affine.load %w[0] : {B}""",
        "the value is read back",
    ),
    (
        f"""{FILL} %w = call @make() : () -> {B}  %is_low = arith.cmpf olt, %x, %five : f64
        %either = arith.select %is_low, %w, %m : {B}  %v = affine.load %either[0] : {B}""",
        "is mixed with active memory",
    ),
    ("call @set_global(%x) : (f64) -> ()  %v = call @scale(%five) : (f64) -> f64", "global @g"),
    (
        f"call @set_by_rule(%x) : (f64) -> ()  {GLOBAL} %v = affine.load %g[] : memref<f64>",
        "global @g",
    ),
    ("call @set_by_rule(%x) : (f64) -> ()  %v = call @scale(%five) : (f64) -> f64", "global @g"),
    (
        f"{ARENA} %w = affine.load %words[0] : {WORDS}  affine.store %w, %words[1] : {WORDS}"
        + SECOND_FLOAT,
        BITS,
    ),
    (
        f"{ARENA} %w = arith.bitcast %x : f64 to i64  affine.store %w, %words[1] : {WORDS}"
        + SECOND_FLOAT,
        BITS,
    ),
    (
        f"""{ARENA} %addresses = memref.view %bytes[%c0][] : {BYTES} to memref<2xindex>
        %w = affine.load %addresses[0] : memref<2xindex>
        affine.store %w, %addresses[1] : memref<2xindex> {SECOND_FLOAT}""",
        BITS,
    ),
    (
        f"""{ARENA} %singles = memref.view %bytes[%c0][] : {BYTES} to memref<4xf32>
        %w = vector.load %singles[%c0] : memref<4xf32>, vector<2xf32>
        affine.vector_store %w, %singles[2] : memref<4xf32>, vector<2xf32> {SECOND_FLOAT}""",
        BITS,
    ),
    (
        f"""{ARENA} %other = memref.alloca() : {BYTES}
        linalg.copy ins(%bytes : {BYTES}) outs(%other : {BYTES})
        %moved = memref.view %other[%c0][] : {BYTES} to {PAIR}
        %v = affine.load %moved[0] : {PAIR}""",
        BITS,
    ),
    (
        f"""{ARENA} %kept = memref.alloca() : {WORDS}
        memref.copy %words, %kept : {WORDS} to {WORDS}
        memref.copy %kept, %words : {WORDS} to {WORDS}  %v = affine.load %floats[0] : {PAIR}""",
        "cannot be differentiated",
    ),
    (f"{ARENA} call @shift_words(%words) : ({WORDS}) -> () {SECOND_FLOAT}", BITS),
    (f"{ARENA} call @shift_bytes(%bytes) : ({BYTES}) -> () {SECOND_FLOAT}", BITS),
    ("%i = call @to_bits(%x) : (f64) -> i64  %v = call @from_bits(%i) : (i64) -> f64", BITS),
    (
        """%lanes = vector.broadcast %x : f64 to vector<1xf64>
        %halves = vector.bitcast %lanes : vector<1xf64> to vector<2xi32>
        %doubled = arith.addi %halves, %halves : vector<2xi32>
        %back = vector.bitcast %doubled : vector<2xi32> to vector<1xf64>
        %v = vector.extract %back[0] : f64 from vector<1xf64>""",
        BITS,
    ),
]
KINDS = {"autodiff": ("active const", "activenoneed"), "fwddiff": ("dup const", "dupnoneed")}


def with_slopes(name, body, ops=tuple(KINDS), widths=(1,), type_=B):
    text = f"""
    func.func private @{name}(%x: f64, %m: {type_}) -> f64 {{
      %c0 = arith.constant 0 : index
      %five = arith.constant 5.0 : f64
      %sq = arith.mulf %x, %x : f64
      {body}
      %r = arith.mulf %v, %x : f64
      return %r : f64
    }}"""
    for op in ops:
        for width in widths:
            seed = "f64" if width == 1 else f"tensor<{width}xf64>"
            operands = ("%x, %m, %one", f"f64, {type_}, {seed}")
            if op == "fwddiff":
                operands = ("%x, %one, %m", f"f64, {seed}, {type_}")
            text += f"""
            func.func @{name}_{op}{width}(%x: f64, %m: {type_}, %one: {seed}) -> {seed} {{
              %d = {request(op, name, *operands, seed, *KINDS[op], f", width = {width}")}
              return %d : {seed}
            }}"""
    return text


@pytest.fixture(scope="module")
def library():
    cases = (with_slopes(name, body) for name, (body, _) in RIGHT.items())
    return compiled(CALLEES + "".join(cases))


@pytest.mark.parametrize("name", RIGHT)
def test_right_slope(library, name):
    slopes = [getattr(library, f"{name}_{op}1")(3.0, np.ones(2), 1.0) for op in KINDS]
    assert slopes == [RIGHT[name][1]] * 2


@pytest.mark.parametrize("op", KINDS)
@pytest.mark.parametrize(("body", "message"), REFUSED, ids=range(len(REFUSED)))
def test_refused(body, message, op):
    with pytest.raises(pyopt.CompileError, match=rf":\d+:\d+: error: .*{re.escape(message)}"):
        differentiate(CALLEES + EXTERNALS + with_slopes("f", body, [op]))


@pytest.mark.parametrize(
    "body",
    [
        f"call @external(%m) : ({B}) -> () {FILL} {FIRST}",
        f"{FILL} {FIRST}  call @external(%m) : ({B}) -> ()",
        f"{FILL} call @show(%m) : ({B}) -> () {FIRST}",
        f"""{FILL} %any = memref.cast %m : {B} to memref<*xf64>
        call @printMemrefF64(%any) : (memref<*xf64>) -> () {FIRST}""",
    ],
)
def test_external_code_that_can_lose_nothing(body):
    _, warnings = differentiate(EXTERNALS + with_slopes("f", body))
    assert not warnings


def test_work_array_with_gaps_at_a_width():
    gaps = "memref<?xf64, strided<[-2], offset: ?>>"
    body = (FILL + SUM).replace(B, gaps)
    library = compiled(with_slopes("f", body, widths=[2], type_=gaps))
    for op in KINDS:
        slopes = getattr(library, f"f_{op}2")(3.0, np.ones(4)[::-2], np.array([1.0, 10.0]))
        assert list(slopes) == [33, 330]


def test_a_constant_that_is_only_read_gets_no_shadow():
    body = f"""%own = memref.alloca() : {PAIR}  %any = memref.cast %own : {PAIR} to {B}
    %v = call @dot(%x, %m, %any) : (f64, {B}, {B}) -> f64"""
    dot = f"""func.func private @dot(%x: f64, %a: {B}, %b: {B}) -> f64 attributes {{no_inline}} {{
      %p = affine.load %a[0] : {B}  %q = arith.mulf %p, %x : f64  affine.store %q, %b[0] : {B}
      return %q : f64
    }}"""
    module, _ = differentiate(dot + with_slopes("f", body, ["fwddiff"]))
    assert not [op for op in module.walk() if op.name == "memref.alloc"]


@pytest.mark.parametrize("type_", ["f64", "tensor<2xf64>", "vector<2xf32>"])
def test_a_duplicated_value_in_reverse_mode(type_):
    with pytest.raises(pyopt.CompileError, match="use enzyme_active"):
        differentiate(f"""
        func.func @f(%x: {type_}) {{
          return
        }}
        func.func @d(%x: {type_}) {{
          {request("autodiff", "f", "%x, %x", f"{type_}, {type_}", "", "dup", "")}
          return
        }}""")
