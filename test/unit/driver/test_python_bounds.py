"""A call raises just when the program would leave its arrays. NumPy and Python are the oracles."""

import itertools

import numpy as np
import pytest

import pyopt
from pyopt.loops import KernelBuilder

HEAD = """
!v = memref<?xf64>
!m = memref<?x?xf64>
!t = tensor<?xf64>
!u = tensor<?x?xf64>
!any = memref<?xf64, strided<[?], offset: ?>>
"""
CONSTANTS = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
"""

# Each marks elements of %a, given the indices %n and %k; the function lists the same positions.
MARKING = {
    "plain": (
        "affine.for %i = 0 to %n { affine.store %one, %a[%i + symbol(%k)] : !v }",
        lambda n, k: [i + k for i in range(n)],
    ),
    "empty_inside": (
        "affine.for %i = 0 to %n { affine.for %j = 0 to %k { affine.store %one, %a[%i] : !v } }",
        lambda n, k: [i for i in range(n) for _ in range(k)],
    ),
    "triangular": (
        """affine.for %i = 0 to %n { affine.for %j = %k to affine_map<(i) -> (i)>(%i) {
             affine.store %one, %a[%i * 2 - %j - 2] : !v } }""",
        lambda n, k: [2 * i - j - 2 for i in range(n) for j in range(k, i)],
    ),
    "stepped": (
        "scf.for %i = %k to %n step %c3 { memref.store %one, %a[%i] : !v }",
        lambda n, k: range(k, n, 3),
    ),
    "any_step": (
        """%s = arith.maxsi %k, %c1 : index
           scf.forall (%i) = (0) to (%n) step (%s) { memref.store %one, %a[%i] : !v }""",
        lambda n, k: range(0, n, max(k, 1)),
    ),
    "guarded": (
        """affine.for %i = 0 to %n {
             affine.if affine_set<(i)[k] : (i - 1 >= 0, k - i >= 0)>(%i)[%k] {
               affine.store %one, %a[%i - 1] : !v
             } else { affine.store %one, %a[%i floordiv 2] : !v } }""",
        lambda n, k: [i - 1 if 1 <= i <= k else i // 2 for i in range(n)],
    ),
    "compared": (
        """scf.for %i = %c0 to %n step %c1 {
             %j = arith.subi %i, %k : index
             %is_inside = arith.cmpi ult, %j, %c3 : index
             scf.if %is_inside { memref.store %one, %a[%j] : !v } }""",
        lambda n, k: [i - k for i in range(n) if 0 <= i - k < 3],
    ),
    "guarded_by_data": (
        """scf.for %i = %c0 to %n step %c1 {
             %square = arith.muli %i, %i : index
             %is_taken = arith.cmpi ne, %square, %k : index
             scf.if %is_taken { memref.store %one, %a[%i] : !v } }""",
        lambda n, k: [i for i in range(n) if i * i != k],
    ),
    "either_way": (
        """scf.for %i = %c0 to %n step %c1 {
             %is_first = arith.cmpi eq, %i, %c0 : index
             %is_late = arith.cmpi sgt, %i, %k : index
             %is_edge = arith.ori %is_first, %is_late : i1
             scf.if %is_edge {} else {
               %j = arith.subi %i, %c1 : index
               memref.store %one, %a[%j] : !v } }""",
        lambda n, k: [i - 1 for i in range(n) if not (i == 0 or i > k)],
    ),
    "packed": (
        """scf.for %i = %k to %n step %c1 {
             %square = arith.muli %i, %i : index
             %row = arith.subi %square, %i : index
             scf.for %j = %c0 to %i step %c1 {
               %at = arith.addi %row, %j : index
               memref.store %one, %a[%at] : !v } }""",
        lambda n, k: [i * i - i + j for i in range(k, n) for j in range(i)],
    ),
    "flat": (
        """scf.for %i = %c0 to %n step %c1 { scf.for %j = %c0 to %k step %c1 {
             %row = arith.muli %i, %k : index
             %at = arith.addi %row, %j : index
             memref.store %one, %a[%at] : !v } }""",
        lambda n, k: [i * k + j for i in range(n) for j in range(k)],
    ),
    "narrow": (
        """%k8 = arith.index_cast %k : index to i8
           %fifty = arith.constant 51 : i8
           scf.for %i = %c0 to %n step %c1 {
             %i8 = arith.index_cast %i : index to i8
             %big = arith.muli %k8, %fifty : i8
             %sum = arith.addi %big, %i8 : i8
             %at = arith.index_cast %sum : i8 to index
             memref.store %one, %a[%at] : !v }""",
        lambda n, k: [(51 * k + i + 128) % 256 - 128 for i in range(n)],
    ),
    "carried": (
        """%r = scf.while (%i = %k) : (index) -> index {
             %goes_on = arith.cmpi slt, %i, %n : index
             scf.condition(%goes_on) %i : index
           } do { ^next(%i: index):
             memref.store %one, %a[%i] : !v
             %j = arith.addi %i, %c1 : index
             scf.yield %j : index }""",
        lambda n, k: range(k, n),
    ),
    "called": (
        "affine.for %i = %k to %n { func.call @mark(%a, %i) : (!v, index) -> () }",
        lambda n, k: range(k, n),
    ),
    "view": (
        """%size = arith.maxsi %n, %c0 : index
           %w = memref.subview %a[%c3] [%size] [%k] : !v to !any
           linalg.fill ins(%one : f64) outs(%w : !any)""",
        lambda n, k: [3 + i * k for i in range(n)],
    ),
    "reinterpreted": (
        """%size = arith.maxsi %n, %c0 : index
           %w = memref.reinterpret_cast %a to offset: [%k], sizes: [%size], strides: [%c1]
             : !v to !any
           affine.for %i = 0 to %size { affine.store %one, %w[%i] : !any }""",
        lambda n, k: [k + i for i in range(n)],
    ),
    "vectors": (
        """%ones = arith.constant dense<1.0> : vector<2xf64>
           affine.for %i = %k to %n step 2 {
             affine.vector_store %ones, %a[%i] : !v, vector<2xf64> }""",
        lambda n, k: [i + lane for i in range(k, n, 2) for lane in (0, 1)],
    ),
    "masked": (
        """%ones = arith.constant dense<1.0> : vector<4xf64>
           %mask = vector.create_mask %n : vector<4xi1>
           vector.maskedstore %a[%k], %mask, %ones : !v, vector<4xi1>, vector<4xf64>""",
        lambda n, k: [k + lane for lane in range(min(n, 4))],
    ),
    "transferred": (
        """%ones = arith.constant dense<1.0> : vector<4xf64>
           %first = vector.create_mask %n : vector<4xi1>
           %odd = arith.constant dense<[false, true, false, true]> : vector<4xi1>
           %mask = arith.andi %first, %odd : vector<4xi1>
           vector.transfer_write %ones, %a[%k], %mask {in_bounds = [true]} : vector<4xf64>, !v""",
        lambda n, k: [k + lane for lane in (1, 3) if lane < n],
    ),
    "scattered": (
        """%ones = arith.constant dense<1.0> : vector<3xf64>
           %steps = arith.constant dense<[1, -1, 3]> : vector<3xi32>
           %mask = vector.create_mask %n : vector<3xi1>
           vector.scatter %a[%k] [%steps], %mask, %ones
             : !v, vector<3xi32>, vector<3xi1>, vector<3xf64>""",
        lambda n, k: [k + step for step in (1, -1, 3)[: max(n, 0)]],
    ),
}


@pytest.fixture(scope="module", params=[0, 3])
def marking(request):
    text = HEAD + "func.func private @mark(%a: !v, %i: index) {"
    text += CONSTANTS + "memref.store %one, %a[%i] : !v\nreturn }"
    for name, (body, _) in MARKING.items():
        text += f"\nfunc.func @{name}(%a: !v, %n: index, %k: index) {{{CONSTANTS}{body}\nreturn }}"
    return pyopt.compile(text, opt_level=request.param)


@pytest.mark.parametrize("name", MARKING)
def test_a_call_raises_just_if_a_subscript_is_out_of_range(marking, name):
    function = marking[name]
    for size, n, k in itertools.product((0, 1, 4, 5), (-1, 0, 1, 2, 3, 5, 6), (-2, 0, 1, 2, 4, 5)):
        room, marked = np.zeros(size + 64), set(MARKING[name][1](n, k))
        if marked <= set(range(size)):
            function(room[32:][:size], n, k)
            assert set(np.flatnonzero(room) - 32) == marked, (size, n, k)
        else:
            with pytest.raises(pyopt.BoundsError, match=r"^<string>:\d+:\d+: error: '"):
                function(room[32:][:size], n, k)
            assert set(np.flatnonzero(room) - 32) <= set(range(size)), (size, n, k)


@pytest.mark.parametrize("name", ["plain", "triangular", "stepped", "flat", "vectors", "view"])
def test_vast_indices_do_not_wrap_their_way_past_a_test(marking, name):
    for n, k in [(2**63 - 1, 2), (2**62 + 1, 4), (5, -(2**63)), (2**63 - 1, 2**63 - 3)]:
        if (name, n) != ("flat", 5):
            with pytest.raises(pyopt.BoundsError):
                marking[name](np.zeros(8), n, k)


def test_an_affine_nest_fails_before_it_writes(marking):
    a = np.zeros(4)
    with pytest.raises(IndexError, match=r"'affine\.store' is out of bounds in dimension 0"):
        marking.plain(a, 5, 0)
    assert not a.any()


# The parameters, the body, shapes that agree, and shapes that do not.
SIZED = {
    "matmul": (
        "%a: !u, %b: !u, %c: !u) -> !u",
        "%r = linalg.matmul ins(%a, %b : !u, !u) outs(%c : !u) -> !u\nreturn %r : !u",
        [(2, 3), (3, 4), (2, 4)],
        [[(2, 3), (2, 4), (2, 4)], [(2, 3), (4, 4), (2, 4)], [(2, 3), (3, 4), (2, 5)]],
    ),
    "convolution": (
        "%a: !v, %b: !v, %c: !v)",
        "linalg.conv_1d ins(%a, %b : !v, !v) outs(%c : !v)\nreturn",
        [6, 3, 4],
        [[5, 3, 4]],
    ),
    "elementwise": (
        "%a: !t, %b: !t) -> !t",
        "%r = arith.addf %a, %b : !t\nreturn %r : !t",
        [3, 3],
        [[3, 2], [2, 3]],
    ),
    "copy": ("%a: !v, %b: !v)", "memref.copy %a, %b : !v to !v\nreturn", [2, 2], [[3, 2], [2, 3]]),
    "cast": (
        "%a: !t) -> f64",
        """%b = tensor.cast %a : !t to tensor<3xf64>
           %r = tensor.extract %b[%c1] : tensor<3xf64>\nreturn %r : f64""",
        [3],
        [[2], [4]],
    ),
    "expansion": (
        "%a: !t) -> !u",
        """%r = tensor.expand_shape %a [[0, 1]] output_shape [%c3, %c3] : !t into !u
           return %r : !u""",
        [9],
        [[8], [10]],
    ),
    "insertion": (
        "%a: !t, %b: !t) -> !t",
        "%r = tensor.insert_slice %a into %b[1] [%c3] [1] : !t into !t\nreturn %r : !t",
        [3, 4],
        [[3, 3], [2, 4], [4, 4]],
    ),
    "concatenation": (
        "%a: !u, %b: !u) -> !u",
        "%r = tensor.concat dim(0) %a, %b : (!u, !u) -> !u\nreturn %r : !u",
        [(1, 2), (3, 2)],
        [[(1, 2), (3, 3)]],
    ),
    "packing": (
        "%a: !t, %b: tensor<?x2xf64>) -> tensor<?x2xf64>",
        """%r = linalg.pack %a inner_dims_pos = [0] inner_tiles = [2] into %b
             : !t -> tensor<?x2xf64>\nreturn %r : tensor<?x2xf64>""",
        [4, (2, 2)],
        [[3, (2, 2)], [4, (3, 2)]],
    ),
    "indexed": (
        "%a: !t, %b: !t) -> !t",
        """%r = linalg.map outs(%b : !t) (%old: f64) {
             %i = linalg.index 0 : index
             %j = arith.addi %i, %c1 : index
             %x = tensor.extract %a[%j] : !t
             linalg.yield %x : f64 }\nreturn %r : !t""",
        [4, 3],
        [[3, 3]],
    ),
    "dot": (
        "%a: !v, %b: !v, %c: memref<f64>)",
        "linalg.dot ins(%a, %b : !v, !v) outs(%c : memref<f64>)\nreturn",
        [3, 3, ()],
        [[3, 2, ()], [2, 3, ()]],
    ),
}


@pytest.fixture(scope="module", params=[0, 2])
def sized(request):
    functions = (f"func.func @{k}({v[0]} {{{CONSTANTS}{v[1]} }}\n" for k, v in SIZED.items())
    return pyopt.compile(HEAD + "".join(functions), opt_level=request.param)


@pytest.mark.parametrize("name", SIZED)
def test_sizes_that_disagree_raise(sized, name):
    *_, good, bad = SIZED[name]
    for shapes in bad:
        with pytest.raises(ValueError, match=r"^<string>:\d+:\d+: error: '"):
            sized[name](*map(np.ones, shapes))
    sized[name](*map(np.ones, good))


def test_a_gradient_tests_sizes_too(sized):
    gradient = sized.dot.value_and_grad()
    for sizes in [(3, 2), (2, 3)]:
        with pytest.raises(ValueError, match=r"'linalg\.dot' needs dimension 0 of operand 1"):
            gradient(*map(np.ones, sizes))
    value, by_a = gradient(np.ones(2), np.array([2.0, 3.0]))
    assert (value, list(by_a)) == (5, [2, 3])


LOADED = f"""{HEAD}
func.func @lookup(%x: !v, %at: memref<?xi32>) -> f64 {{{CONSTANTS}
  %n = memref.dim %at, %c0 : memref<?xi32>
  %r = affine.for %i = 0 to %n iter_args(%sum = %zero) -> f64 {{
    %loaded = affine.load %at[%i] : memref<?xi32>
    %j = arith.index_cast %loaded : i32 to index
    %v = memref.load %x[%j] : !v
    %more = arith.addf %sum, %v : f64
    affine.yield %more : f64
  }} // pin
  return %r : f64
}}
func.func @rows(%table: !m, %at: memref<?xindex>, %out: !m) {{{CONSTANTS}
  %n = memref.dim %out, %c0 : !m
  %m = memref.dim %out, %c1 : !m
  affine.for %i = 0 to %n {{
    %row = affine.load %at[%i] : memref<?xindex>
    affine.for %j = 0 to %m {{
      %v = memref.load %table[%row, %j] : !m
      affine.store %v, %out[%i, %j] : !m
    }}
  }}
  return
}}
func.func @segment(%x: !v, %ends: memref<?xindex>) -> f64 {{{CONSTANTS}
  %n = memref.dim %ends, %c0 : memref<?xindex>
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%total = %zero) -> f64 {{
    %before = arith.subi %i, %c1 : index
    %first = memref.load %ends[%before] : memref<?xindex>
    %end = memref.load %ends[%i] : memref<?xindex>
    %s = scf.for %j = %first to %end step %c1 iter_args(%sum = %total) -> f64 {{
      %v = memref.load %x[%j] : !v
      %more = arith.addf %sum, %v : f64
      scf.yield %more : f64
    }}
    scf.yield %s : f64
  }}
  return %r : f64
}}
func.func @collapsed(%m: memref<?x?xf64, strided<[?, ?], offset: ?>>) -> !any {{
  %r = memref.collapse_shape %m [[0, 1]] : memref<?x?xf64, strided<[?, ?], offset: ?>> into !any
  return %r : !any
}}
func.func @densified(%x: !any) -> !v {{
  %r = memref.cast %x : !any to !v
  return %r : !v
}}
"""


@pytest.fixture(scope="module")
def loaded():
    pinned = LOADED.replace("// pin", '{pyopt.schedule = "vectorize(i, 4)"}')
    return pyopt.compile(pinned, fast_math=True, threads=2)


def test_loaded_subscripts_are_tested_in_each_lane(loaded):
    x, gradient = np.arange(5.0), pyopt.compile(LOADED).lookup.value_and_grad()
    assert loaded.lookup(x[:0], np.zeros(0, np.int32)) == 0
    for count in (1, 7, 37):
        at = np.arange(count, dtype=np.int32) % 5
        assert loaded.lookup(x, at) == gradient(x, at)[0] == x[at].sum()
        for place, bad, function in itertools.product((0, -1), (-1, 5), (loaded.lookup, gradient)):
            (wrong := at.copy())[place] = bad
            with pytest.raises(IndexError, match=r"^<string>:19:10: error: 'memref\.load' is out"):
                function(x, wrong)


def test_loaded_rows_and_bounds_are_tested(loaded):
    table, at, out = np.arange(300.0).reshape(3, 100), np.arange(900) % 3, np.zeros((900, 100))
    loaded.rows(table, at, out)
    assert np.array_equal(out, table[at])
    at[-1] = 3
    with pytest.raises(IndexError):
        loaded.rows(table, at, out)
    loaded.rows(table, at, out[:, :0])
    assert loaded.segment(np.ones(4), np.array([9, 0, 3, 3, 4])) == 4
    for ends in ([0, 5], [-1, 2], [-(2**63), 2**63 - 1]):
        with pytest.raises(IndexError):
            loaded.segment(np.ones(4), np.array(ends))


def test_a_view_has_the_strides_that_it_claims(loaded):
    m = np.arange(12.0).reshape(3, 4)
    assert list(loaded.collapsed(m[::-1, ::-1])) == list(range(11, -1, -1))
    assert list(loaded.densified(m[0, ::-1][:1])) == [3]
    for function, view in [(loaded.collapsed, m[::-1]), (loaded.densified, m[0, ::-1])]:
        with pytest.raises(ValueError, match="stride"):
            function(view)


def test_the_keyword_keeps_only_the_tests_before_a_nest():
    library = pyopt.compile(LOADED, opt_level=0, check_loaded_subscripts=False)
    room = np.arange(8.0)
    assert library.lookup(room[:2], np.array([5], np.int32)) == 5
    with pytest.raises(IndexError):
        library.rows(np.ones((1, 1)), np.zeros(1, int), np.ones((2, 1)))


def test_tests_stand_before_the_nests_and_do_not_repeat():
    def assertions(count):
        nests = "\n".join(
            MARKING[name][0] for name in ["triangular", "guarded", "either_way", "plain"] * count
        )
        text = f"{HEAD} func.func @f(%a: !v, %n: index, %k: index) {{{CONSTANTS}{nests}\nreturn }}"
        before, _, inside = str(pyopt.run_passes(text, "assert-in-bounds")).partition("affine.for")
        assert "cf.assert" not in inside
        assert inside.count("scf.if") == count
        return before.count("cf.assert")

    assert 0 < assertions(1) == assertions(5)


def test_a_tested_nest_is_scheduled_as_before():
    text = f"""{HEAD}
    func.func @f(%a: !m {{llvm.noalias}}, %b: !m {{llvm.noalias}}, %n: index) {{
      affine.for %j = 1 to %n {{ affine.for %i = 0 to %n {{
        %x = affine.load %a[%i, %j - 1] : !m
        affine.store %x, %b[%i, %j] : !m
      }} }}
      return
    }}"""

    def loops_and_accesses(passes):
        ops = pyopt.run_passes(text, passes, opt_level=3).op.walk()
        return [op.name for op in ops if op.dialect in ("scf", "vector")]

    assert "vector.store" in (plain := loops_and_accesses(""))
    assert loops_and_accesses("assert-in-bounds") == plain


def test_the_builders_kernels_are_tested():
    kernel = KernelBuilder("shift")
    a, b = (kernel.array(name, "f64", [None]) for name in "ab")
    with kernel.loop("i", b.shape[0]) as i:
        b[i] = a[i + 1]
    shift = pyopt.compile(kernel.finish(), opt_level=1).shift
    shift(np.arange(3.0), out := np.zeros(2))
    assert list(out) == [1, 2]
    with pytest.raises(pyopt.BoundsError):
        shift(np.arange(2.0), out)
