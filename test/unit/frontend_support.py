"""What the tests of the translator share. CPython with NumPy is their oracle."""

import copy

import numpy as np
import pytest

import pyopt
from pyopt.frontend.interface import CallType, type_of
from pyopt.frontend.translation import translate

_rng = np.random.default_rng(0)
# Sizes up to 4 are compiled in, so these take other paths than POINT and SMALL.
X, Y, MATRIX = _rng.normal(size=7), _rng.uniform(0.5, 2, 7), _rng.normal(size=(7, 5))
POINT, SMALL = _rng.normal(size=3), _rng.normal(size=(3, 2))
ORDER = np.array([3, -1, 0, 2, 2, -7, 5])


def jitted(function, opt_level=0):
    return pyopt.jit(function, opt_level=opt_level, cache=False)


def translated(function, *arguments):
    return translate(function, CallType(tuple(map(type_of, arguments))))


def assert_same(found, expected, where="the result"):
    if isinstance(expected, dict):
        assert list(found) == list(expected), where
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, tuple | list):
        assert isinstance(found, tuple) == isinstance(expected, tuple), where
        for number, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{where}[{number}]")
    elif expected is None or isinstance(expected, str):
        assert found == expected, where
    else:
        assert isinstance(found, np.ndarray) == isinstance(expected, np.ndarray), where
        found, expected = np.asarray(found), np.asarray(expected)
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape), where
        if expected.dtype.kind in "fc":
            tolerance = np.finfo(expected.dtype).eps * 1000
            np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=where)
        else:
            np.testing.assert_array_equal(found, expected, err_msg=where)


def agrees(function, *calls, opt_level=0):
    """In the result or the class of the exception, and in the arguments afterwards."""
    compiled = jitted(function, opt_level)
    for arguments in calls:
        theirs, ours = copy.deepcopy(arguments), copy.deepcopy(arguments)
        try:
            with np.errstate(all="ignore"):
                expected = function(*theirs)
        except Exception as error:
            with pytest.raises(type(error)):
                compiled(*ours)
        else:
            assert_same(compiled(*ours), expected)
            assert_same(ours, theirs, "the arguments")


def on(*calls, opt_level=0):
    """Makes a test of a program: that it `agrees` for each tuple of arguments."""

    def as_test(function):
        def test():
            agrees(function, *calls, opt_level=opt_level)

        return test

    return as_test
