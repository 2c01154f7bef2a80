"""Folds and patterns that random programs seldom reach: each applies, and keeps its results."""

from pathlib import Path

from support import pyopt

from pyopt.dialects import func
from pyopt.ir import ConstantLike, ReturnLike
from pyopt.syntax import parse_module

TABLE = Path(__file__).parents[2] / "scalar" / "Inputs" / "rewrites.txt"
ARGUMENTS = {
    **dict.fromkeys(["%a", "%b"], "i8"),
    **dict.fromkeys(["%x", "%y"], "f32"),
    **dict.fromkeys(["%n", "%m"], "index"),
    "%c": "i1",
    "%v": "vector<2x3xi8>",
    "%deep": "vector<2x1x3xi8>",
}
CONSTANTS = """
%zero = arith.constant 0 : i8
%one = arith.constant 1 : i8
%ones = arith.constant -1 : i8
%hundred = arith.constant 100 : i8
%true = arith.constant true
%origin = arith.constant 0 : index
"""
MAIN = """
func.func @main() {
  %integers = arith.constant dense<[0, 1, 2, -1, 127, -128]> : vector<6xi8>
  %floats = arith.constant dense<[0.0, -0.0, 1.5, -3.0, 0x7F800000, 0x7FC00000]> : vector<6xf32>
  %v = arith.constant dense<[[10, 20, 30], [40, 50, 60]]> : vector<2x3xi8>
  %deep = vector.shape_cast %v : vector<2x3xi8> to vector<2x1x3xi8>
  affine.for %i = 0 to 6 {
    affine.for %j = 0 to 6 {
      %a = vector.extract %integers[%i] : i8 from vector<6xi8>
      %b = vector.extract %integers[%j] : i8 from vector<6xi8>
      %x = vector.extract %floats[%i] : f32 from vector<6xf32>
      %y = vector.extract %floats[%j] : f32 from vector<6xf32>
      %n = arith.index_cast %a : i8 to index
      %m = arith.index_cast %b : i8 to index
      %c = arith.trunci %b : i8 to i1
      CALLS
    }
  }
  return
}
"""


def read_table():
    """Each case's result type, the ops that should be left, and its body."""
    for paragraph in TABLE.read_text().split("\n\n")[1:]:
        head, _, body = paragraph.partition("\n")
        type_, _, left = head.partition(" ->")
        yield type_, left.split(), body


def program():
    parameters = ", ".join(f"{name}: {type_}" for name, type_ in ARGUMENTS.items())
    arguments = f"({', '.join(ARGUMENTS)}) : ({', '.join(ARGUMENTS.values())})"
    functions, calls = [], []
    for number, (type_, _, body) in enumerate(read_table()):
        functions.append(f"func.func @f{number}({parameters}) -> {type_} {{{CONSTANTS}{body}")
        functions.append(f"return %r : {type_} }}")
        calls.append(f"%r{number} = func.call @f{number}{arguments} -> {type_}")
        calls.append(f"vector.print %r{number} : {type_}")
    return "\n".join([*functions, MAIN.replace("CALLS", "\n".join(calls))])


def test_each_rewrite_applies():
    *functions, _ = parse_module(pyopt(program(), "--canonicalize")).find(func.FuncOp)
    for function, (_, expected, body) in zip(functions, read_table(), strict=True):
        ops = [op for op in function.body.walk() if not isinstance(op, ConstantLike | ReturnLike)]
        assert [op.name.partition(".")[2] for op in ops] == expected, body


def test_no_rewrite_changes_a_result():
    before, after = (pyopt(program(), *flags, "--run") for flags in ([], ["--canonicalize"]))
    assert len(before.splitlines()) == 36 * len(list(read_table()))
    assert after.replace("-nan", "nan") == before.replace("-nan", "nan")
