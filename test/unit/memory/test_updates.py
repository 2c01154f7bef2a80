"""An update of a tensor in a loop copies the rows that it changes, and not the tensor."""

import re

import numpy as np
import pytest

import pyopt

WHOLE, ROW = "tensor<?x8xf64>", "tensor<8xf64>"


def read(name, row, source):
    return f"%{name} = tensor.extract_slice %{source}[%{row}, 0] [1, 8] [1, 1] : {WHOLE} to {ROW}"


def write(name, part, row, dest):
    slice_ = f"[%{row}, 0] [1, 8] [1, 1]"
    return f"%{name} = tensor.insert_slice %{part} into %{dest}{slice_} : {ROW} into {WHOLE}"


def function(*lines):
    body = "\n".join(lines)
    return f"""func.func @f(%x: {WHOLE}, %trips: index) -> {WHOLE} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %y = scf.for %i = %c0 to %trips step %c1 iter_args(%t = %x) -> {WHOLE} {{
        %j = arith.muli %i, %i : index
        %odd = arith.index_cast %i : index to i1
        {body}
        scf.yield %new : {WHOLE}
      }}
      return %y : {WHOLE}
    }}"""


SWAP = [read("a", "i", "t"), read("b", "j", "t"), write("u", "b", "i", "t")]
# The loop's body, and whether trip i swaps rows i and i * i.
CASES = {
    "swap": ([*SWAP, write("new", "a", "j", "u")], lambda i: True),
    "chosen swap": (
        [*SWAP, write("w", "a", "j", "u"), f"%new = arith.select %odd, %w, %t : {WHOLE}"],
        lambda i: i % 2,
    ),
    "declined swap": (
        [*SWAP, write("w", "a", "j", "u"), f"%new = arith.select %odd, %t, %w : {WHOLE}"],
        lambda i: not i % 2,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_only_rows_are_copied(name):
    lines, swaps = CASES[name]
    text, x = function(*lines), np.arange(160.0).reshape(20, 8)
    order = list(range(20))
    for i in filter(swaps, range(5)):
        order[i], order[i * i] = order[i * i], order[i]
    value, gradient = pyopt.compile(text, opt_level=1).f.vjp()(x, 5, x)
    assert np.array_equal(value, x[order]) and np.array_equal(gradient[order], x)
    wrap = "infn=f outfn=g argTys=enzyme_active,enzyme_const retTys=enzyme_active"
    passes = f"enzyme-wrap{{{wrap} mode=ReverseModeCombined}},lower-tensors"
    printed = str(pyopt.run_passes(text, passes))
    loops = re.findall(r"(?ms)^    (?:\S+ = )?(?:scf|affine)\.for .*?^    }", printed)
    assert len(loops) >= 2 and not any(re.search(r"copy .*memref<\?x8", loop) for loop in loops)
