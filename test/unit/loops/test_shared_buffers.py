"""Views of one buffer are scheduled without a run-time test, and keep their meaning."""

import numpy as np
import pytest
from support import pyopt as run

import pyopt

RESHAPED_BETWEEN_NESTS = """
func.func @between(%a: memref<4x6x16xi32>, %b: memref<24x16xi32> {llvm.noalias}) {
  %rows = memref.collapse_shape %a [[0, 1], [2]] : memref<4x6x16xi32> into memref<24x16xi32>
  linalg.add ins(%a, %a : memref<4x6x16xi32>, memref<4x6x16xi32>) outs(%a : memref<4x6x16xi32>)
  linalg.mul ins(%rows, %b : memref<24x16xi32>, memref<24x16xi32>) outs(%b : memref<24x16xi32>)
  return
}
func.func @in_time_loop(%a: memref<4x6x16xi32>, %b: memref<24x16xi32> {llvm.noalias}) {
  %rows = memref.collapse_shape %a [[0, 1], [2]] : memref<4x6x16xi32> into memref<24x16xi32>
  affine.for %t = 0 to 3 {
    linalg.add ins(%a, %a : memref<4x6x16xi32>, memref<4x6x16xi32>) outs(%a : memref<4x6x16xi32>)
    linalg.add ins(%rows, %b : memref<24x16xi32>, memref<24x16xi32>) outs(%b : memref<24x16xi32>)
  }
  return
}
"""

IN_ONE_NEST = """
func.func @{name}(%a: memref<4x6x16xi32>, %b: memref<24x16xi32> {{llvm.noalias}}) {{
  %view = {view}
  affine.for %i = 0 to 3 {{
    affine.for %j = 0 to 6 {{
      affine.for %k = 0 to 16 {{
        %x = affine.load %a[%i, %j, %k] : memref<4x6x16xi32>
        %y = affine.load %b[%i * 6 + %j, %k] : memref<24x16xi32>
        %z = arith.addi %x, %y : i32
        affine.store %z, %view[{position}] : {type}
      }}
    }}
  }}
  return
}}
"""
FLAT = "memref.collapse_shape %a [[0, 1, 2]] : memref<4x6x16xi32> into {}"
CAST = "memref.reinterpret_cast %a to offset: [{}], sizes: [{}], strides: [{}] : memref<4x6x16xi32> to {{}}"  # noqa: E501
NESTS = {
    "in_place": (FLAT, "%i * 96 + %j * 16 + %k", "memref<384xi32>"),
    "one_ahead": (FLAT, "%i * 96 + %j * 16 + %k + 1", "memref<384xi32>"),
    "row_ahead": (
        CAST.format(16, "18, 16", "16, 1"),
        "%i * 6 + %j, %k",
        "memref<18x16xi32, strided<[16, 1], offset: 16>>",
    ),
    "permuted": (
        CAST.format(0, "16, 4, 6", "1, 96, 16"),
        "%k, %i + 1, %j",
        "memref<16x4x6xi32, strided<[1, 96, 16]>>",
    ),
}

BYTES = """
func.func @bytes_{shift}(%a: memref<4x6x16xi32>, %b: memref<24x16xi32> {{llvm.noalias}}) {{
  %zero = arith.constant 0 : index
  %shift = arith.constant {shift} : index
  %pool = memref.alloc() : memref<4096xi8>
  %x = memref.view %pool[%zero][] : memref<4096xi8> to memref<24x16xi32>
  %y = memref.view %pool[%shift][] : memref<4096xi8> to memref<24x16xi32>
  linalg.copy ins(%b : memref<24x16xi32>) outs(%x : memref<24x16xi32>)
  linalg.add ins(%x, %b : memref<24x16xi32>, memref<24x16xi32>) outs(%y : memref<24x16xi32>)
  linalg.add ins(%x, %y : memref<24x16xi32>, memref<24x16xi32>) outs(%b : memref<24x16xi32>)
  memref.dealloc %pool : memref<4096xi8>
  return
}}
"""
SHIFTS = (0, 4, 1532, 1536)

PROGRAM = "".join(
    [
        RESHAPED_BETWEEN_NESTS,
        *(BYTES.format(shift=shift) for shift in SHIFTS),
        *(
            IN_ONE_NEST.format(name=name, view=view.format(type_), position=position, type=type_)
            for name, (view, position, type_) in NESTS.items()
        ),
    ]
)

STRIDED = """
func.func @f(%a: memref<?x?x?xi32, strided<[?, ?, ?], offset: ?>>) {
  linalg.add ins(%a, %a : memref<?x?x?xi32, strided<[?, ?, ?], offset: ?>>,
                          memref<?x?x?xi32, strided<[?, ?, ?], offset: ?>>)
             outs(%a : memref<?x?x?xi32, strided<[?, ?, ?], offset: ?>>)
  return
}
"""


@pytest.fixture(scope="module")
def libraries():
    return [pyopt.compile(PROGRAM, opt_level=level) for level in (0, 3)]


def test_views_of_one_buffer_need_no_test():
    functions = run(PROGRAM, "-O3").split("func.func")[1:]
    assert not any("extract_aligned_pointer" in text or "scf.if" in text for text in functions)
    scheduled = {text.split("(")[0].strip(" @") for text in functions if "vector." in text}
    assert scheduled >= {"between", "in_time_loop", "bytes_1536", "in_place", "row_ahead"}


@pytest.mark.parametrize(
    "name", ["between", "in_time_loop", *NESTS, *(f"bytes_{shift}" for shift in SHIFTS)]
)
def test_results_are_those_of_the_plain_loops(libraries, name):
    results = []
    for library in libraries:
        a, b = np.random.default_rng(0).integers(-9, 9, (2, 384), dtype=np.int32)
        getattr(library, name)(a.reshape(4, 6, 16), b.reshape(24, 16))
        results.append([a, b])
    np.testing.assert_array_equal(*results)


def test_any_strides_keep_their_meaning():
    plain, scheduled = (pyopt.compile(STRIDED, opt_level=level).f for level in (0, 3))
    for strides in [(1, 40, 5), (-40, 1, 5), (0, 8, 1), (8, 4, 1), (1, 1, 1)]:
        results = [np.arange(400, dtype=np.int32) for _ in range(2)]
        for f, memory in zip((plain, scheduled), results, strict=True):
            f(np.lib.stride_tricks.as_strided(memory[200:], (5, 5, 8), [4 * s for s in strides]))
        np.testing.assert_array_equal(*results)
