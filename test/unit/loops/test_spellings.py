"""However its indices are spelled, a nest gets the same tape and the same schedule."""

import numpy as np
import pytest
from autodiff_support import compiled, differentiate, gradient, request

import pyopt
from pyopt.dialects import func
from pyopt.loops.regions import find_nests
from pyopt.syntax import parse_module

M = "memref<?x?xf64>"
OWN, ROW = M + " {llvm.noalias}", "memref<?xf64> {llvm.noalias}"

# Each gives %half = i / 2, %end = min(half + 2, n), %next = j + 1 and %wrapped = j mod 4.
ARITH = {
    "half": "%half = arith.floordivsi %i, %c2 : T",
    "more": "%more = arith.addi %half, %c2 : T",
    "end": "%end = arith.minsi %more, %n : T",
    "next": "%next = arith.addi %j, %c1 : T",
    "wrapped": "%wrapped = arith.remsi %j, %c4 : T",
}
SPELLINGS = {
    "arith": ("index", "", {}),
    "affine": (
        "index",
        "",
        {
            "half": "%half = affine.apply affine_map<(d) -> (d floordiv 2)>(%i)",
            "end": "%end = affine.min affine_map<(d, n) -> (d + 2, n)>(%half, %n)",
            "next": "%next = affine.linearize_index [%c1, %j] by (1) : index",
            "wrapped": "%row, %wrapped = affine.delinearize_index %j into (4) : index, index",
        },
    ),
    "index": (
        "index",
        "",
        {
            "half": "%half = index.divu %i, %c2",
            "more": "%more = index.add %half, %c2",
            "end": "%less = index.cmp slt(%more, %n) %end = arith.select %less, %more, %n : T",
            "next": "%next = index.add %j, %c1",
            "wrapped": "%wrapped = index.remu %j, %c4",
        },
    ),
    "bits": (
        "index",
        "",
        {
            "half": "%half = arith.shrui %i, %c1 : T",
            "next": "%not = arith.xori %j, %m1 : T %next = arith.subi %c0, %not : T",
            "wrapped": "%wrapped = arith.andi %j, %c3 : T",
        },
    ),
    "unsigned": (
        "index",
        "unsigned",
        {
            "half": "%half = arith.divui %i, %c2 : T",
            "end": "%less = arith.cmpi ult, %more, %n : T %end = arith.select %less, %more, %n : T",
            "wrapped": "%wrapped = arith.remui %j, %c4 : T",
        },
    ),
    "i32": ("i32", "", {"half": "%half = arith.divsi %i, %c2 : T"}),
    "i64": ("i64", "", {"half": "%half = arith.shrsi %i, %c1 : T"}),
    "u32": ("i32", "unsigned", {"half": "%half = arith.divui %i, %c2 : T"}),
}


def spelled(name):
    type_, unsigned, changes = SPELLINGS[name]
    line, types = ARITH | changes, f"{M}, {M}, {M}, {M}, T"
    cast = "arith.addi %{}, %c0 : T" if type_ == "index" else "arith.index_cast %{} : T to index"
    return f"""
    func.func @{name}(%a: {OWN}, %b: {OWN}, %n: T) {{
      {" ".join(f"%c{k} = arith.constant {k} : T" for k in range(5))}
      %m1 = arith.constant -1 : T
      scf.for {unsigned} %i = %c0 to %n step %c1 : T {{
        {line["half"]} {line["more"]} {line["end"]}
        scf.for {unsigned} %j = %c0 to %end step %c1 : T {{
          {line["next"]} {line["wrapped"]}
          {" ".join(f"%{v}_ = {cast.format(v)}" for v in ("i", "j", "half", "next", "wrapped"))}
          %x = memref.load %a[%half_, %j_] : {M}
          %w = memref.load %b[%i_, %wrapped_] : {M}
          %y = arith.mulf %x, %w : f64
          memref.store %y, %a[%i_, %next_] : {M}
          memref.store %x, %b[%i_, %wrapped_] : {M}
        }}
      }}
      return
    }}
    func.func @d_{name}(%a: {OWN}, %da: {OWN}, %b: {OWN}, %db: {OWN}, %n: T) {{
      {request("autodiff", name, "%a, %da, %b, %db, %n", types, "", "dup dup const", "")}
      return
    }}""".replace("T", type_)


