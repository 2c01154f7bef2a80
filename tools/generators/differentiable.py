"""Random programs to differentiate, which mix loops, branches, calls, memory, tensors and vectors.

`@f` takes two floats, two buffers that it may overwrite, a constant buffer and a count from 0 to 5,
and returns a float. It always terminates, is free of undefined behaviour, and frees its memory.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

SIZE = 6
BUFFER, TENSOR, VECTOR = f"memref<{SIZE}xf64>", f"tensor<{SIZE}xf64>", "vector<2xf64>"

_PRELUDE = f'memref.global "private" @scratch : {BUFFER} = dense<0.25>\n'
_CONSTANTS = [f"%c{n} = arith.constant {n} : index" for n in range(SIZE + 1)]
_CHECKPOINTS = (
    "",
    ", enzyme.checkpoint_period = 2",
    ", enzyme.binomial_checkpointing, enzyme.checkpoint_period = 2",
    ", enzyme.binomial_checkpointing, enzyme.checkpoint_period = 3",
)


@dataclass(frozen=True)
class Buffer:
    name: str
    roots: frozenset[str]
    type: str = BUFFER
    size: int = SIZE
    is_writable: bool = True


@dataclass
class Scope:
    """The values at hand. Every index lies in 0..SIZE - 1."""

    floats: list[str]
    buffers: list[Buffer]
    indices: list[str]
    affine_indices: list[str]
    in_parallel: bool = False
    to_free: list[str] = field(default_factory=list)

    def inner(self) -> Scope:
        lists = ("floats", "buffers", "indices", "affine_indices")
        return replace(self, to_free=[], **{name: list(getattr(self, name)) for name in lists})


class Writer:
    def __init__(self, rng: random.Random, budget: int) -> None:
        self.rng, self.budget = rng, budget
        self.functions: list[str] = []
        self.lines: list[str] = []
        self.scope = Scope([], [], [], [])
        self.count = self.depth = 0

    def name(self) -> str:
        self.count += 1
        return f"%v{self.count}"

    def emit(self, text: str) -> None:
        self.lines.append("  " * (self.depth + 1) + text)

    def define(self, text: str) -> str:
        self.emit(f"{(name := self.name())} = {text}")
        return name

    @contextmanager
    def nested(
        self, floats: Sequence[str] = (), counter: str = "", is_affine: bool = False
    ) -> Iterator[Scope]:
        outer, self.scope = self.scope, self.scope.inner()
        self.scope.floats += floats
        self.scope.indices += [counter] if counter else []
        self.scope.affine_indices += [counter] if is_affine else []
        self.depth += 1
        yield self.scope
        self.depth -= 1
        self.scope = outer

    def recent(self, choices):
        return choices[-1 - min(int(self.rng.expovariate(0.4)), len(choices) - 1)]

    def value(self) -> str:
        return self.recent(self.scope.floats)

    def buffer(self, writable: bool = False, whole: bool = False) -> Buffer | None:
        fitting = [
            b
            for b in self.scope.buffers
            if b.is_writable >= writable and (b.type == BUFFER or not whole)
        ]
        return self.rng.choice([*fitting, self.recent(fitting)]) if fitting else None

    def place(self, buffer: Buffer) -> tuple[str, str]:
        """A dialect, and the operands and type of an access."""
        if self.rng.random() < 0.7:
            index = self.recent(self.scope.affine_indices)
            forms = [f"({index} + {self.rng.randrange(3)}) mod {buffer.size}"]
            forms += [index, index, f"{SIZE - 1} - {index}"] if buffer.size == SIZE else []
            return "affine", f"{buffer.name}[{self.rng.choice(forms)}] : {buffer.type}"
        index = self.recent(self.scope.indices)
        if buffer.size < SIZE:
            index = self.define(f"arith.remui {index}, %c{buffer.size} : index")
        return "memref", f"{buffer.name}[{index}] : {buffer.type}"

    def load(self) -> str:
        if (buffer := self.buffer()) is None:
            return self.value()
        dialect, place = self.place(buffer)
        return self.define(f"{dialect}.load {place}")

    def mix(self, *values: str) -> str:
        """A bounded function of all its arguments."""
        total = values[0]
        for value in values[1:]:
            op = self.rng.choice(["addf", "subf", "mulf", "mulf"])
            total = self.define(f"arith.{op} {total}, {value} : f64")
        if self.rng.random() < 0.2 and len(values) < 3:
            return total
        return self.define(f"math.{self.rng.choice(['sin', 'cos', 'tanh', 'atan'])} {total} : f64")

    def outcome(self) -> str:
        return self.mix(
            self.scope.floats[-1], self.value() if self.rng.random() < 0.5 else self.load()
        )

    def body(self) -> None:
        for _ in range(self.rng.randint(1, 3)):
            self.statement()

    def end(self, terminator: str, values: Sequence[str] = (), types: Sequence[str] = ()) -> None:
        for name in self.scope.to_free:
            self.emit(f"memref.dealloc {name} : {BUFFER}")
        typed = f" {', '.join(values)} : {', '.join(types or ['f64'] * len(values))}"
        self.emit(terminator + (typed if values else ""))

    def statement(self) -> None:
        simple = [self.arithmetic, self.store, self.store, self.update, self.allocate, self.view]
        rare = [self.copy, self.vectors, self.tensors, self.structured, self.table, self.atomic]
        compound = [self.for_loop] * 5 + [self.branch, self.branch, self.parallel, self.parallel]
        compound += [self.while_loop, self.blocks, self.call, self.call, self.extremum]
        simple += self.further_statements()
        self.budget -= 1
        if self.budget > 0 and self.depth < 3 and self.rng.random() < 0.5:
            self.rng.choice(compound)()
        else:
            self.rng.choice(rare if self.rng.random() < 0.2 else simple)()

    def further_statements(self) -> list[Callable[[], None]]:
        return []

    def arithmetic(self) -> None:
        x, y = self.load(), self.value()
        if self.rng.random() < 0.3:
            op = self.rng.choice(["maximumf", "minimumf", "maxnumf", "minnumf"])
            x = self.define(f"arith.{op} {x}, {y} : f64")
        elif self.rng.random() < 0.3:
            divisor = self.define(f"math.cosh {self.define(f'math.sin {y} : f64')} : f64")
            x = self.define(f"arith.divf {x}, {divisor} : f64")
        self.scope.floats.append(self.mix(x, self.value()))

    def store(self) -> None:
        if buffer := self.buffer(writable=True):
            constant = self.rng.random() < 0.15
            value = self.define("arith.constant 0.5 : f64") if constant else self.outcome()
            dialect, place = self.place(buffer)
            self.emit(f"{dialect}.store {value}, {place}")

    def update(self) -> None:
        if buffer := self.buffer(writable=True):
            dialect, place = self.place(buffer)
            old = self.define(f"{dialect}.load {place}")
            new = self.define(
                f"arith.{self.rng.choice(['addf', 'subf'])} {old}, {self.outcome()} : f64"
            )
            self.emit(f"{dialect}.store {new}, {place}")

    def atomic(self) -> None:
        if buffer := self.buffer(writable=True, whole=True):
            kind, index = (
                self.rng.choice(["addf", "addf", "maximumf"]),
                self.recent(self.scope.indices),
            )
            operands = f"{self.outcome()}, {buffer.name}[{index}]"
            self.define(f"memref.atomic_rmw {kind} {operands} : (f64, {BUFFER}) -> f64")

    def allocate(self) -> None:
        kind = self.rng.choice(["alloc", "alloc", "alloca", "global"][: 4 - self.scope.in_parallel])
        made = "get_global @scratch" if kind == "global" else f"{kind}()"
        name, counter = self.define(f"memref.{made} : {BUFFER}"), self.name()
        self.scope.buffers = [
            b for b in self.scope.buffers if kind != "global" or "@" not in b.roots
        ]
        self.emit(f"affine.for {counter} = 0 to {SIZE} {{")
        with self.nested(counter=counter, is_affine=True):
            self.emit(
                f"affine.store {self.mix(self.load(), self.value())}, {name}[{counter}] : {BUFFER}"
            )
        self.emit("}")
        self.scope.to_free += [name] if kind == "alloc" else []
        self.scope.buffers.append(Buffer(name, frozenset(["@" if kind == "global" else name])))

    def view(self) -> None:
        if (source := self.buffer(whole=True)) is None:
            return
        if self.rng.random() < 0.3 and (other := self.buffer(whole=True)):
            name = self.define(
                f"arith.select {self.condition()}, {source.name}, {other.name} : {BUFFER}"
            )
            self.scope.buffers.append(self.either(name, source, other))
            return
        offset, stride = self.rng.choice([(0, 2), (1, 2), (2, 1), (3, 1)])
        type_ = f"memref<3xf64, strided<[{stride}], offset: {offset}>>"
        name = self.define(
            f"memref.subview {source.name}[{offset}] [3] [{stride}] : {BUFFER} to {type_}"
        )
        self.scope.buffers.append(replace(source, name=name, type=type_, size=3))

    def either(self, name: str, a: Buffer, b: Buffer) -> Buffer:
        return Buffer(name, a.roots | b.roots, is_writable=a.is_writable and b.is_writable)

    def table(self) -> None:
        if (a := self.buffer(whole=True)) and (b := self.buffer(whole=True)):
            table = self.define(f"memref.alloca() : memref<2x{BUFFER}>")
            for at, buffer in enumerate((a, b)):
                self.emit(f"affine.store {buffer.name}, {table}[{at}] : memref<2x{BUFFER}>")
            index = self.recent(self.scope.affine_indices)
            name = self.define(f"affine.load {table}[{index} mod 2] : memref<2x{BUFFER}>")
            self.scope.buffers.append(self.either(name, a, b))

    def distinct_pair(self) -> tuple[Buffer, Buffer] | None:
        source, target = self.buffer(whole=True), self.buffer(writable=True, whole=True)
        return (source, target) if source and target and not source.roots & target.roots else None

    def copy(self) -> None:
        if pair := self.distinct_pair():
            self.emit(f"memref.copy {pair[0].name}, {pair[1].name} : {BUFFER} to {BUFFER}")

    def generic(self, inputs: Sequence[str], output: str, type_: str, reduction: str = "") -> str:
        """The text of an elementwise op, or of a reduction of the outer product."""
        maps = (
            ["(i, j) -> (i)", "(i, j) -> (j)", "(i, j) -> (i)"] if reduction else ["(i) -> (i)"] * 3
        )
        iterators = '"parallel", "reduction"' if reduction else '"parallel"'
        outer, self.lines = self.lines, []
        x, y, old = self.name(), self.name(), self.name()
        term = self.mix(x, y, self.rng.choice([self.value(), x if reduction else old]))
        new = self.define(f"arith.{reduction} {old}, {term} : f64") if reduction else term
        body, self.lines = "\n".join(self.lines), outer
        return (
            f"linalg.generic {{indexing_maps = [{', '.join(f'affine_map<{m}>' for m in maps)}], "
            f"iterator_types = [{iterators}]}} ins({', '.join(inputs)} : {type_}, {type_}) "
            f"outs({output} : {type_}) {{\n^bb0({x}: f64, {y}: f64, {old}: f64):\n"
            f"{body}\nlinalg.yield {new} : f64\n}}"
        )

    def reduction(self) -> str:
        return self.rng.choice(["", "", "addf", "addf", "maximumf", "minimumf", "mulf"])

    def structured(self) -> None:
        if pair := self.distinct_pair():
            self.emit(self.generic([pair[0].name] * 2, pair[1].name, BUFFER, self.reduction()))

    def new_tensor(self) -> str:
        elements = ", ".join(self.rng.choice([self.value, self.load])() for _ in range(SIZE))
        return self.define(f"tensor.from_elements {elements} : {TENSOR}")

    def tensors(self) -> None:
        made = [self.new_tensor()]
        for _ in range(self.rng.randint(1, 2)):
            x, y, old = self.rng.choices(made, k=3)
            if self.rng.random() < 0.7:
                made.append(
                    self.define(
                        f"{self.generic([x, y], old, TENSOR, self.reduction())} -> {TENSOR}"
                    )
                )
                continue
            part = self.define(f"tensor.extract_slice {x}[1] [3] [2] : {TENSOR} to tensor<3xf64>")
            made.append(
                self.define(
                    f"tensor.insert_slice {part} into {y}[2] [3] [1] : tensor<3xf64> into {TENSOR}"
                )
            )
        index = self.recent(self.scope.indices)
        self.scope.floats.append(
            self.mix(self.define(f"tensor.extract {made[-1]}[{index}] : {TENSOR}"))
        )

    def vectors(self) -> None:
        if (source := self.buffer(whole=True)) is None:
            return
        row = self.define(
            f"vector.load {source.name}[%c{self.rng.randrange(SIZE - 1)}] : {BUFFER}, {VECTOR}"
        )
        splat = self.define(f"vector.broadcast {self.value()} : f64 to {VECTOR}")
        product = self.define(f"vector.fma {row}, {splat}, {row} : {VECTOR}")
        row = self.define(f"math.sin {product} : {VECTOR}")
        if target := self.buffer(writable=True, whole=True):
            place = f"{target.name}[%c{self.rng.randrange(SIZE - 1)}]"
            self.emit(f"vector.store {row}, {place} : {BUFFER}, {VECTOR}")
        kind = self.rng.choice(["add", "mul", "maximumf"])
        self.scope.floats.append(
            self.define(f"vector.reduction <{kind}>, {row} : {VECTOR} into f64")
        )

    def condition(self) -> str:
        if self.rng.random() < 0.5:
            return self.define(f"arith.cmpi ult, {self.recent(self.scope.indices)}, %c2 : index")
        threshold = self.define(f"arith.constant {self.rng.uniform(-0.5, 0.5):.3f} : f64")
        return self.define(f"arith.cmpf olt, {self.value()}, {threshold} : f64")

    def checkpoints(self) -> str:
        wanted = self.rng.random() < 0.2
        return (
            f"{{enzyme.enable_checkpointing = true{self.rng.choice(_CHECKPOINTS)}}}"
            if wanted
            else ""
        )

    def loop_header(self, counter: str) -> tuple[str, str]:
        step = self.rng.choice([1, 1, 1, 2, 3])
        if self.rng.random() < 0.3:
            upper = self.rng.choice([self.recent(self.scope.indices), f"%c{SIZE}"])
            return "scf", f"scf.for {counter} = %c{self.rng.randrange(2)} to {upper} step %c{step}"
        outer = self.recent(self.scope.affine_indices)
        lowers = [
            "0",
            "0",
            "1",
            f"affine_map<(d) -> (d)>({outer})",
            f"max affine_map<(d) -> (d - 2, 0)>({outer})",
        ]
        uppers = [
            "4",
            str(SIZE),
            f"affine_map<(d) -> (d + 1)>({outer})",
            f"min affine_map<(d) -> (d + 3, {SIZE})>({outer})",
        ]
        return (
            "affine",
            f"affine.for {counter} = {self.rng.choice(lowers)} "
            f"to {self.rng.choice(uppers)} step {step}",
        )

    def for_loop(self) -> None:
        counter, result = self.name(), self.name()
        inits = [self.value() for _ in range(self.rng.choice([0, 1, 1, 2]))]
        swapped = self.distinct_pair() if self.rng.random() < 0.15 else None
        types = ["f64"] * len(inits) + [BUFFER] * (2 if swapped else 0)
        arguments = [self.name() for _ in types]
        floats, buffers = arguments[: len(inits)], arguments[len(inits) :]
        dialect, header = self.loop_header(counter)
        if types:
            pairs = zip(
                arguments, [*inits, *(buffer.name for buffer in swapped or ())], strict=True
            )
            carried = ", ".join(f"{argument} = {init}" for argument, init in pairs)
            header = (
                f"{result}:{len(types)} = {header} iter_args({carried}) -> ({', '.join(types)})"
            )
        self.emit(header + " {")
        is_sum = self.rng.random() < 0.5
        with self.nested([] if is_sum else floats, counter, dialect == "affine") as scope:
            scope.buffers += [self.either(name, *swapped) for name in buffers if swapped]
            self.body()
            if is_sum:
                yielded = [
                    self.define(f"arith.addf {total}, {self.outcome()} : f64") for total in floats
                ]
            else:
                yielded = [
                    self.rng.choice([self.outcome, self.outcome, self.value])() for _ in floats
                ]
            self.end(f"{dialect}.yield", [*yielded, *buffers[::-1]], types)
        self.emit("} " + self.checkpoints())
        self.scope.floats += [self.mix(f"{result}#{at}") for at in range(len(inits))]

    def extremum(self) -> None:
        counter, best, result = self.name(), self.name(), self.name()
        dialect, header = self.loop_header(counter)
        self.emit(f"{result} = {header} iter_args({best} = {self.value()}) -> f64 {{")
        with self.nested([], counter, dialect == "affine"):
            if self.rng.random() < 0.5:
                self.statement()
            operands = self.rng.sample([best, self.rng.choice([self.load, self.outcome])()], 2)
            op = self.rng.choice(["maximumf", "minimumf", "maxnumf"])
            self.end(f"{dialect}.yield", [self.define(f"arith.{op} {', '.join(operands)} : f64")])
        self.emit("}")
        self.scope.floats.append(result)

    def while_loop(self) -> None:
        result, count, x, passed, y = (self.name() for _ in range(5))
        self.emit(
            f"{result}:2 = scf.while ({count} = %c0, {x} = {self.value()}) "
            f": (index, f64) -> (index, f64) {{"
        )
        limit = self.recent(self.scope.indices)
        with self.nested([x], count):
            self.statement()
            more = self.define(f"arith.cmpi slt, {count}, {limit} : index")
            self.end(f"scf.condition({more})", [count, self.outcome()], ["index", "f64"])
        self.emit(f"}} do {{\n^bb0({passed}: index, {y}: f64):")
        with self.nested([y], passed):
            self.statement()
            following = self.define(f"arith.addi {passed}, %c1 : index")
            self.end("scf.yield", [following, self.outcome()], ["index", "f64"])
        attributes = self.checkpoints()
        self.emit(f"}} attributes {attributes}" if attributes else "}")
        self.scope.floats.append(f"{result}#1")

    def branch(self) -> None:
        kind, result = self.rng.choice(["scf", "scf", "affine", "switch"]), self.name()
        if kind == "switch":
            head = f"scf.index_switch {self.recent(self.scope.indices)} -> f64"
            openings = [f"{result} = {head} case 0 {{", "} case 2 {", "} default {"]
        else:
            test = f"affine_set<(d) : (d - 2 >= 0)>({self.recent(self.scope.affine_indices)})"
            head = f"affine.if {test}" if kind == "affine" else f"scf.if {self.condition()}"
            openings = [f"{result} = {head} -> f64 {{", "} else {"]
        for opening in openings:
            self.emit(opening)
            with self.nested():
                self.statement()
                self.end("affine.yield" if kind == "affine" else "scf.yield", [self.outcome()])
        self.emit("}")
        self.scope.floats.append(result)

    def parallel(self) -> None:
        """Each iteration writes one element of its own, and otherwise only reads outside memory."""
        counter, result, target = self.name(), self.name(), self.buffer(writable=True, whole=True)
        kind = self.rng.choice(["affine", "affine", "scf", "forall"])
        combiner = self.rng.choice(["addf", "addf", "mulf", "maximumf", "minimumf"])
        self.emit(
            {
                "affine": f"{result} = affine.parallel ({counter}) = (1) to ({SIZE}) "
                f'reduce ("{combiner}") -> f64 {{',
                "scf": f"{result} = scf.parallel ({counter}) = (%c0) "
                f"to ({self.recent(self.scope.indices)}) "
                f"step (%c{self.rng.randint(1, 2)}) init ({self.value()}) -> f64 {{",
                "forall": f"scf.forall ({counter}) in (4) {{",
            }[kind]
        )
        with self.nested([], counter, kind == "affine") as scope:
            others = (b for b in scope.buffers if not (target and target.roots & b.roots))
            scope.buffers, scope.in_parallel = [replace(b, is_writable=False) for b in others], True
            self.body()
            if target:
                old = self.define(f"memref.load {target.name}[{counter}] : {BUFFER}")
                self.emit(
                    f"memref.store {self.mix(old, self.outcome())}, "
                    f"{target.name}[{counter}] : {BUFFER}"
                )
            term, a, b, c = self.outcome(), self.name(), self.name(), self.name()
            self.end(
                {
                    "affine": f"affine.yield {term} : f64",
                    "scf": f"scf.reduce({term} : f64) {{\n^bb0({a}: f64, {b}: f64):\n"
                    f"{c} = arith.{combiner} {a}, {b} : f64\nscf.reduce.return {c} : f64\n}}",
                    "forall": "",
                }[kind]
            )
        self.emit("}")
        self.scope.floats += [] if kind == "forall" else [self.mix(result)]

    def blocks(self) -> None:
        """A loop of cf branches, which may also be left early."""
        result, count, x = self.name(), self.name(), self.name()
        head, body, leave = (f"^{self.name()[1:]}" for _ in range(3))
        self.emit(f"{result} = scf.execute_region -> f64 {{")
        self.emit(
            f"cf.br {head}(%c0, {self.value()} : index, f64)\n{head}({count}: index, {x}: f64):"
        )
        limit, final = self.recent(self.scope.indices), self.name()
        with self.nested([x], count):
            self.arithmetic()
            more = self.define(f"arith.cmpi slt, {count}, {limit} : index")
            self.emit(f"cf.cond_br {more}, {body}, {leave}({self.value()} : f64)\n{body}:")
            self.statement()
            following, y = self.define(f"arith.addi {count}, %c1 : index"), self.outcome()
            self.end(
                f"cf.cond_br {self.condition()}, {head}({following}, {y} : index, f64), "
                f"{leave}({x} : f64)"
            )
        self.emit(f"{leave}({final}: f64):\nscf.yield {final} : f64\n}}")
        self.scope.floats.append(result)

    def call(self) -> None:
        buffer = self.buffer(whole=True)
        if buffer is None or "@" in buffer.roots:
            return
        name, signature = f"@callee{self.name()[2:]}", f"(f64, {BUFFER}, index) -> f64"
        outer = self.lines, self.scope
        parameter = replace(buffer, name="%m", roots=frozenset(["%m"]))
        self.lines, self.scope = (
            [],
            Scope(["%x"], [parameter], ["%n"], ["%n"], outer[1].in_parallel),
        )
        self.statement()
        if self.rng.random() < 0.5:
            deeper, result = self.define("arith.cmpi sgt, %n, %c3 : index"), self.name()
            self.emit(f"{result} = scf.if {deeper} -> f64 {{")
            less = self.define("arith.subi %n, %c1 : index")
            again = self.define(f"func.call {name}({self.value()}, %m, {less}) : {signature}")
            self.emit(f"scf.yield {again} : f64\n}} else {{\nscf.yield %x : f64\n}}")
            self.scope.floats.append(result)
            self.statement()
        self.end("return", [self.outcome()])
        attributes = " attributes {no_inline}" if self.rng.random() < 0.2 else ""
        self.function(f"private {name}(%x: f64, %m: {BUFFER}, %n: index) -> f64{attributes}")
        self.lines, self.scope = outer
        arguments = f"{self.value()}, {buffer.name}, {self.recent(self.scope.indices)}"
        self.scope.floats.append(self.define(f"func.call {name}({arguments}) : {signature}"))

    def function(self, head: str) -> None:
        self.functions.append("\n".join([f"func.func {head} {{", *_CONSTANTS, *self.lines, "}\n"]))


def generate(rng: random.Random, kind: type[Writer] = Writer, size: int = 6) -> str:
    """`size` is about the number of statements."""
    writer = kind(rng, size)
    noalias = " {llvm.noalias}" if rng.random() < 0.5 else ""
    buffers = [
        Buffer(name, frozenset([name]), is_writable=name != "%k") for name in ("%k", "%b", "%a")
    ]
    writer.scope = Scope(["%y", "%x"], buffers, ["%n"], ["%n"])
    while writer.budget > 0:
        writer.statement()
    writer.end("return", [writer.mix(writer.outcome(), writer.rng.choice(writer.scope.floats))])
    memrefs = ", ".join(f"{name}: {BUFFER}{noalias}" for name in ("%a", "%b", "%k"))
    writer.function(f"@f(%x: f64, %y: f64, {memrefs}, %n: index) -> f64")
    return _PRELUDE + "".join(writer.functions)


def printing_program(rng: random.Random, kind: type[Writer]) -> str:
    """Its `@main` prints what `@f` returns and leaves in its buffers."""
    lines, row = [*_CONSTANTS, "%x = arith.constant 0.3 : f64"], f"vector<{SIZE}xf64>"
    for name in "abk":
        numbers = [round(rng.uniform(-1, 1), 2) for _ in range(SIZE)]
        lines.append(f"%{name} = memref.alloca() : {BUFFER}")
        lines.append(f"%{name}0 = arith.constant dense<{numbers}> : {row}")
        lines.append(f"vector.store %{name}0, %{name}[%c0] : {BUFFER}, {row}")
    signature = f"(f64, f64, {BUFFER}, {BUFFER}, {BUFFER}, index) -> f64"
    lines.append(f"%y = call @f(%x, %x, %a, %b, %k, %c{rng.randrange(SIZE)}) : {signature}")
    lines.append("vector.print %y : f64")
    for name in "ab":
        lines.append(f"%{name}1 = vector.load %{name}[%c0] : {BUFFER}, {row}")
        lines.append(f"vector.print %{name}1 : {row}")
    main = "\n".join(["func.func @main() {", *lines, "return\n}\n"])
    return generate(rng, kind, size=4) + main
