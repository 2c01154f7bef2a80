"""Slopes at ties, at kinks and where a zero meets an infinity: in each mode, form and order."""

import re

import mpmath as mp
import numpy as np
import pytest
from autodiff_support import compiled, gradient, request, slope

import pyopt

CONSTANTS = {"zero": 0.0, "half": 0.5, "one": 1.0, "two": 2.0, "far": 1.0e9}
SIGMOID = "%n = arith.negf %x; %e = math.exp %n; %d = arith.addf %one, %e; %s = arith.divf %one, %d"
TAIL = """%a = math.absf %x; %n = arith.negf %a; %e = math.exp %n; %l = math.log1p %e;
    %r = arith.addf %m, %l"""


def unless(test, body):
    """%x where the test holds, and otherwise the %s of `body`."""
    return f"{body}; %c = arith.cmpf {test}; %r = arith.select %c, %x, %s"


# From %x to %r; a point, and the first few derivatives there.
FUNCTIONS = {
    "softplus": (f"%m = arith.maximumf %x, %zero; {TAIL}", 0, [0.5, 0.25, 0]),
    "softplus_below": (f"%m = arith.maximumf %x, %zero; {TAIL}", -0.0, [0.5, 0.25]),
    "softplus_aside": (f"%m = arith.maximumf %x, %zero; {TAIL}", -np.log(3), [0.25, 0.1875]),
    "commuted": (f"%m = arith.maxnumf %zero, %x; {TAIL}", 0, [0.5]),
    "squared_magnitude": ("%a = math.absf %x; %r = arith.mulf %a, %a", 0, [0, 2]),
    "clamp": ("%r = math.clampf %x to [%zero, %one]", 1, [0.5]),
    "odd": (
        "%a = math.absf %x; %g = math.tanh %a; %n = arith.negf %x; %r = math.copysign %g, %n",
        -0.0,
        [-1, 0, 2],
    ),
    "entropy": (unless("ole, %x, %zero", "%l = math.log %x; %s = arith.mulf %x, %l"), 0, [1, 0]),
    "through_tanh": (unless("olt, %x, %one", "%q = math.sqrt %x; %s = math.tanh %q"), -1, [1, 0]),
    "cube": (
        unless("ogt, %x, %far", "%q = arith.mulf %x, %x; %s = arith.mulf %q, %x"),
        1e200,
        [1, 0],
    ),
    "sigmoid": (f"{SIGMOID}; %r = arith.mulf %s, %two", -800, [0, 0, 0]),
    "gumbel": ("%e = math.exp %x; %n = arith.negf %e; %r = math.exp %n", 800, [0, 0]),
    "flat_angle": ("%e = math.exp %x; %r = math.atan %e", 800, [0, 0]),
    "root_times_itself": ("%q = math.powf %x, %half; %r = arith.mulf %x, %q", 0, [0]),
    "root_of_a_power": (
        "%q = arith.mulf %x, %x; %p = arith.mulf %q, %q; %r = math.cbrt %p",
        0,
        [0],
    ),
    "square": ("%r = math.powf %x, %two", 0, [0, 2, 0]),
    "power_of_zero": ("%r = math.powf %zero, %x", 2, [0, 0]),
    "zero_exponent": (
        "%y = arith.subf %x, %two; %r = math.powf %x, %y",
        2,
        [0.693147181, 1.480453014],
    ),
    "curved": ("%e = math.expm1 %x; %r = arith.mulf %e, %e", 0, [0, 2, 6]),
    "angle": ("%r = math.atan2 %x, %one", 1, [0.5, -0.5, 0.5]),
}
# The type of the values, and how they come from %in and go to %out.
FORMS = {
    "scalar": ("f64", "%x = arith.mulf %in, %unit : f64", "%out = arith.mulf %r, %unit : f64"),
    "vector": (
        "vector<2xf64>",
        "%x = vector.broadcast %in : f64 to @",
        "%out = vector.extract %r[1] : f64 from @",
    ),
    "tensor": (
        "tensor<f64>",
        "%x = tensor.from_elements %in : @",
        "%out = tensor.extract %r[] : @",
    ),
}


