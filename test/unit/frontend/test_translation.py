"""What `translate` promises its caller."""

import numpy as np

import pyopt
from pyopt.frontend.interface import CallType, NumberType, type_of
from pyopt.frontend.translation import translate


def translated(function, *arguments):
    return translate(function, CallType(tuple(map(type_of, arguments))))


def smooth(x, out):
    out[1:-1] = (x[:-2] + x[2:]) / 2
    return np.sum(out**2)


def test_the_module_is_plain_mlir_that_computes_the_function():
    x, ours, theirs = np.arange(9.0) ** 2, np.ones(9), np.ones(9)
    translation = translated(smooth, x, ours)
    compiled = pyopt.compile(str(pyopt.Module(translation.module)), opt_level=0)
    assert compiled[translation.entry](x, ours) == smooth(x, theirs)
    assert list(ours) == list(theirs)
    assert translation.written == {1}
    assert translation.result == NumberType(np.dtype(float))