def loop_ir(module):
    return [repr(nest.root) for _, nest in find_nests(module)]


def analysed(name):
    module, remarks = differentiate(spelled(name), remarks=True)
    return remarks, loop_ir(module)


def test_only_what_is_overwritten_is_taped():
    (remark,), _ = analysed("arith")
    assert remark.startswith("taped %w in %n x min(")


@pytest.mark.parametrize("name", list(SPELLINGS)[1:])
def test_same_tape_and_loop_ir(name):
    (remarks, nests), (expected_remarks, expected_nests) = analysed(name), analysed("arith")
    assert nests[0] == expected_nests[0]
    if name != "u32":  # past 2^31 its signed ops mean something else, and a tape has no fall-back
        assert (remarks, nests) == (expected_remarks, expected_nests)


def test_same_gradients():
    rng, n = np.random.default_rng(0), 9
    arrays = rng.uniform(0.5, 1.5, (4, n, n + 1))

    def primal(a, b):
        for i in range(n):
            for j in range(min(i // 2 + 2, n)):
                a[i, j + 1], b[i, j % 4] = a[i // 2, j] * b[i, j % 4], a[i // 2, j]
        return np.sum(a * arrays[1] + b * arrays[3])

    direction = rng.normal(size=(2, n, n + 1))
    slope = primal(*(arrays[::2] + 1e-30j * direction)).imag * 1e30
    library = pyopt.compile("\n".join(map(spelled, SPELLINGS)), opt_level=0)
    for name in SPELLINGS:
        a, da, b, db = (array.copy() for array in arrays)
        getattr(library, f"d_{name}")(a, da, b, db, n)
        assert np.sum(np.array([da, db]) * direction) == pytest.approx(slope), name


def copying(name, type_, body, unsigned="", upper="%n"):
    """y[i] += x[at], where `body` makes %at and may make %ok."""
    cast = "arith.addi %{}, %c0 : T" if type_ == "index" else "arith.index_cast %{} : T to index"
    return f"""
    func.func @{name}(%x: {ROW}, %y: {ROW}, %n: T, %k: T) {{
      {" ".join(f"%c{k} = arith.constant {k} : T" for k in (0, 1, 2, 8, 64))}
      scf.for %t = %c0 to %c2 step %c1 : T {{
        {"" if upper == "%n" else f"%end = {upper} : T"}
        scf.for {unsigned} %i = %c0 to {"%n" if upper == "%n" else "%end"} step %c1 : T {{
          {body}
          {"" if "%ok" in body else "%ok = arith.constant true"}
          %i_ = {cast.format("i")} %at_ = {cast.format("at")}
          scf.if %ok {{
            %v = memref.load %x[%at_] : memref<?xf64>
            %old = memref.load %y[%i_] : memref<?xf64>
            %new = arith.addf %old, %v : f64
            memref.store %new, %y[%i_] : memref<?xf64>
          }}
        }}
      }}
      return
    }}""".replace("T", type_)


SUM = "%sum = arith.addi %i, %k : T "
SAME = "%at = arith.addi %i, %c0 : T "
# What must be assumed of each fails for some of the values of k.
ASSUMING = {
    "remainder": ("index", SUM + "%r = arith.remsi %sum, %c8 : T %at = arith.addi %r, %c8 : T"),
    "quotient": ("i32", SUM + "%q = arith.divui %sum, %c2 : T %at = arith.remui %q, %c64 : T"),
    "wrapping": ("i32", SUM + "%m = arith.maxsi %sum, %c0 : T %at = arith.minsi %m, %c64 : T"),
    "wide": ("i64", SUM + "%m = arith.maxsi %sum, %c0 : T %at = arith.minsi %m, %c64 : T"),
    "sentinel": ("index", SAME + "%ok = arith.cmpi sge, %i, %k : T"),
    "range": ("i32", SUM + "%at = arith.addi %sum, %c0 : T %ok = arith.cmpi ult, %at, %c64 : T"),
    "halved": (
        "index",
        SAME + "%ok = arith.cmpi ule, %i, %k : T",
        "unsigned",
        "arith.divui %n, %c2",
    ),
    "shared": ("index", SAME, "", "arith.divsi %n, %k"),
}


def test_assumptions_are_tested_before_the_nest():
    text = "\n".join(copying(name, *parts) for name, parts in ASSUMING.items())
    for function in parse_module(text).find(func.FuncOp):
        ((_, nest),) = find_nests(function)
        assert len(nest.root.inner_loops) == 2 and nest.assumptions
        reads = (read for statement in nest.root.statements for read in statement.reads)
        assert all(None not in read.indices for read in reads)
    libraries = [pyopt.compile(text, opt_level=level) for level in (0, 3)]
    x = np.arange(65.0)
    for name, (type_, *_) in ASSUMING.items():
        limit = 2**31 if type_ == "i32" else 2**63
        for k in (1, 3, -5, limit - 10, -limit):
            expected, found = np.zeros((2, 40))
            getattr(libraries[0], name)(x, expected, 37, k)
            getattr(libraries[1], name)(x, found, 37, k)
            assert list(found) == list(expected), (name, k)


def test_what_would_seldom_hold_is_not_assumed():
    body = "%d = arith.subi %i, %k : T %at = arith.remui %d, %c8 : T"
    ((_, nest),) = find_nests(parse_module(copying("f", "index", body)))
    assert not nest.assumptions


def test_a_loop_around_a_pinned_one_stays():
    text = copying("f", "i32", SAME).replace("}\n        }", '}\n        } {pyopt.schedule = ""}')
    ((_, nest),) = find_nests(parse_module(text))
    assert len(nest.root.inner_loops) == 1


def test_a_subscript_of_many_divisions_is_given_up_on():
    at = "%i"
    for level in range(16):
        at = f"(({at}) * {3 + 2 * level} + %i floordiv 2) mod {101 + 2 * level}"
    loop = f"""
    %r = affine.for %i = 0 to 8 iter_args(%sum = %zero) -> f64 {{
      %v = affine.load %m[{at}] : memref<?xf64>
      %w = arith.mulf %v, %v : f64
      affine.store %w, %m[{at} + 1] : memref<?xf64>
      %more = arith.addf %sum, %w : f64
      affine.yield %more : f64
    }}"""
    module, remarks = differentiate(gradient(loop), remarks=True)
    assert sum("too complex to analyse" in remark for remark in remarks) == 1
    assert "enzyme." not in str(module)


def test_a_tape_is_not_sized_by_a_division_that_never_runs():
    loops = """
    %c1 = arith.constant 1 : index
    %r = scf.for %i = %c0 to %n step %c1 iter_args(%outer = %zero) -> f64 {
      %c6 = arith.constant 6 : index
      %share = arith.divui %c6, %n : index
      %x = memref.load %m[%i] : memref<?xf64>
      %inner = scf.for %j = %c0 to %share step %c1 iter_args(%y = %outer) -> f64 {
        %sum = arith.addf %y, %x : f64
        %next = math.sin %sum : f64
        scf.yield %next : f64
      }
      scf.yield %inner : f64
    }"""
    library, slope = compiled(gradient(loops)), np.zeros(1)
    library.gradient(np.zeros(0), np.zeros(0))
    library.gradient(np.zeros(1), slope)
    assert slope[0] == 6