def derivatives(name, count):
    """Functions named by their modes, such as `f_ra`: each order in one mode, and mixed."""
    words = {"a", "f", *(w for w in ("af", "fa", "aa", "ff", "afa", "fff") if len(w) <= count)}
    ops = {"a": "autodiff", "f": "fwddiff"}
    text = "".join(slope(f"{name}_{w}", f"{name}_{w[:-1]}", ops[w[-1]]) for w in sorted(words))
    return text, words


def function(name, form):
    type_, first, last = FORMS[form]
    spell = "{:e}" if form == "scalar" else "dense<{:e}>"
    lines = [f"%{n} = arith.constant {spell.format(v)}" for n, v in CONSTANTS.items()]
    lines += FUNCTIONS[name][0].split(";")
    condition = type_.replace("f64", "i1") + ", "
    body = "\n".join(f"{line} : {condition * ('select' in line)}{type_}" for line in lines)
    return f"""func.func @{name}_(%in: f64) -> f64 {{
      %unit = arith.constant 1.0 : f64
      {first.replace("@", type_)}
      {body}
      {last.replace("@", type_)}
      return %out : f64
    }}"""


@pytest.mark.parametrize(
    ("form", "order", "passes", "options"),
    [
        ("scalar", 3, "", {"opt_level": 0}),
        ("scalar", 1, "canonicalize,cse", {"opt_level": 3, "fast_math": True}),
        ("vector", 1, "", {"opt_level": 0}),
        ("tensor", 1, "convert-elementwise-to-linalg", {"opt_level": 0}),
    ],
)
def test_slopes(form, order, passes, options):
    asked = {name: derivatives(name, min(order, len(row[2]))) for name, row in FUNCTIONS.items()}
    text = "".join(function(name, form) + text for name, (text, _) in asked.items())
    library, found, wanted = pyopt.compile(text, passes, **options), {}, {}
    for name, (_, point, values) in FUNCTIONS.items():
        for word in asked[name][1]:
            found[name, word] = library[f"{name}_{word}"](float(point))
            wanted[name, word] = values[len(word) - 1]
    assert found == pytest.approx(wanted)


def test_an_infinity_that_passes_through_memory():
    body = """%logs = memref.alloca(%n) : B
      affine.for %i = 0 to %n {
        %x = affine.load %m[%i] : B
        %l = math.log %x : f64
        affine.store %l, %logs[%i] : B
      }
      affine.for %i = 0 to %n {
        %x = affine.load %m[%i] : B
        %l = affine.load %logs[%i] : B
        %p = arith.mulf %x, %l : f64
        affine.store %p, %logs[%i] : B
      }
      %r = affine.load %logs[1] : B"""
    compiled(gradient(on_buffers(body))).gradient(np.array([0.0, 1]), shadow := np.zeros(2))
    assert list(shadow) == [0, 1]


def on_buffers(body):
    return re.sub(r"\bB\b", "memref<?xf64>", body)


@pytest.mark.parametrize(
    "choice",
    [
        "arith.select %c, %s, %x : f64",
        "scf.if %c -> f64 { vector.print %x : f64 scf.yield %s : f64 } else { scf.yield %x : f64 }",
    ],
)
def test_a_series_that_overflows_and_is_not_chosen(choice):
    body = """%x = affine.load %m[0] : B
      %s, %last = affine.for %i = 0 to 9 iter_args(%sum = %zero, %p = %x) -> (f64, f64) {
        %next = arith.mulf %p, %x : f64
        %more = arith.addf %sum, %next : f64
        affine.yield %more, %next : f64, f64
      }
      %c = arith.cmpf olt, %x, %zero : f64
      %r = """
    compiled(gradient(on_buffers(body + choice))).gradient(np.array([1e200]), shadow := np.zeros(1))
    assert shadow == 1


def test_a_contraction_takes_no_guard():
    body = """%e = memref.alloca(%n) : B
      linalg.exp ins(%m : B) outs(%e : B)
      %s = affine.for %i = 0 to %n iter_args(%sum = %zero) -> f64 {
        %x = affine.load %m[%i] : B
        %y = affine.load %e[%i] : B
        %more = math.fma %x, %y, %sum : f64
        affine.yield %more : f64
      }
      %r = math.tanh %s : f64"""
    text = gradient(on_buffers(body))
    loops = re.findall(r"affine\.for .*?\n    }", str(pyopt.run_passes(text, "enzyme")), re.DOTALL)
    assert any("mulf" in loop for loop in loops)
    assert not any("select" in loop for loop in loops)
    compiled(text).gradient(np.array([0.0]), shadow := np.zeros(1))
    assert shadow == 1


