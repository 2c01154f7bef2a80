"""Random arith expressions that have one defined result, shaped so that folds apply to them."""

from __future__ import annotations

import random

INTEGERS = {"i1": 1, "i7": 7, "i16": 16, "i32": 32, "i64": 64, "i70": 70}
FLOATS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
WIDTHS = INTEGERS | FLOATS | {"index": 64}

_TOTAL = ("addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui")
_DIVISIONS = ("divsi", "divui", "ceildivsi", "ceildivui", "floordivsi", "remsi", "remui")
_FLOAT_OPS = ("addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf")
_RELATIONS = ("lt", "le", "gt", "ge")
_INTEGER_TESTS = ("eq", "ne", *(sign + relation for sign in "su" for relation in _RELATIONS))
_FLOAT_TESTS = ("ord", "uno", *(o + r for o in "ou" for r in (*_RELATIONS, "eq", "ne")))
_NAN = {"f16": "0x7E00", "bf16": "0x7FC0", "f32": "0x7FC00000", "f64": "0x7FF8000000000000"}


def _literal(rng: random.Random, type_: str) -> str:
    if type_ in FLOATS:
        return rng.choice(
            ["0.0", "-0.0", "1.0", "-1.0", "2.5", "-7.0", "0.1", "300.0", _NAN[type_]]
        )
    half = 1 << WIDTHS[type_] - 1
    return str(max(-half, min(half - 1, rng.choice([0, 1, 1, -1, -1, 2, 3, -7, half, -half]))))


class _Function:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.lines: list[str] = []
        self.parameters: list[str] = []
        self.known: dict[str, list[str]] = {type_: [] for type_ in WIDTHS}

    def emit(self, text: str, results: int = 1) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"  {name}:{results} = {text}")
        return name

    def constant(self, type_: str, literal: object) -> str:
        return self.emit(f"arith.constant {literal} : {type_}")

    def value(self, type_: str, depth: int) -> str:
        """Reuses values often, since many folds need the same one twice."""
        rng, roll = self.rng, self.rng.random()
        if self.known[type_] and roll < (0.25 if depth else 0.5):
            return rng.choice(self.known[type_][-3:])
        if depth:
            made = (self.float_op if type_ in FLOATS else self.integer_op)(type_, depth - 1)
        elif roll < 0.75:
            made = f"%arg{len(self.parameters)}"
            self.parameters.append(type_)
        else:
            return self.constant(type_, _literal(rng, type_))
        self.known[type_].append(made)
        return made

    def binary(self, name: str, type_: str, depth: int) -> str:
        operands = [self.value(type_, depth), self.value(type_, self.rng.choice([0, 0, depth]))]
        self.rng.shuffle(operands)
        return self.emit(f"arith.{name} {', '.join(operands)} : {type_}")

    def cast(self, name: str, source: str, target: str, depth: int) -> str:
        return self.emit(f"arith.{name} {self.value(source, depth)} : {source} to {target}")

    def select(self, type_: str, depth: int) -> str:
        operands = self.value("i1", depth), self.value(type_, depth), self.value(type_, 0)
        return self.emit(f"arith.select {', '.join(operands)} : {type_}")

    def integer_op(self, type_: str, depth: int) -> str:
        rng, width = self.rng, WIDTHS[type_]
        kind = rng.choice(["total", "total", "sum", "partial", "cast", "cast", "select", "wide"])
        if type_ == "i1" and kind in ("partial", "sum", "wide"):
            compared = rng.choice(list(WIDTHS))
            name, tests = ("cmpf", _FLOAT_TESTS) if compared in FLOATS else ("cmpi", _INTEGER_TESTS)
            return self.binary(f"{name} {rng.choice(tests)},", compared, depth)
        if kind == "partial":
            name = rng.choice([*_DIVISIONS, "shli", "shrsi", "shrui"])
            rights = [1, 2, 5, -3] if name in _DIVISIONS else [0, 1, width // 2, width - 1]
            lhs, rhs = self.value(type_, depth), self.constant(type_, rng.choice(rights))
            return self.emit(f"arith.{name} {lhs}, {rhs} : {type_}")
        if kind == "wide":
            name = rng.choice(["mulsi_extended", "mului_extended"])
            operands = f"{self.value(type_, depth)}, {self.value(type_, 0)}"
            return f"{self.emit(f'arith.{name} {operands} : {type_}', 2)}#{rng.randrange(2)}"
        if kind == "cast":
            source = rng.choice([other for other in (*INTEGERS, "index") if other != type_])
            if "index" in (source, type_):
                return self.cast(rng.choice(["index_cast", "index_castui"]), source, type_, depth)
            name = "trunci" if WIDTHS[source] > width else rng.choice(["extsi", "extui"])
            return self.cast(name, source, type_, depth)
        if kind == "select":
            return self.select(type_, depth)
        return self.binary(rng.choice(_TOTAL[:2] if kind == "sum" else _TOTAL), type_, depth)

    def float_op(self, type_: str, depth: int) -> str:
        rng = self.rng
        match rng.choice(["binary", "binary", "negate", "resize", "convert", "select"]):
            case "negate":
                return self.emit(f"arith.negf {self.value(type_, depth)} : {type_}")
            case "resize":
                source = rng.choice([other for other in FLOATS if FLOATS[other] != FLOATS[type_]])
                name = "extf" if FLOATS[source] < FLOATS[type_] else "truncf"
                return self.cast(name, source, type_, depth)
            case "convert":
                source = rng.choice(list(INTEGERS))
                return self.cast(rng.choice(["sitofp", "uitofp"]), source, type_, depth)
            case "select":
                return self.select(type_, depth)
        return self.binary(rng.choice(_FLOAT_OPS), type_, depth)

    def bits(self, type_: str) -> tuple[str, str]:
        """A random expression as an integer, in which all NaNs look the same, and its type."""
        value = self.value(type_, self.rng.randint(2, 4))
        if type_ not in FLOATS:
            return value, type_
        is_nan = self.emit(f"arith.cmpf uno, {value}, {value} : {type_}")
        value = self.emit(
            f"arith.select {is_nan}, {self.constant(type_, _NAN[type_])}, {value} : {type_}"
        )
        integer = f"i{FLOATS[type_]}"
        return self.emit(f"arith.bitcast {value} : {type_} to {integer}"), integer


def scalar_expressions(rng: random.Random, count: int = 20) -> str:
    """A module whose @main prints each of `count` functions at three points."""
    functions, main = [], _Function(rng)
    for number in range(count):
        body = _Function(rng)
        result, type_ = body.bits(rng.choice(list(WIDTHS)))
        parameters = ", ".join(f"%arg{i}: {t}" for i, t in enumerate(body.parameters))
        functions += [f"func.func @f{number}({parameters}) -> {type_} {{", *body.lines]
        functions += [f"  return {result} : {type_}", "}"]
        for _ in range(3):
            arguments = ", ".join(main.constant(t, _literal(rng, t)) for t in body.parameters)
            value = main.emit(
                f"call @f{number}({arguments}) : ({', '.join(body.parameters)}) -> {type_}"
            )
            if type_ == "i70":  # mlir-runner prints at most 64 bits
                value = main.emit(f"arith.remui {value}, {main.constant(type_, 2**61 - 1)} : i70")
                value = main.emit(f"arith.trunci {value} : i70 to i64")
            main.lines.append(f"  vector.print {value} : {type_.replace('i70', 'i64')}")
    return "\n".join([*functions, "func.func @main() {", *main.lines, "  return", "}", ""])
