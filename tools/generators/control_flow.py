"""Random programs of scf and affine ops over buffers that may alias.

Every program terminates and is free of undefined behaviour. Its `@main` calls `@work` with several
arguments, once with the same buffer twice, and returns a checksum of all results and all memory.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field

BUFFER = "memref<8x8xi64>"

_HARNESS = """
func.func private @bump(%buffer: BUFFER) {
  %old = affine.load %buffer[1, 1] : BUFFER
  %new = arith.addi %old, %old : i64
  affine.store %new, %buffer[0, 1] : BUFFER
  return
}
func.func private @fill(%buffer: BUFFER) {
  affine.parallel (%i, %j) = (0, 0) to (8, 8) {
    %flat = affine.linearize_index [%i, %j] by (8, 11) : index
    %value = arith.index_cast %flat : index to i64
    affine.store %value, %buffer[%i, %j] : BUFFER
  }
  return
}
func.func private @hash(%buffer: BUFFER, %seed: i64) -> i64 {
  %factor = arith.constant 1000003 : i64
  %hash = affine.for %i = 0 to 64 iter_args(%sum = %seed) -> i64 {
    %value = affine.load %buffer[%i floordiv 8, %i mod 8] : BUFFER
    %scaled = arith.muli %sum, %factor : i64
    %next = arith.addi %scaled, %value : i64
    affine.yield %next : i64
  }
  return %hash : i64
}
func.func @main() -> i64 {
  %a = memref.alloca() : BUFFER
  %b = memref.alloca() : BUFFER
  %zero = arith.constant 0 : i64
  %c2 = arith.constant 2 : index
  func.call @fill(%a) : (BUFFER) -> ()
  func.call @fill(%b) : (BUFFER) -> ()
  %all = affine.for %trial = 0 to 12 iter_args(%sum = %zero) -> i64 {
    %n = affine.apply affine_map<(t) -> (t * 5 mod 12 - 4)>(%trial)
    %m = affine.apply affine_map<(t) -> (t mod 3 + 1)>(%trial)
    %quarter = affine.apply affine_map<(t) -> (t mod 4)>(%trial)
    %p = arith.cmpi ult, %quarter, %c2 : index
    %is_shared = arith.cmpi ult, %n, %c2 : index
    %second = arith.select %is_shared, %a, %b : BUFFER
    %result = func.call @work(%a, %second, %n, %m, %p) : (BUFFER, BUFFER, index, index, i1) -> i64
    %start = arith.addi %sum, %result : i64
    %half = func.call @hash(%a, %start) : (BUFFER, i64) -> i64
    %next = func.call @hash(%b, %half) : (BUFFER, i64) -> i64
    affine.yield %next : i64
  }
  return %all : i64
}
""".replace("BUFFER", BUFFER)


@dataclass
class _Scope:
    """The names in sight, by what they may be used for."""

    data: list[str] = field(default_factory=lambda: ["%k1", "%k7"])
    dims: list[str] = field(default_factory=lambda: ["%n", "%m", "%c0", "%c3"])
    indices: list[str] = field(default_factory=lambda: ["%n", "%m", "%c0", "%c1", "%c3"])
    below_four: list[str] = field(default_factory=lambda: ["%m", "%c0"])  # dims too
    conditions: list[str] = field(default_factory=lambda: ["%p", "%p", "%true"])
    buffers: list[str] = field(default_factory=lambda: ["%a", "%b", "%local", "%shifted"])
    may_write: bool = True
    depth: int = 0


class _Writer:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.lines: list[str] = []
        self.scope = _Scope()
        self._names = 0

    def name(self) -> str:
        self._names += 1
        return f"%v{self._names}"

    def emit(self, text: str) -> None:
        self.lines.append("  " * (self.scope.depth + 1) + text)

    def define(self, text: str) -> str:
        self.emit(f"{(name := self.name())} = {text}")
        return name

    def pick(self, names: Sequence[str]) -> str:
        """Prefers recent names, so that most values are used."""
        return self.rng.choice(names[-3:] if self.rng.random() < 0.6 else names)

    def some_data(self, count: int) -> list[str]:
        return [self.pick(self.scope.data) for _ in range(count)]

    def add_index(self, name: str, is_dim: bool = True) -> None:
        self.scope.indices.append(name)
        self.scope.dims += [name] * is_dim
        self.scope.data.append(self.define(f"arith.index_cast {name} : index to i64"))

    def open(self, header: str, count: int) -> list[str]:
        """Starts an op with `count` results, and gives their names."""
        results = [self.name() for _ in range(count)]
        self.emit(f"{', '.join(results)} = {header}" if results else header)
        return results

    @contextmanager
    def nested(self, data: Sequence[str] = (), may_write: bool = True) -> Iterator[None]:
        outer, self.scope = self.scope, deepcopy(self.scope)
        self.scope.depth += 1
        self.scope.data += data
        self.scope.may_write &= may_write
        yield
        self.scope = outer

    def statements(self, count: int) -> None:
        kinds: list[Callable[[], None]] = [self.arithmetic, self.compare, self.apply, self.digits]
        kinds += [self.load] * 3 + [self.store] * 4 * self.scope.may_write
        if self.scope.depth < 3:
            kinds += [self.affine_for, self.scf_for, self.branch, self.branch, self.scf_while]
            kinds += [self.switch, self.parallel]
        for _ in range(count):
            self.rng.choice(kinds)()

    def body(self, terminator: str, count: int) -> None:
        self.statements(self.rng.choice([0, 1, 1, 2, 4]))
        self.emit(f"{terminator} {_typed(self.some_data(count))}")

    def expression(self, depth: int = 2) -> str:
        """Over `x`, `y` and the positive symbol `s`."""
        rng = self.rng
        if not depth:
            return rng.choice(["x", "x", "y", "s", str(rng.randint(-3, 5))])
        inner, by = self.expression(depth - 1), rng.choice(["2", "3", "4", "4", "8", "s"])
        operator = rng.choice(["+", "+", "-", "*", "mod", "floordiv", "ceildiv"])
        right = self.expression(rng.randrange(depth)) if operator in "+-" else by
        return f"({inner} {operator} {right})"

    def applied(self, results: Sequence[str], kind: str = "map") -> str:
        operands = f"({self.pick(self.scope.dims)}, {self.pick(self.scope.dims)})[%m]"
        arrow = "->" if kind == "map" else ":"
        return f"affine_{kind}<(x, y)[s] {arrow} ({', '.join(results)})>{operands}"

    def arithmetic(self) -> None:
        op = self.rng.choice(["addi", "muli", "xori", "subi"])
        self.scope.data.append(self.define(f"arith.{op} {', '.join(self.some_data(2))} : i64"))

    def compare(self) -> None:
        if self.rng.random() < 0.3:
            text = f"arith.xori {self.pick(self.scope.conditions)}, %true : i1"
        else:
            text = f"arith.cmpi slt, {', '.join(self.some_data(2))} : i64"
        self.scope.conditions.append(self.define(text))

    def apply(self) -> None:
        kind = self.rng.choice(["apply", "apply", "small", "min", "max"])
        if kind == "small":
            name = self.define(f"affine.apply {self.applied([f'{self.expression()} mod 4'])}")
            self.scope.below_four.append(name)
        else:
            results = [self.expression() for _ in range(1 if kind == "apply" else 3)]
            name = self.define(f"affine.{kind} {self.applied(results)}")
        self.add_index(name, is_dim=kind not in ("min", "max"))

    def digits(self) -> None:
        """Splits an index and joins the parts again, or the reverse, in related radices."""
        rng = self.rng
        basis = [
            rng.choice(["1", "2", "2", "4", "4", "%m", "%c3"]) for _ in range(rng.randint(1, 3))
        ]
        source = self.pick(self.scope.dims)
        if rng.random() < 0.4:
            small = [self.pick(self.scope.below_four) for _ in range(3)]
            source = self.define(
                f"affine.linearize_index disjoint [{', '.join(small)}] by (4, 4, 4) : index"
            )
        types = ", ".join(["index"] * (len(basis) + 1))
        header = f"affine.delinearize_index {source} into ({', '.join(basis)}) : {types}"
        parts = self.open(header, len(basis) + 1)
        self.add_index(rng.choice(parts))
        start = rng.randrange(len(basis))
        kept, radices = parts[start:], basis[start:]
        if rng.random() < 0.4:
            kept, radices = [self.pick(self.scope.dims), *kept], ["5", *radices]
        text = f"affine.linearize_index [{', '.join(kept)}] by ({', '.join(radices)}) : index"
        self.add_index(self.define(text))

    def position(self) -> str:
        buffer = self.rng.choice(self.scope.buffers)
        indices = [
            self.rng.choice(["0", "1", "1", f"{self.pick(self.scope.below_four)} + {offset}"])
            for offset in (self.rng.randrange(2), self.rng.randrange(2))
        ]
        type_ = "memref<6x6xi64, strided<[8, 1], offset: 1>>" if buffer == "%shifted" else BUFFER
        return f"{buffer}[{', '.join(indices)}] : {type_}"

    def load(self) -> None:
        self.scope.data.append(self.define(f"affine.load {self.position()}"))

    def store(self) -> None:
        if self.rng.random() < 0.1:
            self.emit(f"func.call @bump({self.rng.choice(['%a', '%b'])}) : ({BUFFER}) -> ()")
        else:
            self.emit(f"affine.store {self.pick(self.scope.data)}, {self.position()}")

    def loop(self, header: str, counter: str, dialect: str) -> None:
        carried = [self.name() for _ in range(self.rng.randint(0, 3))]
        if carried:
            header += f" iter_args({self.assignments(carried)}) {_arrow(len(carried))}"
        results = self.open(header + " {", len(carried))
        with self.nested():
            self.add_index(counter, is_dim=dialect == "affine")
            self.scope.data += carried
            self.body(f"{dialect}.yield", len(carried))
        self.close(results)

    def assignments(self, names: Sequence[str]) -> str:
        return ", ".join(f"{name} = {self.pick(self.scope.data)}" for name in names)

    def close(self, results: Sequence[str]) -> None:
        self.emit("}")
        self.scope.data += results

    def affine_for(self) -> None:
        rng, counter = self.rng, self.name()
        lower = rng.choice(["0", "0", "4", "-2", f"max {self.applied([self.expression(1), '-3'])}"])
        upper = rng.choice(["1", "4", "9", "%n", f"min {self.applied([self.expression(1), '7'])}"])
        step = rng.choice([1, 1, 2, 4])
        self.loop(f"affine.for {counter} = {lower} to {upper} step {step}", counter, "affine")

    def bounds(self) -> list[str]:
        choices = (["%c0", "%c1", "%n"], ["%c1", "%c3", "%m", "%n"], ["%c1", "%c3", "%m"])
        return list(map(self.rng.choice, choices))

    def scf_for(self) -> None:
        counter = self.name()
        self.loop("scf.for {} = {} to {} step {}".format(counter, *self.bounds()), counter, "scf")

    def branch(self) -> None:
        rng, count = self.rng, self.rng.randint(0, 2)
        if rng.random() < 0.35:
            rows = [f"{self.expression(1)} {rng.choice(['>=', '>=', '=='])} 0" for _ in range(2)]
            dialect, condition = "affine", self.applied(rows[rng.randrange(2) :], "set")
        else:
            dialect, condition = "scf", self.pick(self.scope.conditions)
        for _ in range(rng.randint(1, 2)):  # neighbours with one condition can be merged
            results = self.open(f"{dialect}.if {condition} {_arrow(count)} {{", count)
            for label in ("", "} else {")[: 1 + bool(count or rng.randrange(2))]:
                self.emit(label)
                with self.nested():
                    self.body(f"{dialect}.yield", count)
            self.close(results)

    def switch(self) -> None:
        count = self.rng.randint(0, 2)
        if self.rng.random() < 0.3:
            results = self.open(f"scf.execute_region {_arrow(count)}", count)
            labels = [""]
        else:
            types = _arrow(count).replace("(", "").replace(")", "")
            results = self.open(f"scf.index_switch {self.pick(self.scope.indices)} {types}", count)
            labels = [*(f"case {n}" for n in self.rng.sample(range(-1, 4), 2)), "default"]
        for label in labels:
            self.emit(label + " {")
            with self.nested():
                self.body("scf.yield", count)
            self.emit("}")
        self.scope.data += results

    def scf_while(self) -> None:
        """Counts up to a small bound."""
        rng = self.rng
        counter, *carried = (self.name() for _ in range(rng.randint(2, 3)))
        again, *passed = (self.name() for _ in range(rng.randint(2, 4)))
        types = f"({_types(len(carried) + 1)}) -> ({_types(len(passed) + 1)})"
        header = f"scf.while ({counter} = %k1, {self.assignments(carried)}) : {types} {{"
        results = self.open(header, len(passed) + 1)
        bound = rng.choice(["%k1", "%k3", "%k3"])
        with self.nested([counter, *carried]):
            self.scope.conditions.append(
                test := self.define(f"arith.cmpi slt, {counter}, {bound} : i64")
            )
            self.statements(rng.randint(0, 2))
            self.emit(f"scf.condition({test}) {_typed([counter, *self.some_data(len(passed))])}")
        self.emit("} do {")
        self.emit(f"^body({', '.join(f'{name}: i64' for name in (again, *passed))}):")
        with self.nested([again, *passed]):
            predicate = rng.choice(["slt", "sge", "sle"])
            self.scope.conditions.append(
                self.define(f"arith.cmpi {predicate}, {again}, {bound} : i64")
            )
            self.statements(rng.randint(0, 2))
            stepped = self.define(f"arith.addi {again}, %k1 : i64")
            self.emit(f"scf.yield {_typed([stepped, *self.some_data(len(carried))])}")
        self.close(results)

    def parallel(self) -> None:
        """A sum over iterations that write nothing."""
        rng, (i, j) = self.rng, (self.name(), self.name())
        if is_affine := rng.random() < 0.5:
            dim = self.pick(self.scope.dims)
            header = f"affine.parallel ({i}, {j}) = (max({dim}, -1), 0) to (3, min({dim} + 2, 5))"
            header += f' step ({rng.randint(1, 2)}, 2) reduce ("addi")'
        else:
            lower, upper, step = map(", ".join, zip(self.bounds(), self.bounds(), strict=True))
            header = f"scf.parallel ({i}, {j}) = ({lower}) to ({upper}) step ({step})"
            header += f" init ({self.pick(self.scope.data)})"
        results = self.open(header + " -> i64 {", 1)
        with self.nested(may_write=False):
            self.add_index(i, is_affine)
            self.add_index(j, is_affine)
            if is_affine:
                self.body("affine.yield", 1)
            else:
                self.statements(rng.randint(0, 2))
                self.emit(f"scf.reduce({_typed(self.some_data(1))}) {{")
                self.emit("^sum(%left: i64, %right: i64):")
                self.emit(
                    f"scf.reduce.return {self.define('arith.addi %left, %right : i64')} : i64"
                )
                self.emit("}")
        self.close(results)


def _types(count: int) -> str:
    return ", ".join(["i64"] * count)


def _typed(names: Sequence[str]) -> str:
    return f"{', '.join(names)} : {_types(len(names))}" if names else ""


def _arrow(count: int) -> str:
    return f"-> ({_types(count)})" if count else ""


def generate(rng: random.Random) -> str:
    writer = _Writer(rng)
    writer.emit("%true = arith.constant true")
    for number in (0, 1, 3, 7):
        writer.emit(f"%c{number} = arith.constant {number} : index")
        writer.emit(f"%k{number} = arith.constant {number} : i64")
    writer.emit(f"%local = memref.alloca() : {BUFFER}")
    writer.emit(f"memref.copy %a, %local : {BUFFER} to {BUFFER}")
    writer.emit(
        f"%shifted = memref.subview {rng.choice(['%a', '%local'])}[0, 1] [6, 6] [1, 1] "
        f": {BUFFER} to memref<6x6xi64, strided<[8, 1], offset: 1>>"
    )
    writer.statements(12)
    total = "%k0"
    for value in (value for value in writer.scope.data if rng.random() < 0.7):
        scaled = writer.define(f"arith.muli {total}, %k7 : i64")
        total = writer.define(f"arith.addi {scaled}, {value} : i64")
    writer.emit(f"return {total} : i64")
    signature = f"(%a: {BUFFER}, %b: {BUFFER}, %n: index, %m: index, %p: i1) -> i64"
    return "\n".join([f"func.func private @work{signature} {{", *writer.lines, "}", _HARNESS])
