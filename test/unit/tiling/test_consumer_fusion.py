"""What `--fuse-consumers` does with loops as people write them, and why it leaves some alone."""

import numpy as np
import pytest

import pyopt
from pyopt.dialects import linalg, scf
from pyopt.ir import handling_diagnostics
from pyopt.passes import CompileOptions, run_pipeline

T, ROW, TILE = "tensor<12x6xi64>", "tensor<6xi64>", "tensor<4x6xi64>"
CONSTANTS = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 3, 4, 6, 8, 12))


def loop(header="%c0 to %c12 step %c4", at="%i", setup="", size=4, stride=1):
    """Squares the rows of %a into %p, adding them to those of %b."""
    tile = f"tensor<{'?' if isinstance(size, str) else size}x6xi64>"
    place = f"[{at}, 0] [{size}, 6] [{stride}, 1]"
    return f"""%p = scf.for %i = {header} iter_args(%acc = %b) -> {T} {{
      {setup}
      %x = tensor.extract_slice %a{place} : {T} to {tile}
      %o = tensor.extract_slice %acc{place} : {T} to {tile}
      %s = linalg.mul ins(%x, %x : {tile}, {tile}) outs(%o : {tile}) -> {tile}
      %t = linalg.add ins(%s, %o : {tile}, {tile}) outs(%o : {tile}) -> {tile}
      %next = tensor.insert_slice %t into %acc{place} : {tile} into {T}
      scf.yield %next : {T}
    }}"""


def forall(step=4):
    return f"""%p = scf.forall (%i) = (0) to (12) step ({step}) shared_outs(%acc = %b) -> {T} {{
      %x = tensor.extract_slice %a[%i, 0] [4, 6] [1, 1] : {T} to {TILE}
      scf.forall.in_parallel {{
        tensor.parallel_insert_slice %x into %acc[%i, 0] [4, 6] [1, 1] : {TILE} into {T}
      }}
    }}"""


def consumer(read="i, j", operand="%c3", reduces=False):
    """Each element is the old one times a number, plus that of %p: order matters."""
    out, index, type_ = ("%row", "j", ROW) if reduces else ("%a", "i, j", T)
    first = "reduction" if reduces else "parallel"
    return f"""
      %r = linalg.generic {{iterator_types = ["{first}", "parallel"],
        indexing_maps = [affine_map<(i, j) -> ({read})>, affine_map<(i, j) -> (i, j)>,
                         affine_map<(i, j) -> ({index})>]}}
        ins(%p, %a : {T}, {T}) outs({out} : {type_}) attrs = {{consumer}} {{
      ^bb0(%x: i64, %unused: i64, %old: i64):
        %n = arith.index_cast {operand} : index to i64
        %scaled = arith.muli %old, %n : i64
        %y = arith.addi %scaled, %x : i64
        linalg.yield %y : i64
      }} -> {type_}
      return %r : {type_}"""


BACKWARDS = {"at": "%k", "setup": "%k = arith.subi %c8, %i : index"}
RAGGED = "%h = affine.min affine_map<(i) -> (8, 12 - i)>(%i)"
ONE_ROW_EACH = f"""%p = scf.for %i = %c0 to %c12 step %c1 iter_args(%acc = %b) -> {T} {{
      %x = tensor.extract_slice %a[%i, 0] [1, 6] [1, 1] : {T} to {ROW}
      %next = tensor.insert_slice %x into %acc[%i, 0] [1, 6] [1, 1] : {ROW} into {T}
      scf.yield %next : {T}
    }}"""
INNER_REDUCTION = f"""%p = scf.for %i = %c0 to %c12 step %c4 iter_args(%outer = %b) -> {T} {{
      %q = scf.for %k = %c0 to %count step %c1 iter_args(%acc = %outer) -> {T} {{
        %x = tensor.extract_slice %a[%i, 0] [4, 6] [1, 1] : {T} to {TILE}
        %o = tensor.extract_slice %acc[%i, 0] [4, 6] [1, 1] : {T} to {TILE}
        %t = linalg.add ins(%x, %o : {TILE}, {TILE}) outs(%o : {TILE}) -> {TILE}
        %next = tensor.insert_slice %t into %acc[%i, 0] [4, 6] [1, 1] : {TILE} into {T}
        scf.yield %next : {T}
      }}
      scf.yield %q : {T}
    }}"""
