"""The scalar functions and conversions that the bodies of named ops are made of."""

from __future__ import annotations

from pyopt.dialects import arith
from pyopt.ir import (
    I1,
    INDEX,
    Builder,
    ComplexType,
    FloatType,
    IntegerType,
    Type,
    Value,
    find_op_class,
)

# For each function: its arity, and its op on floats, on integers and on i1.
_FUNCTIONS: dict[str, tuple[int, str | None, str | None, str | None]] = {
    "exp": (1, "math.exp", None, None),
    "log": (1, "math.log", None, None),
    "abs": (1, "math.absf", None, None),
    "ceil": (1, "math.ceil", None, None),
    "floor": (1, "math.floor", None, None),
    "negf": (1, "arith.negf", None, None),
    "reciprocal": (1, "arith.divf", None, None),
    "round": (1, "math.round", None, None),
    "sqrt": (1, "math.sqrt", None, None),
    "rsqrt": (1, "math.rsqrt", None, None),
    "square": (1, "arith.mulf", None, None),
    "tanh": (1, "math.tanh", None, None),
    "erf": (1, "math.erf", None, None),
    "add": (2, "arith.addf", "arith.addi", "arith.ori"),
    "sub": (2, "arith.subf", "arith.subi", None),
    "mul": (2, "arith.mulf", "arith.muli", "arith.andi"),
    "div": (2, "arith.divf", "arith.divsi", None),
    "div_unsigned": (2, None, "arith.divui", None),
    "max_signed": (2, "arith.maximumf", "arith.maxsi", "arith.maxsi"),
    "min_signed": (2, "arith.minimumf", "arith.minsi", "arith.minsi"),
    "max_unsigned": (2, None, "arith.maxui", None),
    "min_unsigned": (2, None, "arith.minui", None),
    "powf": (2, "math.powf", None, None),
    "select": (3, "arith.select", "arith.select", "arith.select"),
}
ARITIES = {function: row[0] for function, row in _FUNCTIONS.items()}


def emit(b: Builder, name: str, type_: Type, *operands: Value) -> Value:
    """Inserts an op by name, so that a dialect is loaded only if a body needs it."""
    cls = find_op_class(name)
    assert cls is not None, name
    return b.value(cls.create(operands, [type_]))


def apply(b: Builder, function: str, *operands: Value) -> Value:
    """Raises ValueError if `function` is not defined on such operands."""
    _, on_floats, on_integers, on_bools = _FUNCTIONS[function]
    type_ = operands[-1].type
    name = None
    if isinstance(type_, FloatType) or function == "select":
        name = on_floats
    elif isinstance(type_, ComplexType) and isinstance(type_.element, FloatType):
        name = f"complex.{function}" if function in ("add", "sub", "mul", "div") else None
    elif isinstance(type_, IntegerType):
        name = on_bools if type_ is I1 else on_integers
    if name is None:
        raise ValueError(f"unsupported operation: '{function}' on '{type_}'")
    if function == "reciprocal":
        operands = (arith.constant(b, type_, 1), *operands)
    return emit(b, name, type_, *(operands * 2 if function == "square" else operands))


def convert(b: Builder, value: Value, target: Type, unsigned: bool = False) -> Value:
    """`value` as a number of type `target`. Raises ValueError if there is no such conversion."""
    if value.type is target:
        return value
    if target is INDEX or (cast := arith.cast_between(value.type, target, unsigned)) is None:
        raise ValueError(f"could not cast operand of type '{value.type}' to '{target}'")
    return b.value(cast(value, target))
