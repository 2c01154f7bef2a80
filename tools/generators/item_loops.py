"""Random loops over items, with branches, uneven loops, scratch arrays, gathers and shared sums.

Most are independent, and some only nearly. All arithmetic is on integers, so any order is exact.
"""

from __future__ import annotations

import random

COLUMNS = 3
TABLE, ROW, SMALL = "memref<?x?xi64>", "memref<?xi64>", f"memref<{COLUMNS}xi64>"
_PARAMETERS = f"{TABLE}, {TABLE}, {ROW}, {ROW}, index"
_CONSTANTS = [
    *(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 3, 7, 64)),
    *(f"%k{n} = arith.constant {n} : i64" for n in (0, 1, 2, 3, 7, 31)),
]

_DRIVER = f"""
func.func @fill(%t: {ROW}, %seed: i64) {{
  CONSTANTS
  %n = memref.dim %t, %c0 : {ROW}
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%x = %seed) -> i64 {{
    %m = arith.constant 6364136223846793005 : i64
    %y = arith.muli %x, %m : i64
    %z = arith.addi %y, %k1 : i64
    %high = arith.shrsi %z, %k31 : i64
    memref.store %high, %t[%i] : {ROW}
    scf.yield %z : i64
  }}
  return
}}
func.func @show(%t: {ROW}) {{
  CONSTANTS
  %n = memref.dim %t, %c0 : {ROW}
  %hash = scf.for %i = %c0 to %n step %c1 iter_args(%x = %k0) -> i64 {{
    %y = arith.muli %x, %k31 : i64
    %e = memref.load %t[%i] : {ROW}
    %z = arith.addi %y, %e : i64
    scf.yield %z : i64
  }}
  vector.print %hash : i64
  return
}}
func.func @try(%n: index, %is_in_place: i1) attributes {{no_inline}} {{
  CONSTANTS
  %rows = arith.addi %n, %c1 : index
  %size = arith.muli %rows, %c3 : index
  %a = memref.alloc(%size) : {ROW}
  %b = memref.alloc(%size) : {ROW}
  %v = memref.alloc(%rows) : {ROW}
  %bins = memref.alloc(%c3) : {ROW}
  call @fill(%a, %k1) : ({ROW}, i64) -> ()
  call @fill(%b, %k2) : ({ROW}, i64) -> ()
  call @fill(%v, %k3) : ({ROW}, i64) -> ()
  call @fill(%bins, %k7) : ({ROW}, i64) -> ()
  %source = arith.select %is_in_place, %b, %a : {ROW}
  %in = memref.expand_shape %source [[0, 1]] output_shape [%rows, %c3] : {ROW} into {TABLE}
  %out = memref.expand_shape %b [[0, 1]] output_shape [%rows, %c3] : {ROW} into {TABLE}
  %total = call @f(%in, %out, %v, %bins, %n) : ({_PARAMETERS}) -> i64
  vector.print %total : i64
  call @show(%b) : ({ROW}) -> ()
  call @show(%v) : ({ROW}) -> ()
  call @show(%bins) : ({ROW}) -> ()
  memref.dealloc %a : {ROW}
  memref.dealloc %b : {ROW}
  memref.dealloc %v : {ROW}
  memref.dealloc %bins : {ROW}
  return
}}""".replace("CONSTANTS", "\n".join(_CONSTANTS))


def program(rng: random.Random) -> str:
    body = _Body(rng)
    lines = [
        f"func.func @f(%in: {TABLE}, %out: {TABLE}, %v: {ROW}, %bins: {ROW}, %n: index) -> i64",
        "attributes {no_inline} {",
        *_CONSTANTS,
        f"%d = memref.dim %in, %c1 : {TABLE}",
        f"%small = memref.alloca() : {SMALL}",
        f"%row = memref.alloc(%d) : {ROW}",
        f"%zeros = memref.alloc(%d) : {ROW}",
        *(_filling(name, "%k0") for name in ("%small", "%row", "%zeros")),
        *body.loop(),
        f"memref.dealloc %row : {ROW}",
        f"memref.dealloc %zeros : {ROW}",
        "return %total : i64\n}",
        _DRIVER,
        "func.func @main() {",
        "%yes = arith.constant true\n%no = arith.constant false",
    ]
    for count, flag in ((0, "%no"), (5, "%no"), (43, "%no"), (32, "%yes"), (9001, "%no")):
        lines += [f"%n{count} = arith.constant {count} : index"]
        lines += [f"call @try(%n{count}, {flag}) : (index, i1) -> ()"]
    return "\n".join([*lines, "return\n}\n"])


