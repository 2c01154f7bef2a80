"""Contractions and convolutions of known size, which get the most freedom, compute the same."""

import numpy as np
import pytest

import pyopt


def contraction(sizes, *subscripts):
    """`sizes` has a letter for each loop, and the last subscripts are those of the sum."""
    last = {loop: size - 1 for loop, size in sizes.items()}
    shapes = [[eval(index, {}, last) + 1 for index in each.split(",")] for each in subscripts]
    a, b, c = (f"memref<{'x'.join(map(str, shape))}xf32>" for shape in shapes)
    x, y, z = ("".join("%" * char.isalpha() + char for char in each) for each in subscripts)
    loops = "".join(f"affine.for %{loop} = 0 to {size} {{\n" for loop, size in sizes.items())
    arguments = (f"%{n}: {t} {{llvm.noalias}}" for n, t in zip("XYZ", (a, b, c), strict=True))
    nest = f"""{loops}
        %left = affine.load %X[{x}] : {a}
        %right = affine.load %Y[{y}] : {b}
        %old = affine.load %Z[{z}] : {c}
        %term = arith.mulf %left, %right : f32
        %new = arith.addf %old, %term : f32
        affine.store %new, %Z[{z}] : {c}
        {"}" * len(sizes)}"""
    return f"func.func @f({', '.join(arguments)}) {{ {nest} {nest} return }}", shapes


NARROW = {"n": 2, "f": 16, "h": 5, "w": 4, "c": 16, "p": 3, "q": 3}
WIDER = {**NARROW, "w": 12, "c": 8}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("sizes", "subscripts"),
    [
        (NARROW, ("n,c,h+p,w+q", "f,c,p,q", "n,f,h,w")),
        (WIDER, ("n,c,2*h+p,2*w+q", "f,c,p,q", "n,f,h,w")),
        (WIDER, ("n,c,h+p,w+q", "n,f,h,w", "f,c,p,q")),
        ({**NARROW, "f": 32}, ("f,c,p,q", "n,f,h,w", "n,c,2*h+p,2*w+q")),
        ({"i": 37, "j": 48, "k": 520}, ("i,k", "j,k", "i,j")),
    ],
)
def test_the_sums_are_those_of_the_plain_loops(sizes, subscripts, threads):
    text, shapes = contraction(sizes, *subscripts)
    rng = np.random.default_rng(0)
    x, y, expected = (rng.integers(-4, 5, shape).astype(np.float32) for shape in shapes)
    got = expected.copy()
    pyopt.compile(text, opt_level=0).f(x, y, expected)
    pyopt.compile(text, fast_math=True, threads=threads).f(x, y, got)
    np.testing.assert_array_equal(got, expected)
