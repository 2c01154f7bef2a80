"""Buffers that overlap need shadows to match: that is proved, or tested at the call."""

import numpy as np
import pytest
from autodiff_support import compiled, differentiate, request

import pyopt
from pyopt.dialects import cf

DENSE, STRIDED = "memref<?xf64>", "memref<?xf64, strided<[?], offset: ?>>"


def program(operands, kinds, type_=DENSE, before="", promise="", name="f"):
    """@f stores x in its first buffer, and gives x times the start of its second, times @g."""
    types = ", ".join(["f64", *[type_] * len(operands.split()), "f64"])
    kinds = f"active {kinds}", "activenoneed"
    return f"""
    func.func private @{name}(%x: f64, %out: {type_} {promise}, %in: {type_}) -> f64 {{
      affine.store %x, %out[0] : {type_}
      %v = affine.load %in[0] : {type_}
      %r = arith.mulf %v, %x : f64
      return %r : f64
    }}
    func.func @d_{name}(%x: f64, %a: {type_}, %da: {type_}, %b: {type_}, %db: {type_}) -> f64 {{
      %one = arith.constant 1.0 : f64
      {before}
      %d = {request("autodiff", name, f"%x, {operands}, %one", types, "f64", *kinds)}
      return %d : f64
    }}"""


OWN = f"%n = arith.constant 1 : index  %own = memref.alloca(%n) : {DENSE}"
HALVES = f"""%all = memref.alloca() : memref<4xf64>
%low = memref.subview %all[0][3][1] : memref<4xf64> to memref<3xf64, strided<[1]>>
%high = memref.subview %all[%d][2][1] : memref<4xf64> to memref<2xf64, strided<[1], offset: %d>>
%p = memref.cast %low : memref<3xf64, strided<[1]>> to {STRIDED}
%q = memref.cast %high : memref<2xf64, strided<[1], offset: %d>> to {STRIDED}"""


@pytest.mark.parametrize(
    "text",
    [
        program("%a, %da, %a", "dup const"),
        program("%a, %a, %da", "const dup"),
        program("%a, %a", "const const"),
        program("%a, %da, %a, %db", "dup dup"),
        program("%a, %da, %b, %da", "dup dup"),
        program("%a, %da, %a", "dup const", promise="{llvm.noalias}"),
        program("%p, %da, %q", "dup const", STRIDED, HALVES.replace("%d", "2")),
    ],
    ids=range(7),
)
def test_refused_at_compile_time(text):
    with pytest.raises(pyopt.CompileError, match=r":\d+: error: arguments #1 and #2 of @f overlap"):
        differentiate(text)


def test_a_buffer_as_a_shadow():
    with pytest.raises(pyopt.CompileError, match="shadow of argument #1 overlaps argument #2"):
        differentiate(program("%a, %b, %b", "dup const"))


def test_a_global_with_two_shadows():
    cell = "memref<f64>"
    with pytest.raises(pyopt.CompileError, match="use it through the argument alone"):
        differentiate(f"""
        memref.global "private" @g : {cell} = dense<1.0>
        func.func @f(%a: {cell}) {{
          %g = memref.get_global @g : {cell}
          %v = affine.load %g[] : {cell}
          affine.store %v, %a[] : {cell}
          return
        }}
        func.func @gradient(%d: {cell}) {{
          %g = memref.get_global @g : {cell}
          {request("autodiff", "f", "%g, %d", f"{cell}, {cell}", "", "dup", "")}
          return
        }}""")


@pytest.mark.parametrize(
    "text",
    [
        program("%a, %da, %a, %da", "dup dup"),
        program("%a, %da, %b", "dup const", promise="{llvm.noalias}"),
        program(
            "%a, %da, %own",
            "dup const",
            before=OWN,
        ),
    ],
    ids=range(3),
)
def test_what_is_known_is_not_tested(text):
    assert not differentiate(text)[0].find(cf.AssertOp)


@pytest.fixture(scope="module")
def library():
    return compiled(
        program("%a, %da, %b, %db", "dup dup", name="dense")
        + program("%a, %da, %b, %db", "dup dup", STRIDED, name="strided")
        + program("%a, %da, %b", "dup const", STRIDED, name="constant")
    )


def test_shadows_that_match_at_run_time(library):
    m, dm = np.full(6, 5.0), np.zeros(6)
    assert library.d_dense(3.0, m, dm, m, dm) == 6
    m, dm = np.full(6, 5.0), np.zeros(6)
    assert library.d_dense(3.0, m[1:], dm[1:], m[:4], dm[:4]) == 5
    assert library.d_strided(3.0, m[::-1], dm[::-1], m[5:], dm[5:]) == 6


def test_columns_interleave_but_do_not_overlap(library):
    m, unused = np.full((3, 2), 5.0), np.zeros(3)
    assert library.d_constant(3.0, m[:, 0], np.zeros(3), m[:, 1], unused) == 5
    assert library.d_strided(3.0, m[::-1, 0], np.zeros(3), m[:, 1], np.zeros(3)) == 5


@pytest.mark.parametrize(
    ("name", "views"),
    [
        ("dense", lambda m, p, q: (m, p, m, q)),
        ("dense", lambda m, p, q: (m[1:], p[1:], m[:4], p[1:5])),
        ("dense", lambda m, p, q: (m, p, q, p)),
        ("strided", lambda m, p, q: (m[::2], p[:3], m[1::3], q[:2])),
        ("strided", lambda m, p, q: (m[::2], p[:3], m[:3], p[:3])),
        ("constant", lambda m, p, q: (m[::-1], p, m[5:], q)),
    ],
)
def test_refused_at_run_time(library, name, views):
    with pytest.raises(AssertionError, match="overlap, but their shadows do not match"):
        getattr(library, f"d_{name}")(3.0, *views(np.ones(6), np.zeros(6), np.zeros(6)))


