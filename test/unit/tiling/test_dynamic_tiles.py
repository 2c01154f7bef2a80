"""Tiles whose sizes are known only at run time, and may be empty."""

import numpy as np
import pytest
from support import mlir_opt, needs_mlir

import pyopt
from pyopt.dialects import func, scf
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.tiling import distribute, fuse_producers

T, ROW, PACKED = "tensor<?x?xi64>", "tensor<?xi64>", "tensor<?x?x3x2xi64>"
PROLOGUE = (
    "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(5))
    + f"""
    %seven = arith.constant 7 : i64
    %m = tensor.dim %a, %c0 : {T}
    %n = tensor.dim %a, %c1 : {T}
    %e = tensor.empty(%m, %n) : {T}
"""
)
SHAPES = [(10, 7), (1, 1), (25, 4), (0, 3)]


def function(name, body):
    result = body.rpartition(" ")[2]
    return f"""func.func @"{name}"(%a: {T}, %b: {T}, %s: index) -> {result} {{
      {PROLOGUE} {body}
      return %r : {result} }}\n"""


def tile_body(insert, at, size):
    place = f"[{at}, %j] [{size}, %w] [1, 1]"
    return f"""%x = tensor.extract_slice %a{place} : {T} to {T}
      %o = tensor.extract_slice %acc{place} : {T} to {T}
      %t = linalg.add ins(%x, %o : {T}, {T}) outs(%o : {T}) -> {T}
      {insert.format(f"%t into %acc{place} : {T} into {T}")}"""


ALL_COLUMNS = "%j = arith.constant 0 : index\n%w = arith.addi %n, %j : index\n"
INSERT = f"%next = tensor.insert_slice {{}}\nscf.yield %next : {T}"
REST = "%rest = arith.subi %m, %i : index\n"


def loop(header="%c0 to %m step %s", size=REST + "%h = arith.minsi %s, %rest : index"):
    return f"""%p = scf.for %i = {header} iter_args(%acc = %b) -> {T} {{
      {ALL_COLUMNS} {size}
      {tile_body(INSERT, "%i", "%h")} }}"""


def forall(count, length, before=""):
    insert = "scf.forall.in_parallel {{ tensor.parallel_insert_slice {} }}"
    return f"""{before}
    %p = scf.forall (%k) in ({count}) shared_outs(%acc = %b) -> {T} {{
      {ALL_COLUMNS} %i = arith.muli %k, {length} : index
      {REST} %least = arith.minsi %rest, {length} : index
      %h = arith.maxsi %least, %c0 : index
      {tile_body(insert, "%i", "%h")} }}"""


NEST = f"""%p = scf.for %i = %c0 to %m step %s iter_args(%outer = %b) -> {T} {{
      %q = scf.for %j = %c0 to %n step %s iter_args(%acc = %outer) -> {T} {{
        %h = affine.min affine_map<(i)[m, s] -> (m - i, s)>(%i)[%m, %s]
        %w = affine.min affine_map<(j)[n, s] -> (s, n - j)>(%j)[%n, %s]
        {tile_body(INSERT, "%i", "%h")} }}
      scf.yield %q : {T} }}"""


def consumer(index="i, j", out="%b", type_=T, other="%a", before=""):
    """Each element is seven times the old one, plus that of %p: order matters."""
    kinds = ", ".join('"parallel"' if d in index else '"reduction"' for d in "ij")
    each = "affine_map<(i, j) -> (i, j)>"
    return f"""{before}
      %r = linalg.generic {{iterator_types = [{kinds}],
        indexing_maps = [{each}, {each}, affine_map<(i, j) -> ({index})>]}}
        ins(%p, {other} : {T}, {T}) outs({out} : {type_}) attrs = {{last}} {{
      ^bb0(%x: i64, %unused: i64, %old: i64):
        %scaled = arith.muli %old, %seven : i64
        %y = arith.addi %scaled, %x : i64
        linalg.yield %y : i64
      }} -> {type_}"""


def reduction(index, sizes, type_):
    start = f"""%room = tensor.empty({sizes}) : {type_}
      %start = linalg.fill ins(%seven : i64) outs(%room : {type_}) -> {type_}"""
    return consumer(index, "%start", type_, before=start)


def share(op):
    return f"%share = arith.{op} %m, %c4 : index"


UNSIGNED = REST + "%h = arith.minui %c4, %rest : index"
SHORT = REST + "%less = arith.subi %s, %c1 : index\n%h = arith.minsi %less, %rest : index"
# The body of a function, and whether its last op must move into the loop.
CONSUMERS = {
    "run-time step": (loop() + consumer(), True),
    "unsigned minimum": (loop("%c0 to %m step %c4", UNSIGNED) + consumer(), True),
    "two run-time steps": (NEST + consumer(), True),
    "reduction along a run-time step": (NEST + reduction("j", "%n", ROW), True),
    "four shares": (forall("4", "%share", share("ceildivui")) + consumer(), True),
    "tiles of four": (forall("%share", "%c4", share("ceildivsi")) + consumer(), True),
    "reduction within shares": (
        forall("4", "%share", share("ceildivsi")) + reduction("i", "%m", ROW),
        True,
    ),
    "nothing relates the sizes": (loop() + consumer(other="%b"), False),
    "tiles shorter than the step": (loop(size=SHORT) + consumer(), False),
    "late start": (loop("%c1 to %m step %s") + consumer(), False),
    "too few shares": (forall("3", "%share", share("ceildivui")) + consumer(), False),
    "shares rounded down": (forall("4", "%share", share("divui")) + consumer(), False),
    "reduction along two steps": (NEST + reduction("", "", "tensor<i64>"), False),
}

