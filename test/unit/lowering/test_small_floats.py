"""Compiled conversions of the smallest floats agree with those that fold constants."""

import numpy as np

import pyopt
from pyopt.ir.attributes.floats import FLOAT_FORMATS

SMALL = {name: format_ for name, format_ in FLOAT_FORMATS.items() if format_.width <= 8}
ARRAY = "memref<?xf64>"


def function(name, width):
    """Rounds each number, and doubles it in the small type."""
    arguments = f"%numbers: {ARRAY}, %doubles: {ARRAY}, %bits: memref<?xi64>, %n: index"
    return f"""func.func @{name}({arguments}) {{
      affine.for %i = 0 to %n {{
        %x = affine.load %numbers[%i] : {ARRAY}
        %small = arith.truncf %x : f64 to {name}
        %raw = arith.bitcast %small : {name} to i{width}
        %pattern = arith.extui %raw : i{width} to i64
        affine.store %pattern, %bits[%i] : memref<?xi64>
        %two = arith.constant 2.0 : {name}
        %double = arith.mulf %small, %two : {name}
        %wide = arith.extf %double : {name} to f64
        affine.store %wide, %doubles[%i] : {ARRAY}
      }}
      return
    }}"""


def test_every_value_and_every_tie():
    text = "\n".join(function(name, format_.width) for name, format_ in SMALL.items())
    library = pyopt.compile(text, opt_level=0)
    for name, format_ in SMALL.items():
        values = np.unique([format_.decode(bits) for bits in range(1 << format_.width)])
        finite = values[np.isfinite(values)]
        ties = (finite[1:] + finite[:-1]) / 2
        beside = [np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), finite[-1:] * 1.1]
        numbers = np.concatenate([values, ties, *beside, [0, -0.0, 1e-300, 1e300, np.inf]])
        doubles, bits = np.zeros(len(numbers)), np.zeros(len(numbers), np.int64)
        getattr(library, name)(numbers, doubles, bits, len(numbers))
        expected = [format_.encode(number) for number in numbers]
        assert list(bits) == expected, name
        twice = [format_.decode(format_.encode(2 * format_.decode(each))) for each in expected]
        np.testing.assert_array_equal(doubles, twice, name)
