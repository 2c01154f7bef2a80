"""A buffer that the program frees on some paths is freed once on each."""

import pytest
from support import run_on_checked_heap

import pyopt

B = "memref<?xi32>"
PIPELINE = ["--buffer-deallocation-pipeline"]
NEW = f"%a = memref.alloc(%two) : {B}  affine.store %seven, %a[0] : {B}"
FROM_TENSOR = f"""%t = tensor.splat %seven[%two] : tensor<?xi32>
%a = bufferization.to_buffer %t : tensor<?xi32> to {B}"""
READ = f"%v = affine.load %a[0] : {B}"
IN_ONE_ARM = f"{READ}  scf.if %c {{ memref.dealloc %a : {B} }}"
IN_ONE_BLOCK = f"""{READ}  cf.cond_br %c, ^free, ^end
^free: memref.dealloc %a : {B}  cf.br ^end
^end:"""
ONE_OF_TWO = f"""%b = memref.alloc(%two) : {B}  %either = arith.select %c, %a, %b : {B}
{READ}  memref.dealloc %either : {B}"""
GROWN = f"""%grown = scf.if %c -> {B} {{
  %nine = arith.constant 9 : index
  %more = memref.realloc %a(%nine) : {B} to {B}
  scf.yield %more : {B}
}} else {{ scf.yield %a : {B} }}
%v = affine.load %grown[0] : {B}"""
REPLACED = f"""%last = affine.for %i = 0 to 3 iter_args(%old = %a) -> {B} {{
  %new = memref.alloc(%two) : {B}
  memref.copy %old, %new : {B} to {B}
  scf.if %c {{ memref.dealloc %old : {B} }}
  affine.yield %new : {B}
}}
%v = affine.load %last[0] : {B}"""
OR_BY_A_CALLEE = f"""{READ}
scf.if %c {{ memref.dealloc %a : {B} }} else {{ func.call @release(%a) : ({B}) -> () }}"""
PERHAPS_BY_A_CALLEE = f"{READ}  func.call @release_if(%a, %c) : ({B}, i1) -> ()"
BY_A_CALLEE_OR_HERE = f"""{PERHAPS_BY_A_CALLEE}
scf.if %c {{ }} else {{ memref.dealloc %a : {B} }}"""
IN_A_TABLE = f"""%table = memref.alloca() : memref<{B}>
memref.store %a, %table[] : memref<{B}>
%again = memref.load %table[] : memref<{B}>
%v = affine.load %again[0] : {B}"""
FREED_FROM_A_TABLE = f"""{IN_A_TABLE}  func.call @release_if(%a, %c) : ({B}, i1) -> ()
scf.if %c {{ }} else {{ memref.dealloc %again : {B} }}"""
ELSEWHERE = [PERHAPS_BY_A_CALLEE, BY_A_CALLEE_OR_HERE, IN_A_TABLE, FREED_FROM_A_TABLE]


def program(bodies):
    functions = "".join(
        f"""
        func.func @f{number}(%c: i1, %seven: i32, %two: index) {{
          {body}
          vector.print %v : i32
          return
        }}"""
        for number, body in enumerate(bodies)
    )
    calls = "\n".join(
        f"call @f{number}({c}, %seven, %two) : (i1, i32, index) -> ()"
        for number in range(len(bodies))
        for c in ("%true", "%false")
    )
    return f"""{functions}
    func.func private @release(%m: {B}) {{ memref.dealloc %m : {B}  return }}
    func.func @release_if(%m: {B}, %c: i1) {{
      scf.if %c {{ func.call @release(%m) : ({B}) -> () }}
      return
    }}
    func.func @run() {{
      %true = arith.constant true
      %false = arith.constant false
      %seven = arith.constant 7 : i32
      %two = arith.constant 2 : index
      {calls}
      return
    }}"""


@pytest.mark.parametrize(
    ("start", "endings", "flags"),
    [
        (NEW, [IN_ONE_ARM, IN_ONE_BLOCK, ONE_OF_TWO, GROWN, REPLACED, OR_BY_A_CALLEE], PIPELINE),
        (FROM_TENSOR, [IN_ONE_ARM, IN_ONE_BLOCK, OR_BY_A_CALLEE], []),
        (NEW, ELSEWHERE, PIPELINE),
        (FROM_TENSOR, ELSEWHERE[:3], []),
    ],
    ids=["allocated", "from a tensor", "handed on", "handed on from a tensor"],
)
def test_freed_once_on_each_path(start, endings, flags, tmp_path):
    done = run_on_checked_heap(program([f"{start}\n{end}" for end in endings]), flags, tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == ["7"] * 2 * len(endings)


def test_a_buffer_that_is_stored_and_forgotten_is_refused():
    body = f"""%table = memref.alloca() : memref<2x{B}>
    affine.for %i = 0 to 2 {{ {NEW}  affine.store %a, %table[%i] : memref<2x{B}> }}
    %again = affine.load %table[0] : memref<2x{B}>
    %v = affine.load %again[0] : {B}"""
    with pytest.raises(pyopt.CompileError, match=r"nothing frees it.*free it with memref\.dealloc"):
        pyopt.run_passes(program([body]), "buffer-deallocation-pipeline")
