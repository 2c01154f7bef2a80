"""Every elementwise op, on every kind of number, against exact arithmetic in Python."""

import ctypes
import itertools
import math
import operator
import platform
import random
from fractions import Fraction

import pytest

from pyopt import backend
from pyopt.backend.llvm.types import size_of
from pyopt.ir import FloatType, IntegerType
from pyopt.passes.options import CompileOptions
from pyopt.syntax import parse_module

COUNT = 240  # cases of each op; a multiple of the six elements of a vector
BASELINE_CPU = "x86-64" if platform.machine() == "x86_64" else "generic"
# The vector shape, if any, and the options.
SETTINGS = {
    "scalar": ("", CompileOptions(memref_abi="bare")),
    "vector": ("2x3x", CompileOptions(memref_abi="bare", opt_level=1)),
    "baseline": ("2x3x", CompileOptions(memref_abi="bare", cpu=BASELINE_CPU)),
}


class Batch:
    """Ops to compile together. Numbers go in and come out as bit patterns."""

    def __init__(self, setting):
        self.shape, self.options = SETTINGS[setting]
        self.functions, self.cases = [], []

    def add(self, syntax, inputs, output, reference, samples):
        """`syntax` has `{0}`... for the types. `reference` gives None where the op is undefined."""
        cases = [(x, y) for x in samples if (y := reference(*x)) is not None]
        cases = list(itertools.islice(itertools.cycle(cases), COUNT))
        types = [*inputs, output]
        values = [f"vector<{self.shape}{t}>" if self.shape else str(t) for t in types]
        memrefs = [f"memref<{COUNT // 3}x3x{t}>" for t in types]
        suffixes = [f"{m}, {v}" if self.shape else m for m, v in zip(memrefs, values, strict=True)]
        kind, steps = ("vector_", (2, 3)) if self.shape else ("", (1, 1))
        loads = "\n".join(
            f"%{name} = affine.{kind}load %m{n}[%i, %j] : {suffixes[n]}"
            for n, name in enumerate("abc"[: len(inputs)])
        )
        parameters = ", ".join(f"%m{n}: {m}" for n, m in enumerate(memrefs))
        self.functions.append(f"""
          func.func @f{len(self.cases)}({parameters}) {{
            affine.for %i = 0 to {COUNT // 3} step {steps[0]} {{
              affine.for %j = 0 to 3 step {steps[1]} {{
                {loads}
                {syntax.format(*values)}
                affine.{kind}store %r, %m{len(inputs)}[%i, %j] : {suffixes[-1]}
              }}
            }}
            return
          }}""")
        self.cases.append((syntax, types, cases))

    def check(self):
        loaded = backend.jit(parse_module("".join(self.functions)), self.options)
        wrong = []
        for number, (syntax, types, cases) in enumerate(self.cases):
            columns = zip(*((*x, 0) for x, _ in cases), strict=True)
            buffers = [pack(type_, column) for type_, column in zip(types, columns, strict=True)]
            ctypes.CFUNCTYPE(None)(loaded.address(f"f{number}"))(*buffers)
            for (x, expected), found in zip(cases, unpack(types[-1], buffers[-1]), strict=True):
                if canonical(types[-1], found) != canonical(types[-1], expected):
                    wrong.append(f"{syntax.format(*types)} of {x}: {found}, not {expected}")
                    break
        assert not wrong, "\n".join(wrong)


def pack(type_, patterns):
    data = b"".join(pattern.to_bytes(size_of(type_), "little") for pattern in patterns)
    return ctypes.create_string_buffer(data, len(data))


def unpack(type_, buffer):
    size = size_of(type_)
    return [int.from_bytes(buffer[at : at + size], "little") for at in range(0, len(buffer), size)]


def canonical(type_, pattern):
    if isinstance(type_, FloatType) and math.isnan(type_.format.decode(pattern)):
        return "nan"
    return pattern % 2**type_.width


