"""Vectors that are passed on the stack stay aligned after the stack has grown."""

import pytest
from support import pyopt

WIDE = "vector<128xf64>"  # more than the registers hold
GROWTHS = {
    "memref": """%m = memref.alloca(%n) : memref<?xi8>
      %address = memref.extract_aligned_pointer_as_index %m : memref<?xi8> -> index""",
    "llvm": """%count = arith.index_cast %n : index to i64
      %p = llvm.alloca %count x i8 : (i64) -> !llvm.ptr
      %bits = llvm.ptrtoint %p : !llvm.ptr to i64
      %address = arith.index_cast %bits : i64 to index""",
}


@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize("growth", GROWTHS)
def test_a_call_after_the_stack_has_grown(growth, level):
    text = f"""func.func @sum(%v: {WIDE}, %address: index) -> f64 attributes {{no_inline}} {{
      %total = vector.reduction <add>, %v : {WIDE} into f64
      return %total : f64
    }}
    func.func @grown(%n: index) attributes {{no_inline}} {{
      {GROWTHS[growth]}
      %ones = arith.constant dense<1.0> : {WIDE}
      %total = call @sum(%ones, %address) : ({WIDE}, index) -> f64
      vector.print %total : f64
      return
    }}
    func.func @main() {{
      affine.for %n = 16 to 80 step 16 {{ func.call @grown(%n) : (index) -> () }}
      return
    }}"""
    assert pyopt(text, level, "--run").split() == ["128"] * 4