LOWEST = "%low = arith.constant -9.0 : f64\n"
IN_A_CELL = (
    f"{LOWEST}%cell = memref.alloca() : memref<f64>  affine.store %low, %cell[] : memref<f64>"
)
FROM_THE_CELL = "%r = affine.load %cell[] : memref<f64>"
RUNNING_MAXIMA = {
    "carried": f"""{LOWEST}%r = affine.for %i = 0 to %n iter_args(%best = %low) -> f64 {{
        %x = affine.load %m[%i] : B
        %next = arith.maxnumf %x, %best : f64
        affine.yield %next : f64
      }}""",
    "parallel": """%r = affine.parallel (%i) = (0) to (symbol(%n)) reduce ("maximumf") -> f64 {
        %x = affine.load %m[%i] : B
        affine.yield %x : f64
      }""",
    "atomic": f"""{IN_A_CELL}
      affine.for %i = 0 to %n {{
        %x = affine.load %m[%i] : B
        %old = memref.atomic_rmw maximumf %x, %cell[] : (f64, memref<f64>) -> f64
      }}
      {FROM_THE_CELL}""",
    "buffers": f"""{IN_A_CELL}
      linalg.reduce {{ arith.maximumf }} ins(%m : B) outs(%cell : memref<f64>) dimensions = [0]
      {FROM_THE_CELL}""",
    "tensors": """%t = bufferization.to_tensor %m restrict : B to tensor<?xf64>
      %low = arith.constant dense<-9.0> : tensor<f64>
      %top = linalg.reduce { arith.maximumf } ins(%t : tensor<?xf64>) outs(%low : tensor<f64>)
        dimensions = [0]
      %r = tensor.extract %top[] : tensor<f64>""",
    "vector": """%v = vector.load %m[%c0] : B, vector<4xf64>
      %r = vector.reduction <maximumf>, %v : vector<4xf64> into f64""",
}


@pytest.mark.parametrize("name", RUNNING_MAXIMA)
def test_a_running_maximum_follows_its_first_winner(name):
    signature = "B, B", "f64", "dup", "dupnoneed"
    text = (
        gradient(RUNNING_MAXIMA[name])
        + f"""
    func.func @tangent(%m: B, %dm: B) -> f64 {{
      %d = {request("fwddiff", "f", "%m, %dm", *signature)}
      return %d : f64
    }}"""
    )
    library, point = compiled(on_buffers(text)), np.array([1.0, 3, 3, 3])
    library.gradient(point, shadow := np.zeros(4))
    assert (list(shadow), library.tangent(point, np.array([1.0, 2, 4, 8]))) == ([0, 1, 0, 0], 2)


def test_a_maximum_in_place_is_not_a_running_one():
    body = """affine.for %i = 0 to %n {
        %x = affine.load %m[%i] : B
        %y = arith.maximumf %x, %zero : f64
        affine.store %y, %m[%i] : B
      }
      %r = affine.load %m[0] : B"""
    library = pyopt.compile(
        gradient(on_buffers(body)), "affine-loop-tile{tile-size=2}", opt_level=0
    )
    library.gradient(np.zeros(3), shadow := np.zeros(3))
    assert list(shadow) == [0.5, 0, 0]


LIBM = {
    "lgamma": (lambda x: mp.log(abs(mp.gamma(x))), (0.3, 7.5, -2.25)),
    "tgamma": (mp.gamma, (2.0, -0.5)),
    "j0": (mp.j0, (0.0, 1.5)),
    "y1": (lambda x: mp.bessely(1, x), (1.5,)),
    "erfc": (mp.erfc, (0.5,)),
}