def _filling(buffer: str, value: str) -> str:
    type_, end = (SMALL, "%c3") if buffer == "%small" else (ROW, "%d")
    store = f"memref.store {value}, {buffer}[%e] : {type_}"
    return f"scf.for %e = %c0 to {end} step %c1 {{\n{store}\n}}"


class _Body:
    def __init__(self, rng: random.Random) -> None:
        self.rng, self.count = rng, 0
        self.lines: list[str] = []
        self.item = "%i"  # the row of the current item
        self.scratch = rng.sample(["%small", "%row", "%zeros"], rng.randint(0, 3))

    def emit(self, text: str) -> str:
        self.count += 1
        self.lines.append(f"%v{self.count} = {text}")
        return f"%v{self.count}"

    def names(self, count: int) -> list[str]:
        self.count += count
        return [f"%v{self.count - back}" for back in range(count)]

    def rarely(self) -> bool:
        """For what makes the items depend on each other."""
        return self.rng.random() < 0.03

    def loop(self) -> list[str]:
        rng, step = self.rng, self.rng.choice([1, 1, 1, 2])
        header = rng.choice(
            [f"scf.for %i = %c0 to %n step %c{step}", f"affine.for %i = 1 to %n step {step}"]
        )
        self.lines.append(f"%total = {header} iter_args(%sum = %k7) -> i64 {{")
        values = ["%k3", self.emit("arith.index_cast %i : index to i64")]
        self.item = rng.choice(["%i", "%i", self.emit("arith.subi %n, %i : index")])
        values.append(self.emit(f"memref.load %v[{self.item}] : {ROW}"))
        for buffer in self.scratch:
            if buffer != "%zeros" and not self.rarely():
                self.lines.append(_filling(buffer, rng.choice(values)))
        total = self.block(values, ["%c0", "%c2"], "%sum", rng.randint(4, 12), depth=3)[1]
        if "%zeros" in self.scratch and not self.rarely():
            self.lines.append(_filling("%zeros", "%k0"))
        return [*self.lines, f"{header.partition('.')[0]}.yield {total} : i64\n}}"]

    def block(
        self, values: list[str], columns: list[str], total: str, length: int, depth: int
    ) -> tuple[str, str]:
        """Gives a value, and the running total."""
        values = list(values)
        for _ in range(length):
            kind = self.rng.choice(["plain"] * 3 + ["nested"] * bool(depth))
            if kind == "nested":
                value, total = self.nested(values, columns, total, depth - 1)
            else:
                value, total = self.plain(values, columns, total)
            values.append(value)
        return values[-1], total

    def pick(self, values: list[str]) -> str:
        return self.rng.choice(values[-4:] if self.rng.random() < 0.7 else values)

    def below(self, values: list[str], limit: str) -> str:
        number = self.emit(f"arith.remui {self.pick(values)}, {limit} : i64")
        return self.emit(f"arith.index_cast {number} : i64 to index")

    def place(self, values: list[str], columns: list[str], arrays: list[str]) -> str:
        rng = self.rng
        column = self.below(values, "%k3") if rng.random() < 0.3 else rng.choice(columns)
        item = self.emit(f"arith.divui {self.item}, %c2 : index") if self.rarely() else self.item
        match array := rng.choice(arrays):
            case "%in" | "%out":
                return f"{array}[{item}, {column}] : {TABLE}"
            case "%v":
                return f"%v[{item}] : {ROW}"
        return f"{array}[{column}] : {SMALL if array == '%small' else ROW}"

    def plain(self, values: list[str], columns: list[str], total: str) -> tuple[str, str]:
        rng, a, b = self.rng, self.pick(values), self.pick(values)
        own = ["%out", "%v", *self.scratch] + ["%bins"] * self.rarely()
        match rng.choice(["compute", "load", "store"] * 2 + ["divide", "add", "count"]):
            case "load":
                return self.emit(f"memref.load {self.place(values, columns, ['%in', *own])}"), total
            case "store":
                self.lines.append(f"memref.store {a}, {self.place(values, columns, own)}")
            case "add":
                total = self.emit(f"arith.{rng.choice(['addi', 'subi'])} {total}, {a} : i64")
                return total if self.rarely() else a, total
            case "count":
                place = self.place(values, columns, ["%bins"])
                more = self.emit(f"arith.addi {self.emit(f'memref.load {place}')}, {a} : i64")
                self.lines.append(f"memref.store {more}, {place}")
            case "divide":
                divisor = self.emit(f"arith.andi {b}, %k3 : i64")
                is_safe = self.emit(f"arith.cmpi ne, {divisor}, %k0 : i64")
                quotient = f"%q = arith.divsi {a}, {divisor} : i64\nscf.yield %q : i64"
                arms = f"{{\n{quotient}\n}} else {{\nscf.yield {b} : i64\n}}"
                return self.emit(f"scf.if {is_safe} -> i64 {arms}"), total
        name = rng.choice(["addi", "subi", "muli", "xori", "maxsi"])
        return self.emit(f"arith.{name} {a}, {b} : i64"), total

    def nested(
        self, values: list[str], columns: list[str], total: str, depth: int
    ) -> tuple[str, str]:
        rng, start, pair = self.rng, self.pick(values), "(i64, i64)"
        result, new_total, counter, carried, running, left = self.names(6)

        def body(values: list[str], columns: list[str], total: str) -> str:
            return ", ".join(self.block(values, columns, total, rng.randint(1, 4), depth))

        match rng.choice(["if", "for", "while"]):
            case "if":
                bit = self.emit(f"arith.andi {start}, {rng.choice(['%k1', '%k7', '%k31'])} : i64")
                test = self.emit(f"arith.cmpi {rng.choice(['eq', 'ne'])}, {bit}, %k0 : i64")
                self.lines.append(f"{result}, {new_total} = scf.if {test} -> {pair} {{")
                for ending in ("} else {", "}"):
                    self.lines.append(
                        f"scf.yield {body(values, columns, total)} : i64, i64\n{ending}"
                    )
            case "for":
                first = rng.choice(["%c0", "%c0", self.below(values, "%k3")])
                end = rng.choice(["%c3", "%d", self.below(values, "%k3"), rng.choice(columns)])
                self.lines.append(
                    f"{result}, {new_total} = scf.for {counter} = {first} to {end} "
                    f"step {rng.choice(['%c1', '%c1', '%c2'])} "
                    f"iter_args({carried} = {start}, {running} = {total}) -> {pair} {{"
                )
                yielded = body([*values, carried], [*columns, counter], running)
                self.lines.append(f"scf.yield {yielded} : i64, i64\n}}")
            case _:
                limit, types = (
                    self.emit(f"arith.andi {self.pick(values)}, %k3 : i64"),
                    "i64, i64, i64",
                )
                self.lines.append(
                    f"{result}, {new_total}, {left} = scf.while ({carried} = {start}, "
                    f"{running} = {total}, {counter} = %k0) : ({types}) -> ({types}) {{"
                )
                passed = body([*values, counter, carried], columns, running)
                test = self.emit(f"arith.cmpi slt, {counter}, {limit} : i64")
                self.lines.append(f"scf.condition({test}) {passed}, {counter} : {types}\n}} do {{")
                self.lines.append(f"^bb0({carried}: i64, {running}: i64, {counter}: i64):")
                yielded = body([*values, counter, carried], columns, running)
                following = self.emit(f"arith.addi {counter}, %k1 : i64")
                self.lines.append(f"scf.yield {yielded}, {following} : {types}\n}}")
                return self.emit(f"arith.addi {result}, {left} : i64"), new_total
        return result, new_total