SQUARE = f"%square = linalg.mul ins(%a, %a : {T}, {T}) outs(%e : {T}) -> {T}\n"
BLOCKS = "inner_dims_pos = [0, 1] inner_tiles = [3, 2]"
THIRD = "%third = affine.apply affine_map<(d) -> (d ceildiv 3)>(%m)\n"


def pack(result):
    return f"""{THIRD} %half = affine.apply affine_map<(d) -> (d ceildiv 2)>(%n)
      %blocks = tensor.empty(%third, %half) : {PACKED}
      {result} = linalg.pack %square padding_value(%seven : i64) {BLOCKS} into %blocks
        : {T} -> {PACKED}"""


def every_third_row(result):
    return f"""{THIRD} %rows = tensor.empty(%third, %n) : {T}
      {result} = linalg.generic {{iterator_types = ["parallel", "parallel"],
        indexing_maps = [affine_map<(i, j) -> (3 * i, j)>, affine_map<(i, j) -> (i, j)>]}}
        ins(%square : {T}) outs(%rows : {T}) {{
      ^bb0(%x: i64, %old: i64):
        linalg.yield %x : i64
      }} -> {T}"""


def pad(source, result):
    return f"""\n{result} = tensor.pad {source} low[5, 0] high[6, 0] {{
      ^bb0(%i: index, %j: index):
        tensor.yield %seven : i64
      }} : {T} to {T}"""


# One size of a block is a constant that the type does not show, and the other is an argument.
LOOSE, LOOSE_BLOCKS = "tensor<?x?x?x?xi64>", "inner_dims_pos = [0, 1] inner_tiles = [%c3, %s]"
LOOSE_PACK = f"""{THIRD} %count = arith.ceildivui %n, %s : index
    %blocks = tensor.empty(%third, %count, %c3, %s) : {LOOSE}
    %p = linalg.pack %square padding_value(%seven : i64) {LOOSE_BLOCKS} into %blocks
      : {T} -> {LOOSE}"""
LOOSE_UNPACK = f"\n%r = linalg.unpack %p {LOOSE_BLOCKS} into %e : {LOOSE} -> {T}"

# The last op of each is shared among more threads than it has rows.
PRODUCERS = {
    "pack": pack("%r"),
    "unpack": pack("%p") + f"\n%r = linalg.unpack %p {BLOCKS} into %e : {PACKED} -> {T}",
    "pack by values": LOOSE_PACK.replace("%p =", "%r ="),
    "unpack by values": LOOSE_PACK + LOOSE_UNPACK,
    "stride": every_third_row("%r"),
    "padded stride": every_third_row("%p") + pad("%p", "%r"),
    "stride of padding": pad("%square", "%p") + every_third_row("%r").replace("%square", "%p"),
}
TEXT = "".join(function(name, body) for name, (body, _) in CONSUMERS.items()) + "".join(
    function(name, SQUARE + body) for name, body in PRODUCERS.items()
)


@pytest.fixture(scope="module")
def fused():
    module = pyopt.parse(TEXT)
    for op in module.op.find(func.FuncOp):
        if op.sym_name in PRODUCERS:
            fuse_producers(distribute(op.body.entry.terminator.prev, [7, 3]).loops[0])
    run_pipeline(module.op, "fuse-consumers", CompileOptions())
    return module


@pytest.fixture(scope="module")
def libraries(fused):
    return [pyopt.compile(text, opt_level=0) for text in (TEXT, str(fused))]


@pytest.mark.parametrize("name", CONSUMERS)
def test_fuses_what_it_can_prove(fused, name):
    (op,) = (op for op in fused.op.find(func.FuncOp) if op.sym_name == name)
    (last,) = (nested for nested in op.walk() if "last" in nested.attributes)
    assert isinstance(last.parent_op, scf.ForOp | scf.ForallOp) == CONSUMERS[name][1]


@pytest.mark.parametrize("name", [*CONSUMERS, *PRODUCERS])
def test_results_stay_the_same(libraries, name):
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        a, b = rng.integers(-9, 10, (2, *shape))
        for step in (1, 3, 40):
            before, after = (library[name](a, b, step) for library in libraries)
            np.testing.assert_array_equal(after, before)


@needs_mlir
def test_output_is_valid_upstream(fused):
    assert mlir_opt(str(fused)).count("func.func") == len(CONSUMERS) + len(PRODUCERS)
