"""Random tensor programs that are rich in aliasing, each with a twin in NumPy."""

import textwrap
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

SHAPES = [(4, 4), (4, 4), (2, 4), (2, 2), (4,)]
_CONSTANTS = "\n".join(f"  %c{n} = arith.constant {n} : index" for n in range(5))


class Tensor(NamedTuple):
    name: str
    shape: tuple

    @property
    def type(self):
        return tensor_type(self.shape)

    def __str__(self):
        return f"%{self.name}"


class Program(NamedTuple):
    """`@{prefix}main` prints the numbers that `expected` computes."""

    mlir: str
    python: str
    prefix: str

    def expected(self):
        printed = []
        scope = {"np": np, "printed": printed, **{f"c{n}": n for n in range(5)}}
        exec(self.python, scope)
        with np.errstate(over="ignore"):
            scope[f"{self.prefix}main"]()
        return printed


def tensor_type(shape):
    return f"tensor<{''.join(f'{size}x' for size in shape)}i64>"


def _listed(items):
    return ", ".join(map(str, items))


def _types(tensors):
    return _listed(tensor.type for tensor in tensors)


def _names(tensors):
    return "".join(f"{tensor.name}, " for tensor in tensors)


class _Writer:
    """Writes each statement in both languages. Every index is 0, 1 or 2."""

    def __init__(self, rng, prefix):
        self.rng, self.prefix = rng, prefix
        self.mlir, self.python, self.functions = [], [], []
        self.tensors, self.indices = [], []
        self.depth = self.count = self.nesting = 0

    def fresh(self):
        self.count += 1
        return f"v{self.count}"

    def emit(self, mlir="", python=""):
        self.mlir += ["  " * self.nesting + mlir] if mlir else []
        self.python += [textwrap.indent(python, "    " * self.depth)] if python else []

    def define(self, shape, mlir, python):
        result = Tensor(self.fresh(), shape)
        self.emit(f"{result} = {mlir}", f"{result.name} = {python}")
        self.tensors.append(result)
        return result

    @contextmanager
    def scope(self, tensors=(), indices=()):
        outer = self.tensors, self.indices
        self.tensors, self.indices = [*self.tensors, *tensors], [*self.indices, *indices]
        self.depth, self.nesting = self.depth + 1, self.nesting + 1
        self.emit(python="pass")
        yield
        self.depth, self.nesting = self.depth - 1, self.nesting - 1
        self.tensors, self.indices = outer

    def pick(self, shape=None):
        """Mostly a recent tensor, so that there are chains to do in place."""
        fitting = [tensor for tensor in self.tensors if shape in (None, tensor.shape)]
        if not fitting:
            return self.make(shape)
        return fitting[-1] if self.rng.random() < 0.55 else self.rng.choice(fitting[-6:])

    def index(self):
        return self.rng.choice([*self.indices[-3:], f"c{self.rng.randrange(3)}"])

    def condition(self):
        name, a, b = self.fresh(), self.index(), self.index()
        self.emit(f"%{name} = arith.cmpi ule, %{a}, %{b} : index", f"{name} = {a} <= {b}")
        return name

    def scalar(self):
        source, name = self.pick(), self.fresh()
        at = [self.index() if size > 2 else "c1" for size in source.shape]
        self.emit(
            f"%{name} = tensor.extract {source}[{_listed(f'%{i}' for i in at)}] : {source.type}",
            f"{name} = {source.name}[{_listed(at)}]",
        )
        return name

    def statements(self, most):
        for _ in range(self.rng.randint(1, most)):
            simple = [self.insert, self.combine, self.combine, self.transpose, self.matmul]
            simple += [self.extract_slice, self.insert_slice, self.update_slice, self.update_slice]
            simple += [self.make, self.fill, self.reshape, self.select, self.call, self.call]
            nested = [self.branch, self.for_loop, self.for_loop, self.while_loop, self.forall]
            nested += [self.cf_loop, self.cf_diamond]
            self.rng.choice(simple + nested * (self.depth < 3))()

    def make(self, shape=None):
        shape = shape or self.rng.choice(SHAPES)
        values = np.array([self.rng.randrange(-9, 9) for _ in range(np.prod(shape))])
        literal = values.reshape(shape).tolist()
        mlir = f"arith.constant dense<{literal}> : {tensor_type(shape)}"
        return self.define(shape, mlir, f"np.array({literal}, np.int64)")

    def destination(self, shape):
        """For an op that overwrites it."""
        if self.rng.random() < 0.5:
            return self.pick(shape)
        empty = Tensor(self.fresh(), shape)
        self.emit(f"{empty} = tensor.empty() : {empty.type}")
        return empty

    def fill(self, shape=None):
        value, out = self.scalar(), self.destination(shape or self.rng.choice(SHAPES))
        mlir = f"linalg.fill ins(%{value} : i64) outs({out} : {out.type}) -> {out.type}"
        return self.define(out.shape, mlir, f"np.full({out.shape}, {value})")

    def insert(self, dest=None):
        value, dest = self.scalar(), dest or self.pick()
        at = [self.index() if size > 2 else "c0" for size in dest.shape]
        mlir = f"tensor.insert %{value} into {dest}[{_listed(f'%{i}' for i in at)}] : {dest.type}"
        result = self.define(dest.shape, mlir, f"{dest.name}.copy()")
        self.emit(python=f"{result.name}[{_listed(at)}] = {value}")
        return result

    def combine(self, a=None):
        a = a or self.pick()
        b, (op, sign) = self.pick(a.shape), self.rng.choice([("add", "+"), ("sub", "-")])
        python = f"{a.name} {sign} {b.name}"
        if self.rng.random() < 0.3:
            return self.define(a.shape, f"arith.{op}i {a}, {b} : {a.type}", python)
        out = self.rng.choice([a, self.destination(a.shape)])
        mlir = f"linalg.{op} ins({a}, {b} : {a.type}, {a.type}) outs({out} : {a.type}) -> {a.type}"
        return self.define(a.shape, mlir, python)

    def transpose(self):
        a = self.pick(self.rng.choice([(4, 4), (2, 2)]))
        out = self.destination(a.shape)
        mlir = f"linalg.transpose ins({a} : {a.type}) outs({out} : {a.type}) permutation = [1, 0]"
        self.define(a.shape, mlir, f"{a.name}.T")

    def matmul(self):
        a, b, out = self.pick((2, 2)), self.pick((2, 4)), self.pick((2, 4))
        mlir = f"linalg.matmul ins({a}, {b} : {_types([a, b])}) outs({out} : {b.type}) -> {b.type}"
        self.define(b.shape, mlir, f"{out.name} + {a.name} @ {b.name}")

    def window(self):
        """A slice of a 4x4 tensor: its shape, and its spellings."""
        i, j, below = self.index(), self.index(), self.fresh()
        self.emit(f"%{below} = arith.addi %{i}, %c1 : index", f"{below} = {i} + 1")
        return self.rng.choice(
            [
                ((2, 4), f"[%{i}, 0] [2, 4] [1, 1]", f"[{i} : {i} + 2]"),
                ((2, 4), "[0, 0] [2, 4] [1, 1]", "[:2]"),
                ((2, 4), "[2, 0] [2, 4] [1, 1]", "[2:]"),
                ((2, 2), f"[%{i}, %{j}] [2, 2] [1, 1]", f"[{i} : {i} + 2, {j} : {j} + 2]"),
                ((2, 2), "[1, 0] [2, 2] [2, 2]", "[1::2, ::2]"),
                ((4,), f"[%{i}, 0] [1, 4] [1, 1]", f"[{i}]"),
                ((4,), f"[%{below}, 0] [1, 4] [1, 1]", f"[{below}]"),
                ((4,), f"[0, %{j}] [4, 1] [1, 1]", f"[:, {j}]"),
            ]
        )

    def extract_slice(self, whole=None, window=None):
        whole, (shape, mlir, python) = whole or self.pick((4, 4)), window or self.window()
        mlir = f"tensor.extract_slice {whole}{mlir} : {whole.type} to {tensor_type(shape)}"
        return self.define(shape, mlir, whole.name + python)

    def insert_slice(self, whole=None, window=None, tile=None):
        whole, (shape, mlir, python) = whole or self.pick((4, 4)), window or self.window()
        tile = tile or self.rng.choice([self.pick, self.fill])(shape)
        mlir = f"tensor.insert_slice {tile} into {whole}{mlir} : {tile.type} into {whole.type}"
        result = self.define(whole.shape, mlir, f"{whole.name}.copy()")
        self.emit(python=f"{result.name}{python} = {tile.name}")

    def update_slice(self):
        whole, window = self.pick((4, 4)), self.window()
        tile = self.rng.choice([self.insert, self.combine])(self.extract_slice(whole, window))
        if self.rng.random() < 0.5:
            self.statements(2)
            tile = self.pick(tile.shape)
        self.insert_slice(whole, window, tile)

    def reshape(self):
        if self.rng.random() < 0.5:
            a = self.pick((2, 2))
            mlir = f"tensor.collapse_shape {a} [[0, 1]] : {a.type} into tensor<4xi64>"
            self.define((4,), mlir, f"{a.name}.reshape(4)")
        else:
            a = self.pick((4,))
            mlir = f"tensor.expand_shape {a} [[0, 1]] output_shape [2, 2] : {a.type}"
            self.define((2, 2), f"{mlir} into tensor<2x2xi64>", f"{a.name}.reshape(2, 2)")

    def select(self):
        a, chosen = self.pick(), self.condition()
        b = self.pick(a.shape)
        mlir = f"arith.select %{chosen}, {a}, {b} : {a.type}"
        self.define(a.shape, mlir, f"{a.name} if {chosen} else {b.name}")

    def alike(self, tensors):
        return [Tensor(self.fresh(), tensor.shape) for tensor in tensors]

    def some(self):
        return [self.pick() for _ in range(self.rng.randint(1, 3))]

    def body(self, targets):
        """Some statements, and a value for each of `targets`."""
        self.statements(4)
        values = [self.pick(target.shape) for target in targets]
        self.emit(python=f"{_names(targets)} = {_names(values)}")
        return values

    def call(self, function=None):
        if not self.functions:
            return
        name, inputs, outputs = function or self.rng.choice(self.functions)
        arguments, results = [self.pick(t.shape) for t in inputs], self.alike(outputs)
        index = self.index()
        self.emit(
            f"{_listed(results)} = func.call @{name}({_listed(arguments)}, %{index})"
            f" : ({_types(arguments)}, index) -> ({_types(results)})",
            f"{_names(results)} = {name}({_names(arguments)}{index})",
        )
        self.tensors += results

    def branch(self):
        results, chosen = self.alike(self.some()), self.condition()
        head = f"{_listed(results)} = scf.if %{chosen} -> ({_types(results)}) {{"
        for mlir, python in ((head, f"if {chosen}:"), ("} else {", "else:")):
            self.emit(mlir, python)
            with self.scope():
                self.emit(f"scf.yield {_listed(self.body(results))} : {_types(results)}")
        self.emit("}")
        self.tensors += results

    def start_loop(self):
        """The initial values, the carried ones and the counter; the twin's loop is open."""
        inits, counter, trips = self.some(), self.fresh(), self.rng.choice(["c3", self.index()])
        carried = self.alike(inits)
        self.emit(python=f"{_names(carried)} = {_names(inits)}\nfor {counter} in range({trips}):")
        return inits, carried, counter, trips

    def finish_loop(self, results, carried):
        self.emit("}", f"{_names(results)} = {_names(carried)}")
        self.tensors += results

    def for_loop(self):
        inits, carried, counter, trips = self.start_loop()
        results, pairs = self.alike(inits), zip(carried, inits, strict=True)
        self.emit(
            f"{_listed(results)} = scf.for %{counter} = %c0 to %{trips} step %c1"
            f" iter_args({_listed(f'{a} = {init}' for a, init in pairs)}) -> ({_types(inits)}) {{"
        )
        with self.scope(carried, [counter]):
            self.emit(f"scf.yield {_listed(self.body(carried))} : {_types(carried)}")
        self.finish_loop(results, carried)

    def while_loop(self):
        inits, carried, counter, trips = self.start_loop()
        results, tested, n = self.alike(inits), self.alike(inits), self.fresh()
        pairs, types = zip(tested, inits, strict=True), f"index, {_types(inits)}"
        self.emit(
            f"%{n}_end, {_listed(results)} = scf.while (%{n} = %c0,"
            f" {_listed(f'{a} = {init}' for a, init in pairs)}) : ({types}) -> ({types}) {{\n"
            f"%{n}_more = arith.cmpi ult, %{n}, %{trips} : index\n"
            f"scf.condition(%{n}_more) %{n}, {_listed(tested)} : {types}\n"
            f"}} do {{\n^bb0(%{counter}: index, {_parameters(carried)}):"
        )
        with self.scope(carried, [counter]):
            self.emit(f"%{n}_next = arith.addi %{counter}, %c1 : index")
            self.emit(f"scf.yield %{n}_next, {_listed(self.body(carried))} : {types}")
        self.finish_loop(results, carried)

    def cf_loop(self):
        inits, carried, counter, trips = self.start_loop()
        results, n, types = self.alike(inits), self.fresh(), f"index, {_types(inits)}"
        self.emit(
            f"{_listed(results)} = scf.execute_region -> ({_types(inits)}) {{\n"
            f"cf.br ^head{n}(%c0, {_listed(inits)} : {types})\n"
            f"^head{n}(%{counter}: index, {_parameters(carried)}):\n"
            f"%{n}_more = arith.cmpi ult, %{counter}, %{trips} : index\n"
            f"cf.cond_br %{n}_more, ^body{n}, ^exit{n}\n"
            f"^exit{n}:\nscf.yield {_listed(carried)} : {_types(carried)}\n^body{n}:"
        )
        with self.scope(carried, [counter]):
            if self.rng.random() < 0.4:
                self.diamond()
            self.emit(f"%{n}_next = arith.addi %{counter}, %c1 : index")
            self.emit(f"cf.br ^head{n}(%{n}_next, {_listed(self.body(carried))} : {types})")
        self.finish_loop(results, carried)

    def diamond(self):
        """Only where the region may have several blocks."""
        skipped, chosen, n = self.some(), self.condition(), self.fresh()
        joined, types = self.alike(skipped), _types(skipped)
        self.emit(
            f"cf.cond_br %{chosen}, ^then{n}, ^join{n}({_listed(skipped)} : {types})\n^then{n}:",
            f"{_names(joined)} = {_names(skipped)}\nif {chosen}:",
        )
        with self.scope():
            self.emit(f"cf.br ^join{n}({_listed(self.body(joined))} : {types})")
        self.emit(f"^join{n}({_parameters(joined)}):")
        self.tensors += joined

    def cf_diamond(self):
        results = self.alike(self.some())
        self.emit(f"{_listed(results)} = scf.execute_region -> ({_types(results)}) {{", "if True:")
        with self.scope():
            self.diamond()
            self.emit(f"scf.yield {_listed(self.body(results))} : {_types(results)}")
        self.emit("}")
        self.tensors += results

    def forall(self):
        init, i = self.pick((4, 4)), self.fresh()
        shared, result = self.alike([init, init])
        self.emit(
            f"{result} = scf.forall (%{i}) = (0) to (4) step (2)"
            f" shared_outs({shared} = {init}) -> ({init.type}) {{",
            f"{shared.name} = {init.name}\n{result.name} = {init.name}.copy()\nfor {i} in (0, 2):",
        )
        window = (2, 4), f"[%{i}, 0] [2, 4] [1, 1]", f"[{i} : {i} + 2]"
        with self.scope([shared] * (self.rng.random() < 0.3), [i]):
            self.combine(self.extract_slice(shared, window))
            self.statements(3)
            tile = self.pick((2, 4))
            self.emit(
                f"scf.forall.in_parallel {{ tensor.parallel_insert_slice {tile} into"
                f" {shared}{window[1]} : {tile.type} into {shared.type} }}",
                f"{result.name}{window[2]} = {tile.name}",
            )
        self.emit("}")
        self.tensors.append(result)

    def function(self):
        name, index = self.prefix + self.fresh(), self.fresh()
        inputs = [Tensor(self.fresh(), shape) for shape in self.rng.sample(SHAPES, 2)]
        outputs = self.alike(self.rng.choices(inputs, k=self.rng.randint(1, 2)))
        visibility = self.rng.choice(["private ", "private ", ""])
        self.emit(
            f"func.func {visibility}@{name}({_parameters(inputs)}, %{index}: index)"
            f" -> ({_types(outputs)}) {{\n{_CONSTANTS}",
            f"def {name}({_names(inputs)}{index}):",
        )
        with self.scope(inputs, [index]):
            if self.rng.random() < 0.2:
                self.diamond()
            returned = _listed(self.body(outputs))
            self.emit(f"return {returned} : {_types(outputs)}", f"return {_names(outputs)}")
        self.emit("}")
        self.functions.append((name, inputs, outputs))

    def main(self):
        self.emit(f"func.func @{self.prefix}main() {{\n{_CONSTANTS}", f"def {self.prefix}main():")
        with self.scope():
            for shape in SHAPES[1:]:
                self.combine(self.make(shape))
            self.statements(5)
            self.call(self.functions[-1])
            for tensor in [self.tensors[-1], *self.rng.sample(self.tensors, 2)]:
                self.print(tensor)
            self.emit("return")
        self.emit("}")

    def print(self, tensor):
        n, counters = self.fresh(), [self.fresh() for _ in tensor.shape]
        loops = zip(counters, tensor.shape, strict=True)
        self.emit(
            " ".join(f"scf.for %{i} = %c0 to %c{size} step %c1 {{" for i, size in loops)
            + f" %{n} = tensor.extract {tensor}[{_listed(f'%{i}' for i in counters)}]"
            + f" : {tensor.type}\nvector.print %{n} : i64 {'}' * len(counters)}",
            f"printed.extend({tensor.name}.ravel().tolist())",
        )


def _parameters(tensors):
    return _listed(f"{tensor}: {tensor.type}" for tensor in tensors)


def program_and_twin(rng, prefix=""):
    writer = _Writer(rng, prefix)
    for _ in range(rng.randint(1, 3)):
        writer.function()
    writer.main()
    return Program("\n".join(writer.mlir) + "\n", "\n".join(writer.python), prefix)


def tensor_program(rng):
    """A module whose `@main` prints integers."""
    return program_and_twin(rng).mlir
