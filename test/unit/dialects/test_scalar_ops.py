"""Native code and the folds are two separate accounts of each scalar op. They must agree."""

import itertools
import math
import random
import re

import pytest
from generators.scalar_expressions import scalar_expressions
from support import pyopt

from pyopt.dialects import arith, index
from pyopt.dialects import math as math_dialect
from pyopt.ir import (
    BF16,
    F16,
    F32,
    F64,
    I1,
    I32,
    I64,
    INDEX,
    OP_CLASSES,
    DenseElementsAttr,
    DictAttr,
    FloatAttr,
    FloatType,
    FunctionType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    TensorType,
    Value,
    VectorType,
    bit_width,
    constant_value,
    element_type,
    fold,
    number_attr,
    with_element_type,
)

FLOATS = (F16, BF16, F32, F64)
INTEGERS = (I1, IntegerType(7), I32, INDEX, IntegerType(70))
# These have no fold; test/scalar/known-results.mlir checks them against known results.
UNFOLDED = (math_dialect.FmaOp, math_dialect.ClampFOp, math_dialect.RsqrtOp, math_dialect.SincosOp)
ROWS = 36


def edge_values(type_):
    if isinstance(type_, FloatType):
        numbers = [
            0.0,
            -0.0,
            1,
            -1,
            0.3,
            0.5,
            -2.5,
            3.5,
            41.7,
            65504,
            1e-40,
            6e-8,
            1.5e19,
            math.inf,
            -math.inf,
            math.nan,
        ]
        return [FloatAttr.of(type_, number) for number in numbers]
    half = 1 << type_.width - 1
    numbers = [0, 1, -1, 2, 5, -7, 2049, 2**24 + 2**16 + 1, half - 1, -half, half // 3]
    return list(dict.fromkeys(IntegerAttr(type_, number) for number in numbers))


def ops_of(base):
    return [cls for cls in OP_CLASSES.values() if issubclass(cls, base) and cls not in UNFOLDED]


def accepts(group, type_):
    return group.constraint.accepts(type_)


def cases():
    """Each is a function from operands to an op, and the operands' type and number."""
    for type_ in FLOATS + INTEGERS:
        plain = (
            arith.SameTypeOp,
            arith.AddUIExtendedOp,
            index.BinaryOp,
            math_dialect.FloatClassification,
        )
        for cls in ops_of(plain):
            if accepts(cls.schema.operands[0], type_):
                yield cls, type_, len(cls.schema.operands)
        for cls in (arith.CmpIOp, arith.CmpFOp, index.CmpOp):
            for word in (
                getattr(cls, "predicates", arith.INTEGER_PREDICATES)
                if accepts(cls.schema.operands[0], type_)
                else ()
            ):
                yield (lambda a, b, cls=cls, word=word: cls(word, a, b)), type_, 2
        for cls, target in itertools.product(
            ops_of((arith.CastOp, index.CastOp)), (*FLOATS, *INTEGERS, I64)
        ):
            converts = getattr(cls, "converts", arith.IndexCastOp.converts)
            if (
                accepts(cls.schema.operands[0], type_)
                and accepts(cls.schema.results[0], target)
                and converts(type_, target)
            ):
                yield (
                    (lambda a, cls=cls, target=target: cls(a, with_element_type(a.type, target))),
                    type_,
                    1,
                )


def applied(build, constants):
    return build(*(arith.ConstantOp(constant).result for constant in constants))


def folded(build, constants):
    outcome = fold(applied(build, constants))
    return outcome and [
        constant_value(item) if isinstance(item, Value) else item for item in outcome
    ]


def defined_rows(build, type_, arity, rng):
    """Operands for which the op has one right result."""
    rows = list(itertools.product(edge_values(type_), repeat=arity))
    rng.shuffle(rows)
    op = applied(build, rows[0])
    if op.name in ("arith.maxnumf", "arith.minnumf"):
        rows = [row for row in rows if any(number.value for number in row)]
    if op.name == "arith.remsi" or op.name == "index.rems":
        rows = [row for row in rows if row[1].signed != -1]
    if "div" in op.name and type_ is I1 and op.is_signed:
        rows = [row for row in rows if not row[0].value]  # -1 / -1 overflows
    defined = (row for row in itertools.cycle(rows) if folded(build, row))
    return list(itertools.islice(defined, ROWS)) if any(folded(build, row) for row in rows) else []


def canonical(type_, bits):
    bits %= 1 << type_.width
    return "nan" if isinstance(type_, FloatType) and math.isnan(type_.format.decode(bits)) else bits


def bits_of(scalar):
    return canonical(scalar.type, scalar.bits if isinstance(scalar, FloatAttr) else scalar.value)


def loop_over(number, build, columns, shape):
    """A function that prints the op's results for each row of operands, `shape` rows at a time."""
    element = columns[0].type.element
    type_ = VectorType(shape, element) if shape else element
    sizes = (ROWS // math.prod(shape[-1:]), *shape[-1:])
    table = str(MemRefType(sizes, element))
    op = build(*(Value(type_) for _ in columns))
    operands = ", ".join(f"%x{i}" for i in range(len(columns)))
    globals_, body = [], []
    for i, column in enumerate(columns):
        data = DenseElementsAttr(TensorType(sizes, element), column.data).literal(hex_above=100)
        globals_.append(f"memref.global constant @table{number}_{i} : {table} = dense<{data}>")
        body.append(f"%t{i} = memref.get_global @table{number}_{i} : {table}")
        load = (
            f"vector.load %t{i}[%i, %zero] : {table}, {type_}"
            if shape
            else f"memref.load %t{i}[%i] : {table}"
        )
        body.append(f"%x{i} = {load}")
    signature = FunctionType(op.operand_types, op.result_types)
    body.append(
        f'%r:{len(op.results)} = "{op.name}"({operands}) {DictAttr.of(op.attributes)} : {signature}'
    )
    body += [f'func.call @"show {t}"(%r#{i}) : ({t}) -> ()' for i, t in enumerate(op.result_types)]
    step = shape[0] if shape else 1
    head = [
        f"func.func @case{number}() {{",
        "%zero = arith.constant 0 : index",
        f"affine.for %i = 0 to {sizes[0]} step {step} {{",
    ]
    return "\n".join([*globals_, *head, *body, "}", "return", "}"])


def printer_of(type_):
    shown = with_element_type(type_, IntegerType(bit_width(element_type(type_))))
    cast = "index_cast" if element_type(type_) is INDEX else "bitcast"
    return f"""func.func @"show {type_}"(%x: {type_}) {{
      %bits = arith.{cast} %x : {type_} to {shown}
      vector.print %bits : {shown}
      return
    }}"""


@pytest.mark.parametrize("shape", [(), (2, 3)], ids=["scalar", "vector"])
def test_every_op_computes_what_it_folds_to(shape):
    rng, functions, shown_types, expected = random.Random(0), [], {}, []
    for build, type_, arity in cases():
        rows = defined_rows(build, type_, arity, rng)
        op = applied(build, edge_values(type_)[:1] * arity)
        assert rows or type_ is I1, f"{op.name} never folds on {type_}"
        if not rows or (shape and op.dialect == "index"):
            continue
        columns = [
            DenseElementsAttr.of(TensorType((ROWS,), type_), column)
            for column in zip(*rows, strict=True)
        ]
        functions.append(loop_over(len(functions), build, columns, shape))
        if shape:
            outcomes = list(
                zip(*(dense.elements() for dense in folded(build, columns)), strict=True)
            )
        else:
            outcomes = [folded(build, row) for row in rows]
        batch = math.prod(shape)
        for start, result in itertools.product(range(0, ROWS, batch), op.results):
            shown_types[VectorType(shape, result.type) if shape else result.type] = None
            expected += [
                (op, rows[at], outcomes[at][result.index]) for at in range(start, start + batch)
            ]
    calls = [f"call @case{number}() : () -> ()" for number in range(len(functions))]
    program = "\n".join(
        [*functions, *map(printer_of, shown_types), "func.func @main() {", *calls, "return }"]
    )
    printed = map(int, re.findall(r"-?\d+", pyopt(program, "--run")))
    wrong = [
        f"{op.name}{op.attributes} of {row} folds to {result}, but gives the bits {bits}"
        for (op, row, result), bits in zip(expected, printed, strict=True)
        if canonical(result.type, bits) != bits_of(result)
    ]
    assert not wrong, "\n".join(wrong[:40])


def test_rewritten_expressions_keep_their_values():
    program = scalar_expressions(random.Random(0), 150)
    plain = pyopt(program, "--run")
    assert pyopt(program, "--canonicalize", "--run") == plain
    evaluated = pyopt(program, "--inline", "--canonicalize")
    assert not re.search(r"arith\.(?!constant)", evaluated.partition("@main")[2])
    assert pyopt(evaluated, "--run") == plain


def test_a_huge_splat_stays_a_splat():
    huge = TensorType((10**6, 10**6), F32)
    (total,) = folded(arith.AddFOp, [number_attr(huge, 1.5), number_attr(huge, 2)])
    assert total is number_attr(huge, 3.5)