READS_ROW_ZERO = (
    f"%first = tensor.extract %acc[%c0, %c0] : {T}\nmemref.store %first, %m[] : memref<i64>"
)
CAST = f"%cast = tensor.cast %p : {T} to tensor<?x?xi64>"
READS_CAST = f"ins(%p, %a : {T}", "ins(%cast, %a : tensor<?x?xi64>"
PEEK = f"%e = tensor.extract %p[%c0, %c0] : {T}\n"
STORE = "memref.store %e, %m[] : memref<i64>\n"

# The body of a function, and a part of the remark; None if the consumer must be fused.
CASES = {
    "plain": (loop() + consumer(), None),
    "behind a cast": (loop() + CAST + consumer().replace(*READS_CAST), None),
    "gaps behind a cast": (forall(step=8) + CAST + consumer().replace(*READS_CAST), "unwritten"),
    "forall": (forall() + consumer(), None),
    "backwards": (loop(**BACKWARDS) + consumer(), None),
    "ragged": (loop("%c0 to %c12 step %c8", setup=RAGGED, size="%h") + consumer(), None),
    "rank-reducing": (ONE_ROW_EACH + consumer(), None),
    "reduction in order": (loop() + consumer(reduces=True), None),
    "after an inner reduction": (INNER_REDUCTION + consumer(), None),
    "loop reads other tiles": (loop(setup=READS_ROW_ZERO) + consumer(), None),
    "other user in between": (loop() + PEEK + STORE + consumer(), None),
    "size of the result": (
        loop() + f"%d = tensor.dim %p, %c0 : {T}" + consumer(operand="%d"),
        None,
    ),
    "reduction out of order": (loop(**BACKWARDS) + consumer(reduces=True), "change the order"),
    "reduction across forall": (forall() + consumer(reduces=True), "would race"),
    "overlap": (loop("%c0 to %c12 step %c2", setup=RAGGED, size="%h") + consumer(), "same element"),
    "gaps": (forall(step=8) + consumer(), "unwritten"),
    "late start": (loop("%c4 to %c12 step %c4") + consumer(), "unwritten"),
    "run-time bound": (loop("%c0 to %count step %c4") + consumer(), "unwritten"),
    "strided": (loop("%c0 to %c2 step %c1", size=6, stride=2) + consumer(), "has a stride"),
    "reversed read": (loop() + consumer("11 - i, j"), "indexed by '-d0 + 11'"),
    "floordiv read": (loop() + consumer("i floordiv 2, j"), "indexed by 'd0 floordiv 2'"),
    "offset is not affine": (
        loop("%c0 to %c3 step %c1", "%k", "%k = arith.muli %i, %i : index") + consumer(),
        "not an affine function",
    ),
    "needs the finished result": (
        loop() + PEEK + "%d = arith.index_cast %e : i64 to index" + consumer(operand="%d"),
        "once the loop has finished",
    ),
    "effects would swap": (
        loop(setup=READS_ROW_ZERO) + "%e = arith.constant 7 : i64\n" + STORE + consumer(),
        "would overtake",
    ),
}


def function(name, body):
    result = body.rpartition(": ")[2]
    return f"""func.func @"{name}"(%a: {T}, %b: {T}, %row: {ROW}, %count: index, %m: memref<i64>)
        -> {result} {{\n{CONSTANTS}\n{body}\n}}\n"""


@pytest.fixture(scope="module")
def libraries():
    text = "".join(function(name, body) for name, (body, _) in CASES.items())
    return [pyopt.compile(text, passes, opt_level=0) for passes in ("", "fuse-consumers")]


@pytest.mark.parametrize("name", CASES)
def test_fuses_or_says_why_not(name):
    body, reason = CASES[name]
    module, remarks = pyopt.parse(function(name, body)).op, []
    with handling_diagnostics(remarks.append):
        run_pipeline(module, "fuse-consumers", CompileOptions(remarks=True))
    (op,) = (op for op in module.find(linalg.GenericOp) if "consumer" in op.attributes)
    assert isinstance(op.parent_op, scf.ForOp | scf.ForallOp) == (reason is None)
    assert [reason in remark.message for remark in remarks] == [True] * bool(reason)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("count", [0, 8])
def test_results_stay_the_same(libraries, name, count):
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-9, 10, shape) for shape in [(12, 6), (12, 6), 6]]
    cells = np.zeros((2, 1), np.int64)
    before, after = (
        library[name](*arrays, count, cell.reshape(()))
        for library, cell in zip(libraries, cells, strict=True)
    )
    np.testing.assert_array_equal(after, before)
    assert cells[0] == cells[1]
