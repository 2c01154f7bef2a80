"""Random loop nests with dependences of every kind, whose results no legal schedule changes."""

from __future__ import annotations

from random import Random

EXTENT = 128  # of every dimension of the arguments
LARGEST_SIZE = 37  # of the sizes that a function takes
MATRICES, VECTORS, SIZES = ("a", "b", "c"), ("u", "v"), ("m", "n")
_OPERATORS = {
    "f": ("addf", "addf", "subf", "mulf", "mulf", "maximumf"),
    "i": ("addi", "addi", "subi", "muli", "muli", "xori", "maxsi"),
}


def random_nest(rng: Random, name: str = "nest", element: str | None = None) -> str:
    """A function of three matrices, two vectors and two sizes, which returns a scalar."""
    return _Writer(rng, element or rng.choice(["f32", "f64", "i32", "i32", "i64"])).function(name)


class _Writer:
    def __init__(self, rng: Random, element: str) -> None:
        self.rng = rng
        self.element = element
        self.operators = _OPERATORS[element[0]]
        self.ranks = dict.fromkeys(MATRICES, 2) | dict.fromkeys((*VECTORS, "scratch"), 1)
        self.written = rng.sample(sorted(self.ranks), rng.randint(1, 3))
        # Most nests read little of what they write, or no loop in them could ever move.
        self.read = [a for a in self.ranks if a not in self.written or rng.random() < 0.5]
        if rng.random() < 0.3:
            self.written.append("scratch")
            self.read.append("scratch")
        self.irregularity = rng.choice([0.0, 0.1, 0.4])
        self.lines: list[str] = []
        self.count = 0

    def function(self, name: str) -> str:
        promise = " {llvm.noalias}" if self.rng.random() < 0.8 else ""
        arguments = [f"%{a}: {self.type_of(a)}{promise}" for a in (*MATRICES, *VECTORS)]
        arguments += (f"%{size}: index" for size in SIZES)
        one = self.define(
            f"arith.constant {'1.0' if self.element[0] == 'f' else 1} : {self.element}"
        )
        extent = self.define(f"arith.constant {EXTENT} : index")
        self.lines.append(f"%scratch = memref.alloc({extent}) : {self.type_of('scratch')}")
        self.fill_scratch(one, str(EXTENT))
        values = [one]
        for _ in range(self.rng.randint(1, 2)):
            values += self.loop([], values, self.rng.randint(1, 3))
        self.lines.append(f"memref.dealloc %scratch : {self.type_of('scratch')}")
        self.lines.append(f"return {values[-1]} : {self.element}")
        header = f"func.func @{name}({', '.join(arguments)}) -> {self.element} {{"
        return "\n".join([header, *self.lines, "}\n"])

    def fill_scratch(self, value: str, end: str) -> None:
        self.lines.append(f"affine.for %fill = 0 to {end} {{")
        self.lines.append(f"affine.store {value}, %scratch[%fill] : {self.type_of('scratch')} }}")

    def type_of(self, array: str) -> str:
        return f"memref<{'?x' * self.ranks[array]}{self.element}>"

    def fresh(self, stem: str) -> str:
        self.count += 1
        return f"%{stem}{self.count}"

    def define(self, text: str) -> str:
        self.lines.append(f"{(value := self.fresh('x'))} = {text}")
        return value

    def is_irregular(self) -> bool:
        return self.rng.random() < self.irregularity

    def bounds(self, indices: list[str]) -> str:
        rng = self.rng
        lower, upper = str(rng.choice([0, 0, 1])), rng.choice(["%m", "%n", "%m", "%n", "19", "32"])
        if indices and rng.random() < 0.3:
            edge = f"affine_map<(d) -> (d + {rng.randint(0, 1)})>({rng.choice(indices)})"
            lower, upper = rng.choice([(edge, upper), (lower, edge)])
        return (
            f"{lower} to {upper}{' step 3' if self.is_irregular() and rng.random() < 0.3 else ''}"
        )

    def loop(self, indices: list[str], values: list[str], depth: int) -> list[str]:
        """Writes a loop, and gives its results."""
        rng, index = self.rng, self.fresh("i")
        carried = [self.fresh("s") for _ in range(rng.choice([0, 0, 1, 1, 2]))]
        results = [self.fresh("r") for _ in carried]
        header = f"affine.for {index} = {self.bounds(indices)}"
        types = ", ".join([self.element] * len(carried))
        if carried:
            pairs = ", ".join(f"{argument} = {rng.choice(values[-2:])}" for argument in carried)
            header = f"{', '.join(results)} = {header} iter_args({pairs}) -> ({types})"
        self.lines.append(header + " {")
        indices = [*indices, index]
        values = [*values, *(carried if self.is_irregular() else ())]
        for _ in range(rng.choice([0, 0, 1]) if depth > 1 else rng.randint(not carried, 2)):
            self.statement(indices, values)
        for _ in range(rng.choice([1, 1, 1, 2]) if depth > 1 else 0):
            start = [self.expression(indices, values, 1)] if rng.random() < 0.3 else []
            if found := self.loop(indices, [*values, *start], depth - 1):
                values += found
                self.statement(indices, values, found[0])
        if depth > 1 and "scratch" in self.written and rng.random() < 0.6:
            self.fill_scratch(values[0], rng.choice([str(EXTENT), "%m", "%n"]))
        if carried:
            updates = [self.binary(old, self.expression(indices, values, 1)) for old in carried]
            rotated = [carried[-1], *updates[:-1]] if self.is_irregular() else updates
            self.lines.append(f"affine.yield {', '.join(rotated)} : {types}")
        self.lines.append("}")
        return results

    def subscript(self, index: str, indices: list[str]) -> str:
        if not self.is_irregular():
            return index
        other, offset = self.rng.choice(indices), self.rng.randint(1, 9)
        forms = [f"{index} + {offset}", f"{index} + 1", f"{index} + {other}", f"{index} * 2"]
        forms += [f"{LARGEST_SIZE + offset + 3} - {index}", f"{index} floordiv 2", str(offset)]
        return self.rng.choice(forms)

    def element_of(self, array: str, indices: list[str]) -> str:
        rank = self.ranks[array]
        chosen = self.rng.sample(indices, rank) if len(indices) >= rank else indices * rank
        subscripts = ", ".join(self.subscript(index, indices) for index in chosen)
        return f"%{array}[{subscripts}] : {self.type_of(array)}"

    def binary(self, lhs: str, rhs: str) -> str:
        return self.define(f"arith.{self.rng.choice(self.operators)} {lhs}, {rhs} : {self.element}")

    def expression(self, indices: list[str], values: list[str], depth: int) -> str:
        rng = self.rng
        if depth and rng.random() < 0.8:
            operands = [self.expression(indices, values, depth - 1) for _ in range(2)]
            return self.binary(*operands)
        if rng.random() < 0.15:
            return rng.choice(values)
        if self.is_irregular() and rng.random() < 0.3:
            return self.gathered(indices)
        return self.define(f"affine.load {self.element_of(rng.choice(self.read), indices)}")

    def gathered(self, indices: list[str]) -> str:
        square = self.define(f"arith.muli {indices[-1]}, {self.rng.choice(indices)} : index")
        mask = self.define(f"arith.constant {self.rng.choice([7, EXTENT - 1])} : index")
        position, array = (
            self.define(f"arith.andi {square}, {mask} : index"),
            self.rng.choice(VECTORS),
        )
        return self.define(f"memref.load %{array}[{position}] : {self.type_of(array)}")

    def statement(self, indices: list[str], values: list[str], value: str | None = None) -> None:
        rng, is_guarded = self.rng, self.is_irregular()
        if is_guarded and rng.random() < 0.5:
            sides = ", ".join(self.expression(indices, values, 0) for _ in range(2))
            compare = "cmpf olt" if self.element[0] == "f" else "cmpi slt"
            self.lines.append(
                f"scf.if {self.define(f'arith.{compare}, {sides} : {self.element}')} {{"
            )
        elif is_guarded:
            condition = f"affine_set<(p, q) : (p * 2 - q - {rng.randint(0, 9)} >= 0)>"
            self.lines.append(f"affine.if {condition}({indices[-1]}, {rng.choice(indices)}) {{")
        target = self.element_of(rng.choice(self.written), indices)
        value = value or self.expression(indices, values, rng.randint(1, 2))
        if not is_guarded and rng.random() < 0.3:
            values.append(value)
        if rng.random() < 0.6:
            value = self.binary(self.define(f"affine.load {target}"), value)
        self.lines.append(f"affine.store {value}, {target}{' }' * is_guarded}")