@pytest.mark.parametrize("name", LIBM)
def test_higher_derivatives_of_libm(name):
    text, words = derivatives(name, 3)
    library = compiled(f"""{text}
    func.func private @{name}(f64) -> f64
    func.func @{name}_(%x: f64) -> f64 {{
      %t = tensor.from_elements %x : tensor<f64>
      %m = linalg.map {{ func.call {{callee = @{name}}} }}
        ins(%t : tensor<f64>) outs(%t : tensor<f64>)
      %r = tensor.extract %m[] : tensor<f64>
      return %r : f64
    }}""")
    reference, points = LIBM[name]
    for point in points:
        found = {word: library[f"{name}_{word}"](point) for word in words}
        wanted = {word: float(mp.diff(reference, point, len(word))) for word in words}
        assert found == pytest.approx(wanted, rel=1e-11, abs=1e-13)


def test_libm_calls_in_a_checkpointed_loop():
    body = """%r = affine.for %i = 0 to %n iter_args(%sum = %zero) -> f64 {
        %x = affine.load %m[%i] : B
        %power = func.call @ilogb(%x) : (f64) -> i32
        %scaled = func.call @ldexp(%x, %power) : (f64, i32) -> f64
        %positive = func.call @fdim(%scaled, %zero) : (f64, f64) -> f64
        %more = arith.addf %sum, %positive : f64
        affine.yield %more : f64
      } {enzyme.enable_checkpointing = true}"""
    declarations = """
    func.func private @ilogb(f64) -> i32
    func.func private @ldexp(f64, i32) -> f64
    func.func private @fdim(f64, f64) -> f64"""
    library = compiled(gradient(on_buffers(body)) + declarations)
    library.gradient(np.array([3.0, -5, 9]), shadow := np.zeros(3))
    assert list(shadow) == [2, 0, 8]


@pytest.mark.parametrize(
    ("declarations", "message"),
    [
        ("func.func private @j0(f64) -> f64  func.func private @j1()", "needs libm's 'j1'"),
        ("func.func private @j0(f64) -> f64 attributes {llvm.emit_c_interface}", "has no body"),
    ],
)
def test_a_namesake_is_not_taken_for_libm(declarations, message):
    with pytest.raises(pyopt.CompileError, match=message):
        compiled(declarations + slope("slope", "j0"))


@pytest.mark.parametrize("form", ["vector", "tensor"])
def test_the_curvature_of_a_softplus_in_other_forms(form):
    library = compiled(function("softplus", form) + derivatives("softplus", 2)[0])
    assert library.softplus_af(0.0) == library.softplus_fa(0.0) == 0.25


@pytest.mark.parametrize(
    ("term", "shape"),
    [
        ("%p = arith.divf %a, %c; %t = arith.mulf %p, %b", (6, 6)),
        ("%p = arith.addf %a, %c; %t = arith.divf %p, %c", (37, 53)),
        ("%p = arith.mulf %a, %c; %q = arith.divf %p, %b; %t = arith.mulf %q, %a", (64, 128)),
    ],
)
def test_a_maximum_has_a_winner_however_fast_math_rounds_its_terms(term, shape):
    x, u, v = (f"tensor<{size}xf64>" for size in ("{}x{}".format(*shape), *shape))
    maps = ", ".join(f"affine_map<(i, j) -> ({kept})>" for kept in ("i, j", "i", "j", "i"))
    text = f"""func.func @f(%x: {x}, %u: {u}, %v: {v}) -> {u} {{
      %zeros = arith.constant dense<0.0> : {u}
      %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "reduction"]}}
          ins(%x, %u, %v : {x}, {u}, {v}) outs(%zeros : {u}) {{
        ^bb0(%a: f64, %b: f64, %c: f64, %best: f64):
        {term.replace(";", " : f64")} : f64
        %m = arith.maximumf %best, %t : f64
        linalg.yield %m : f64
      }} -> {u}
      return %r : {u}
    }}"""
    rng = np.random.default_rng(0)
    point = [rng.uniform(0.5, 1.5, size) for size in (shape, *shape)]
    plain, fast = (
        pyopt.compile(text, **options).f.vjp()(*point, np.ones(shape[0]))[1]
        for options in ({"opt_level": 0}, {"fast_math": True})
    )
    assert np.count_nonzero(fast) == shape[0]
    np.testing.assert_allclose(fast, plain)