def test_a_wrapped_function_tests_its_own_arguments():
    kinds = "argTys=enzyme_dup,enzyme_dup,enzyme_const retTys=enzyme_dupnoneed"
    text = program("%a, %da, %b", "dup const").replace("private @f", "@f")
    wrapped = pyopt.compile(text, passes=f"enzyme-wrap{{infn=f {kinds}}}", opt_level=0).f
    m = np.full(2, 5.0)
    assert wrapped(3.0, 1.0, np.zeros(2), np.zeros(2), m) == 5
    with pytest.raises(AssertionError, match="overlap"):
        wrapped(3.0, 1.0, m, np.zeros(2), m)


def test_memrefs_of_unknown_rank_are_tested():
    any_rank, table = "memref<*xf64>", "memref<?x?xf64, strided<[?, ?], offset: ?>>"
    types = ", ".join(["f64", *[any_rank] * 4, "f64"])
    kinds = "active dup dup", "activenoneed"
    names = "a", "da", "b", "db"
    casts = "\n".join(f"%u{n} = memref.cast %{n} : {table} to {any_rank}" for n in names)
    slope = compiled(f"""
    func.func private @f(%x: f64, %any_out: {any_rank}, %any_in: {any_rank}) -> f64 {{
      %out = memref.cast %any_out : {any_rank} to {table}
      %in = memref.cast %any_in : {any_rank} to {table}
      affine.store %x, %out[0, 0] : {table}
      %v = affine.load %in[0, 0] : {table}
      %r = arith.mulf %v, %x : f64
      return %r : f64
    }}
    func.func private @d_f(%x: f64, {", ".join(f"%{n}: {any_rank}" for n in names)}) -> f64 {{
      %one = arith.constant 1.0 : f64
      %d = {request("autodiff", "f", "%x, %a, %da, %b, %db, %one", types, "f64", *kinds)}
      return %d : f64
    }}
    func.func @slope(%x: f64, {", ".join(f"%{n}: {table}" for n in names)}) -> f64 {{
      {casts}
      %d = call @d_f(%x, %ua, %uda, %ub, %udb) : (f64, {", ".join([any_rank] * 4)}) -> f64
      return %d : f64
    }}""").slope
    m, p, q = np.full((2, 4), 5.0), np.zeros((2, 4)), np.zeros((2, 4))
    assert slope(3.0, m[:, ::2], p[:, :2], m[:, 1::2], q[:, :2]) == 5
    assert slope(3.0, m, p, m, p) == 6
    with pytest.raises(AssertionError, match="overlap, but their shadows do not match"):
        slope(3.0, m, p, m, q)


TABLE = f"memref<2x{DENSE}>"
HELD = {
    "beside_an_argument": f"%out = memref.cast %own : {DENSE} to {DENSE}",
    "in_one_table": f"%out = affine.load %table[0] : {TABLE}",
}


def slope_through_a_table(name):
    """As `program`, where the second buffer is held in a table, and perhaps the first too."""
    types = ", ".join(["f64", DENSE, DENSE, TABLE, TABLE, "f64"])
    operands, kinds = "%x, %a, %da, %t, %dt, %one", ("active dup dup", "activenoneed")
    return compiled(f"""
    func.func private @f(%x: f64, %own: {DENSE}, %table: {TABLE}) -> f64 {{
      {HELD[name]}
      %in = affine.load %table[1] : {TABLE}
      affine.store %x, %out[0] : {DENSE}
      %v = affine.load %in[0] : {DENSE}
      %r = arith.mulf %v, %x : f64
      return %r : f64
    }}
    func.func @slope(%x: f64, %a: {DENSE}, %da: {DENSE}, %b: {DENSE}, %db: {DENSE}) -> f64 {{
      %one = arith.constant 1.0 : f64
      %t = memref.alloca() : {TABLE}
      %dt = memref.alloca() : {TABLE}
      affine.store %a, %t[0] : {TABLE}
      affine.store %da, %dt[0] : {TABLE}
      affine.store %b, %t[1] : {TABLE}
      affine.store %db, %dt[1] : {TABLE}
      %d = {request("autodiff", "f", operands, types, "f64", *kinds)}
      return %d : f64
    }}""").slope


@pytest.mark.parametrize("name", HELD)
def test_memrefs_in_a_table_are_tested(name):
    slope, (m, other) = slope_through_a_table(name), np.full((2, 3), 5.0)
    assert slope(3.0, m, np.zeros(3), other, np.zeros(3)) == 5
    assert slope(3.0, m, dm := np.zeros(3), m, dm) == 6
    with pytest.raises(AssertionError, match="overlap, but their shadows do not match"):
        slope(3.0, m, np.zeros(3), m, np.zeros(3))


def test_a_table_that_the_function_fills_may_be_unset():
    types = ", ".join([DENSE, DENSE, TABLE, TABLE, "f64"])
    operands, kinds = "%a, %da, %t, %dt, %one", ("dup dup", "activenoneed")
    module, _ = differentiate(f"""
    func.func private @f(%a: {DENSE}, %table: {TABLE}) -> f64 {{
      affine.store %a, %table[0] : {TABLE}
      %again = affine.load %table[0] : {TABLE}
      %v = affine.load %again[0] : {DENSE}
      return %v : f64
    }}
    func.func @slope(%a: {DENSE}, %da: {DENSE}, %t: {TABLE}, %dt: {TABLE}, %one: f64) {{
      {request("autodiff", "f", operands, types, "", *kinds)}
      return
    }}""")
    assert not module.find(cf.AssertOp)