def samples(*types):
    rng = random.Random(0)

    def one(type_):
        top = 2**type_.width
        if isinstance(type_, FloatType):
            special = [0.0, -0.0, 1.0, -2.5, 0.5, math.inf, -math.inf, math.nan, 65504.0, 2.0**-24]
            usual = rng.choice([rng.choice(special), rng.uniform(-9, 9), rng.uniform(-300, 300)])
            return rng.choice([type_.format.encode(usual)] * 3 + [rng.randrange(top)])
        near_edge = rng.choice([0, top // 2]) + rng.randint(-3, 3)
        return rng.choice([near_edge, rng.randrange(type_.width), rng.randrange(top)]) % top

    return [tuple(map(one, types)) for _ in range(COUNT)]


def signed(pattern, width):
    return pattern - (pattern >> width - 1 << width)


def integer_references(width):
    def on_signed(function):
        return lambda *patterns: function(*(signed(p, width) for p in patterns))

    def dividing(function):
        return lambda a, b: function(a, b) if b and (a, b) != (-(2**width) // 2, -1) else None

    def power(a, b):
        return pow(a, b, 2**width) if b >= 0 else None if a == 0 else (abs(a) == 1) * a ** (b % 2)

    return {
        "arith.addi": operator.add,
        "arith.subi": operator.sub,
        "arith.muli": operator.mul,
        "arith.andi": operator.and_,
        "arith.ori": operator.or_,
        "arith.xori": operator.xor,
        "arith.divui": dividing(operator.floordiv),
        "arith.remui": dividing(operator.mod),
        "arith.ceildivui": dividing(lambda a, b: -(-a // b)),
        "arith.divsi": on_signed(dividing(lambda a, b: int(Fraction(a, b)))),
        "arith.remsi": on_signed(dividing(lambda a, b: a - b * int(Fraction(a, b)))),
        "arith.floordivsi": on_signed(dividing(operator.floordiv)),
        "arith.ceildivsi": on_signed(dividing(lambda a, b: -(-a // b))),
        "arith.shli": lambda a, b: a << b if b < width else None,
        "arith.shrui": lambda a, b: a >> b if b < width else None,
        "arith.shrsi": lambda a, b: signed(a, width) >> b if b < width else None,
        "arith.maxui": max,
        "arith.minui": min,
        "arith.maxsi": on_signed(max),
        "arith.minsi": on_signed(min),
        "math.ipowi": on_signed(power),
    }


@pytest.mark.parametrize(
    ("width", "setting"),
    [(1, "scalar"), (7, "vector"), (32, "vector"), (64, "scalar"), (100, "scalar")],
)
def test_integer_ops(width, setting):
    batch, type_, bit = Batch(setting), IntegerType(width), IntegerType(1)
    pair, one = [type_] * 2, [type_]
    for name, reference in integer_references(width).items():
        batch.add(f"%r = {name} %a, %b : {{0}}", pair, type_, reference, samples(*pair))
    for name, reference in {
        "absi": lambda a: abs(signed(a, width)),
        "ctlz": lambda a: width - a.bit_length(),
        "cttz": lambda a: (a & -a).bit_length() - 1 if a else width,
        "ctpop": int.bit_count,
    }.items():
        batch.add(f"%r = math.{name} %a : {{0}}", one, type_, reference, samples(type_))
    for syntax, output, reference in [
        ("%l, %r = arith.mului_extended %a, %b : {0}", type_, lambda a, b: a * b >> width),
        (
            "%l, %r = arith.mulsi_extended %a, %b : {0}",
            type_,
            lambda a, b: signed(a, width) * signed(b, width) >> width,
        ),
        ("%s, %r = arith.addui_extended %a, %b : {0}, {2}", bit, lambda a, b: a + b >> width),
        ("%r = arith.cmpi ule, %a, %b : {0}", bit, operator.le),
        (
            "%r = arith.cmpi sgt, %a, %b : {0}",
            bit,
            lambda a, b: signed(a, width) > signed(b, width),
        ),
    ]:
        batch.add(syntax, pair, output, reference, samples(*pair))
    wide = IntegerType(width + 29)
    batch.add("%r = arith.extui %a : {0} to {1}", one, wide, int, samples(type_))
    batch.add(
        "%r = arith.extsi %a : {0} to {1}", one, wide, lambda a: signed(a, width), samples(type_)
    )
    batch.add("%r = arith.trunci %a : {0} to {1}", [wide], type_, int, samples(wide))
    triple = [bit, type_, type_]
    select = "%r = arith.select %a, %b, %c : {0}, {1}"
    batch.add(select, triple, type_, lambda a, b, c: b if a else c, samples(*triple))
    batch.check()


def rounded(type_, exact):
    return type_.format.encode_ratio(exact < 0, abs(exact.numerator), exact.denominator)


def on_floats(inputs, output, function):
    """Python's doubles hold the narrower results well enough that a second rounding is harmless."""

    def reference(*patterns):
        try:
            result = function(*(t.format.decode(p) for t, p in zip(inputs, patterns, strict=True)))
        except (ValueError, ZeroDivisionError, OverflowError):
            return None
        if isinstance(result, Fraction):
            return rounded(output, result) if result else None
        is_float = isinstance(output, FloatType) and result is not None
        return output.format.encode(result) if is_float else result

    return reference


def extremum(pick, keeps_nan):
    def function(a, b):
        if math.isnan(a) or math.isnan(b):
            return math.nan if keeps_nan else b if math.isnan(a) else a
        if a == b == 0 and not keeps_nan:
            return None
        return pick(a, b, key=lambda x: (x, math.copysign(1, x)))

    return function


def to_whole(function):
    return lambda x: math.copysign(function(Fraction(x)), x)


FLOAT_REFERENCES = {
    "arith.addf %a, %b": operator.add,
    "arith.subf %a, %b": operator.sub,
    "arith.mulf %a, %b": operator.mul,
    "arith.divf %a, %b": operator.truediv,
    "arith.remf %a, %b": math.fmod,
    "arith.negf %a": operator.neg,
    "arith.maximumf %a, %b": extremum(max, True),
    "arith.minimumf %a, %b": extremum(min, True),
    "arith.maxnumf %a, %b": extremum(max, False),
    "arith.minnumf %a, %b": extremum(min, False),
    "math.absf %a": abs,
    "math.copysign %a, %b": lambda a, b: None if math.isnan(b) else math.copysign(a, b),
    "math.sqrt %a": math.sqrt,
    "math.floor %a": to_whole(math.floor),
    "math.ceil %a": to_whole(math.ceil),
    "math.trunc %a": to_whole(math.trunc),
    "math.roundeven %a": to_whole(round),
    "math.round %a": to_whole(lambda x: math.floor(abs(x) + Fraction(1, 2))),
    "math.fma %a, %b, %c": lambda a, b, c: Fraction(a) * Fraction(b) + Fraction(c),
    "math.clampf %a to [%b, %c]": lambda a, b, c: (
        extremum(max, True)(extremum(min, True)(a, c), b) if b < c else None
    ),
}
FLOATS = [FloatType(name) for name in ("f16", "bf16", "f32", "f64")]


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("type_", FLOATS, ids=str)
def test_float_ops(type_, setting):
    batch, bit = Batch(setting), IntegerType(1)
    least_normal = 2.0 ** (1 - type_.format.bias)
    tests = {
        "math.isnan %a": math.isnan,
        "math.isinf %a": math.isinf,
        "math.isfinite %a": math.isfinite,
        "math.isnormal %a": lambda a: least_normal <= abs(a) < math.inf,
        "arith.cmpf olt, %a, %b": operator.lt,
        "arith.cmpf uge, %a, %b": lambda a, b: not a < b,
    }
    for output, table in ((type_, FLOAT_REFERENCES), (bit, tests)):
        for syntax, function in table.items():
            inputs = [type_] * syntax.count("%")
            reference = on_floats(inputs, output, function)
            batch.add(f"%r = {syntax} : {{0}}", inputs, output, reference, samples(*inputs))
    batch.check()


def directed(narrow, mode):
    def function(x):
        nearest = narrow.format.encode(x)
        if not math.isfinite(x) or narrow.format.decode(nearest) == x:
            return x
        inner = nearest - (abs(narrow.format.decode(nearest)) > abs(x))
        small, large = narrow.format.decode(inner), narrow.format.decode(inner + 1)
        is_tie = abs(x - small) == abs(large - x)
        return {
            "toward_zero": small,
            "upward": max(small, large),
            "downward": min(small, large),
            "to_nearest_away": large if is_tie else x,
        }[mode]

    return function


@pytest.mark.parametrize("setting", ["scalar", "baseline"])
def test_conversions_between_floats(setting):
    batch = Batch(setting)
    for narrow, wide in itertools.combinations(FLOATS, 2):
        if narrow.width == wide.width:
            continue
        # Half way between two narrow numbers, and just beside that.
        halves = [
            (narrow.format.decode(p) + narrow.format.decode(p + 1)) / 2 for p in range(9, 70, 3)
        ]
        ties = [(wide.format.encode(x) + d,) for x in [*halves, 65520, 2049] for d in (-1, 0, 1)]
        extend = on_floats([narrow], wide, float)
        batch.add("%r = arith.extf %a : {0} to {1}", [narrow], wide, extend, samples(narrow))
        for mode in ("", "toward_zero", "upward", "downward", "to_nearest_away"):
            reference = on_floats([wide], narrow, directed(narrow, mode) if mode else float)
            syntax = f"%r = arith.truncf %a {mode} : {{0}} to {{1}}"
            batch.add(syntax, [wide], narrow, reference, ties + samples(wide))
    batch.check()


@pytest.mark.parametrize("width", [8, 32, 64, 128])
def test_conversions_between_integers_and_floats(width):
    batch, integer = Batch("scalar"), IntegerType(width)
    # Rounded twice, these go the wrong way in bf16.
    traps = (
        [((257 << width - 10) + 1,), (-((257 << width - 10) + 1) % 2**width,)] if width > 8 else []
    )
    for type_, (sign, least) in itertools.product(FLOATS, {"s": -(2**width) // 2, "u": 0}.items()):

        def to_float(pattern, type_=type_, least=least):
            return rounded(type_, Fraction((pattern - least) % 2**width + least))

        def to_integer(x, least=least):
            return int(x) if least <= int(x) < least + 2**width else None

        cast = "%r = arith.{} %a : {{0}} to {{1}}".format
        batch.add(cast(f"{sign}itofp"), [integer], type_, to_float, traps + samples(integer))
        reference = on_floats([type_], integer, to_integer)
        batch.add(cast(f"fpto{sign}i"), [type_], integer, reference, samples(type_))
    batch.check()


LIBRARY_FUNCTIONS = """acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log
    log10 log1p log2 sin sinh tan tanh"""


@pytest.mark.parametrize("setting", ["scalar", "vector"])
def test_library_functions(setting):
    batch, f64, i32 = Batch(setting), FloatType("f64"), IntegerType(32)
    references = {f"%r = math.{name} %a": getattr(math, name) for name in LIBRARY_FUNCTIONS.split()}
    references["%r = math.atan2 %a, %b"] = math.atan2
    references["%r = math.powf %a, %b"] = math.pow
    references["%r = math.rsqrt %a"] = lambda x: 1 / math.sqrt(x)
    references["%s, %r = math.sincos %a"] = math.cos
    for syntax, function in references.items():
        inputs = [f64] * syntax.partition("=")[2].count("%")
        cases = [x for x in samples(*inputs) if all(map(f64.format.is_finite, x))]
        batch.add(f"{syntax} : {{0}}", inputs, f64, on_floats(inputs, f64, function), cases)
    powers = [(f64.format.encode(x), n % 2**32) for x in (2.0, -0.5, 4.0) for n in range(-9, 30)]
    batch.add(
        "%r = math.fpowi %a, %b : {0}, {1}",
        [f64, i32],
        f64,
        lambda x, n: f64.format.encode(f64.format.decode(x) ** signed(n, 32)),
        powers,
    )
    batch.check()
