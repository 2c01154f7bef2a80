"""Random graphs of linalg ops on small integer tensors, each computed in NumPy as it is built."""

from typing import NamedTuple

import numpy as np

EXTENTS = (3, 4, 6, 7, 8, 12)
HASH_FACTOR = 1_000_003
# The op on scalars, the named op if there is one, and the twin. Integers wrap in both.
BINARY = [
    ("arith.addi", "add", np.add),
    ("arith.subi", "sub", np.subtract),
    ("arith.muli", "mul", np.multiply),
    ("arith.maxsi", "max", np.maximum),
    ("arith.xori", None, np.bitwise_xor),
]
# An index in terms of a counter `x` with `n` values, its twin, and the extent that it needs.
INDICES = [
    ("{x} + 1", lambda x, n: x + 1, lambda n: n + 1),
    ("{last} - {x}", lambda x, n: n - 1 - x, lambda n: n),
    ("{x} * 2", lambda x, n: x * 2, lambda n: 2 * n),
    ("{x} floordiv 3", lambda x, n: x // 3, lambda n: (n + 2) // 3),
    ("{x} mod 3", lambda x, n: x % 3, lambda n: 3),
]


class Tensor(NamedTuple):
    name: str
    type: str
    data: np.ndarray

    def __str__(self):
        return self.name


class Graph(NamedTuple):
    """`@{prefix}main` calls `@{prefix}graph`, and prints the numbers in `expected`."""

    mlir: str
    prefix: str
    expected: list


def checksum(array):
    total = 0
    for element in array.ravel().tolist():
        total = (total * HASH_FACTOR + element + 2**63) % 2**64 - 2**63
    return total


def typed(*tensors):
    return f"{', '.join(map(str, tensors))} : {', '.join(t.type for t in tensors)}"


class Builder:
    def __init__(self, rng):
        self.rng = rng
        self.dynamic = {n for n in range(1, 30) if rng.random() < 0.6} if rng.random() < 0.4 else ()
        self.lines, self.arguments, self.matrices = [], [], []
        self.ops = []  # the numbers of the lines that may be marked as a root

    def type_of(self, shape, static_dims=0):
        known = len(shape) - static_dims
        dims = ("?" if n in self.dynamic and i < known else n for i, n in enumerate(shape))
        return f"tensor<{''.join(f'{n}x' for n in dims)}i64>"

    def emit(self, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def define(self, text, data, type_):
        """`text` has MARK where its attribute dictionary may stand."""
        self.ops.append(len(self.lines))
        result = Tensor(self.emit(text), type_, data)
        if data.ndim == 2:
            self.matrices.append(result)
        return result

    def argument(self, *shape):
        values = [self.rng.randint(-9, 9) for _ in range(int(np.prod(shape)))]
        data = np.array(values, np.int64).reshape(shape)
        self.arguments.append(Tensor(f"%a{len(self.arguments)}", self.type_of(shape), data))
        return self.arguments[-1]

    def recent(self):
        return self.rng.choice(self.matrices[-3:] + self.matrices[-1:])

    def with_shape(self, *shape):
        known = [t for t in self.matrices if t.data.shape == shape]
        return (
            self.rng.choice(known) if known and self.rng.random() < 0.8 else self.argument(*shape)
        )

    def size(self, n, like):
        if n not in like.data.shape:
            return self.emit(f"arith.constant {n} : index")
        dim = self.emit(f"arith.constant {like.data.shape.index(n)} : index")
        return self.emit(f"tensor.dim {like}, {dim} : {like.type}")

    def empty(self, shape, like, static_dims=0):
        sizes = [self.size(n, like) for n in shape[: len(shape) - static_dims] if n in self.dynamic]
        type_ = self.type_of(shape, static_dims)
        name = self.emit(f"tensor.empty({', '.join(sizes)}) : {type_}")
        return Tensor(name, type_, np.zeros(shape, np.int64))

    def destination(self, shape, like):
        """Its contents are not used."""
        return self.empty(shape, like) if self.rng.random() < 0.8 else self.with_shape(*shape)

    def accumulator(self, shape, like):
        if self.rng.random() < 0.4:
            return self.with_shape(*shape)
        number, out = self.rng.randint(-3, 3), self.empty(shape, like)
        value = self.emit(f"arith.constant {number} : i64")
        name = self.emit(f"linalg.fill ins({value} : i64) outs({typed(out)}) -> {out.type}")
        return Tensor(name, out.type, out.data + number)

    def named(self, name, inputs, out, data):
        text = f"linalg.{name} MARK ins({typed(*inputs)}) outs({typed(out)}) -> {out.type}"
        return self.define(text, data, out.type)

    def generic(self, inputs, out, indices, iterators, body, data):
        """The body computes %r from %x0, %x1... and %old."""
        maps = ", ".join(f"affine_map<(i, j) -> ({row})>" for row in indices)
        kinds = ", ".join(f'"{kind}"' for kind in iterators)
        arguments = "".join(f"%x{n}: i64, " for n in range(len(inputs)))
        text = (
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
            f"ins({typed(*inputs)}) outs({typed(out)}) attrs = MARK {{\n"
            f"^bb0({arguments}%old: i64):\n{body}\nlinalg.yield %r : i64\n}} -> {out.type}"
        )
        return self.define(text, data, out.type)

    def pointwise(self, inputs, indices, out, body, data):
        return self.generic(inputs, out, [*indices, "i, j"], ["parallel"] * 2, body, data)

    def binary(self):
        x = self.recent()
        y = self.with_shape(*x.data.shape)
        scalar, name, twin = self.rng.choice(BINARY)
        if name is None:
            result = Tensor(
                self.emit(f"{scalar} {x}, {y} : {x.type}"), x.type, twin(x.data, y.data)
            )
            self.matrices.append(result)
        else:
            self.named(name, [x, y], self.destination(x.data.shape, x), twin(x.data, y.data))

    def transposed_use(self):
        x = self.recent()
        out = self.destination(x.data.T.shape, x)
        if self.rng.random() < 0.5:
            text = f"linalg.transpose ins({typed(x)}) outs({typed(out)}) permutation = [1, 0] MARK"
            self.define(text, x.data.T, out.type)
        else:
            y, body = self.with_shape(*out.data.shape), "%r = arith.subi %x0, %x1 : i64"
            self.pointwise([x, y], ["j, i", "i, j"], out, body, x.data.T - y.data)

    def update_with_index(self):
        x, dim = self.recent(), self.rng.randrange(2)
        bias = self.argument(x.data.shape[1])
        body = (
            f"%at = linalg.index {dim} : index\n%n = arith.index_cast %at : index to i64\n"
            "%p = arith.muli %n, %x0 : i64\n%r = arith.addi %old, %p : i64"
        )
        self.pointwise([bias], ["j"], x, body, x.data + np.indices(x.data.shape)[dim] * bias.data)

    def odd_read(self):
        x, dim = self.recent(), self.rng.randrange(2)
        text, twin, needs = self.rng.choice(INDICES)
        fitting = [n for n in range(1, 14) if needs(n) <= x.data.shape[dim]]
        if fitting:
            n, names = fitting[-1], ["i", "j"]
            names[dim] = text.format(x=names[dim], last=n - 1)
            data = np.take(x.data, twin(np.arange(n), n), axis=dim)
            y, body = self.with_shape(*data.shape), "%r = arith.addi %x0, %x1 : i64"
            out = self.destination(data.shape, y)
            self.pointwise([x, y], [", ".join(names), "i, j"], out, body, data + y.data)

    def reduce_and_broadcast(self):
        """The reduction is not commutative, so a change of its order shows."""
        x, dim = self.recent(), self.rng.randrange(2)
        start, kept = self.accumulator((x.data.shape[1 - dim],), x), "ji"[dim]
        total = start.data
        for piece in np.moveaxis(x.data, dim, 0):
            total = total * 3 + piece
        iterators = ["reduction" if d == dim else "parallel" for d in range(2)]
        body = "%c = arith.constant 3 : i64\n%p = arith.muli %old, %c : i64\n"
        body += "%r = arith.addi %p, %x0 : i64"
        line = self.generic([x], start, ["i, j", kept], iterators, body, total)
        spread, out = np.expand_dims(total, dim), self.destination(x.data.shape, x)
        if self.rng.random() < 0.7:
            body = "%r = arith.subi %x0, %x1 : i64"
            self.pointwise([x, line], ["i, j", kept], out, body, x.data - spread)
        else:
            text = (
                f"linalg.broadcast ins({typed(line)}) outs({typed(out)}) dimensions = [{dim}] MARK"
            )
            self.define(text, spread + 0 * x.data, out.type)

    def matmul(self):
        x, n = self.recent(), self.rng.choice(EXTENTS)
        if self.rng.random() < 0.5:
            x, y = x, self.with_shape(x.data.shape[1], n)
        else:
            x, y = self.with_shape(n, x.data.shape[0]), x
        start = self.accumulator((x.data.shape[0], y.data.shape[1]), x)
        self.named("matmul", [x, y], start, start.data + x.data @ y.data)

    def convolution(self):
        x = self.recent()
        window = self.argument(*(self.rng.randint(1, min(n, 3)) for n in x.data.shape))
        views = np.lib.stride_tricks.sliding_window_view(x.data, window.data.shape)
        start = self.accumulator(views.shape[:2], x)
        self.named("conv_2d", [x, window], start, start.data + (views * window.data).sum((2, 3)))

    def pad(self):
        x = self.recent()
        low, high = ([self.rng.choice([0, 0, 1, 5]) for _ in range(2)] for _ in range(2))
        widths = list(zip(low, high, strict=True))
        data = np.pad(x.data, widths)
        data += np.indices(data.shape)[0] * np.pad(0 * x.data, widths, constant_values=1)
        dims = zip(x.data.shape, data.shape, strict=True)
        exact = f"tensor<{''.join('?x' if n in self.dynamic else f'{m}x' for n, m in dims)}i64>"
        padded = self.define(
            f"tensor.pad {x} low{low} high{high} {{\n^bb0(%i: index, %j: index):\n"
            "%r = arith.index_cast %i : index to i64\ntensor.yield %r : i64\n"
            f"}} MARK : {x.type} to {exact}",
            data,
            exact,
        )
        if exact != (type_ := self.type_of(data.shape)):
            cast = self.emit(f"tensor.cast {padded} : {exact} to {type_}")
            self.matrices[-1] = Tensor(cast, type_, data)

    def pack_and_unpack(self):
        """The packed tensor is unpacked with its tiles transposed, so the two do not cancel."""
        x, side, order = self.recent(), self.rng.choice([2, 3, 4]), self.rng.sample([0, 1], 2)
        (m, n), (rows, columns) = x.data.shape, (-(-n // side) for n in x.data.shape)
        full = np.pad(x.data, [(0, rows * side - m), (0, columns * side - n)], constant_values=5)
        blocks = full.reshape(rows, side, columns, side)
        data = blocks.transpose(2 * order[0], 2 * order[1], 1, 3)
        five, out = self.emit("arith.constant 5 : i64"), self.empty(data.shape, x, static_dims=2)
        padding = f"padding_value({five} : i64)" if m % side or n % side else ""
        layout = f"outer_dims_perm = {order} inner_dims_pos = {{}} inner_tiles = [{side}, {side}]"
        text = f"linalg.pack {x} {padding} {layout.format([0, 1])} into {out} MARK"
        packed = self.define(f"{text} : {x.type} -> {out.type}", data, out.type)
        out, data = self.empty((m, n), x), blocks.transpose(0, 3, 2, 1).reshape(full.shape)[:m, :n]
        text = f"linalg.unpack {packed} {layout.format([1, 0])} into {out} MARK"
        self.define(f"{text} : {packed.type} -> {out.type}", data, out.type)


STEPS = [
    *[Builder.binary] * 3,
    *[Builder.reduce_and_broadcast, Builder.matmul, Builder.odd_read] * 2,
    Builder.transposed_use,
    Builder.update_with_index,
    Builder.convolution,
    Builder.pad,
    Builder.pack_and_unpack,
]


def _main(prefix, arguments, results):
    lines = []
    for a in arguments:
        static = f"tensor<{''.join(f'{n}x' for n in a.data.shape)}i64>"
        lines.append(f"{a}c = arith.constant dense<{a.data.tolist()}> : {static}")
        lines.append(f"{a} = tensor.cast {a}c : {static} to {a.type}")
    names, types = typed(*arguments).split(" : ")
    returned = ", ".join(r.type for r in results)
    lines.append(
        f"%r:{len(results)} = func.call @{prefix}graph({names}) : ({types}) -> ({returned})"
    )
    for n, result in enumerate(results):
        lines.append(f"%d{n} = tensor.cast %r#{n} : {result.type} to tensor<?x?xi64>")
        lines.append(f"func.call @print_checksum(%d{n}) : (tensor<?x?xi64>) -> ()")
    return f"func.func @{prefix}main() {{\n" + "\n".join(lines) + "\nreturn\n}\n"


# A module of graphs needs this once.
PRINT_CHECKSUM = f"""
func.func @print_checksum(%m: tensor<?x?xi64>) attributes {{no_inline}} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %factor = arith.constant {HASH_FACTOR} : i64
  %rows = tensor.dim %m, %c0 : tensor<?x?xi64>
  %columns = tensor.dim %m, %c1 : tensor<?x?xi64>
  %all = scf.for %i = %c0 to %rows step %c1 iter_args(%a = %zero) -> i64 {{
    %row = scf.for %j = %c0 to %columns step %c1 iter_args(%b = %a) -> i64 {{
      %x = tensor.extract %m[%i, %j] : tensor<?x?xi64>
      %scaled = arith.muli %b, %factor : i64
      %next = arith.addi %scaled, %x : i64
      scf.yield %next : i64
    }}
    scf.yield %row : i64
  }}
  vector.print %all : i64
  return
}}
"""


def graph_and_twin(rng, prefix=""):
    """One op of the graph is marked `tile_root`."""
    b = Builder(rng)
    b.matrices.append(b.argument(rng.choice(EXTENTS), rng.choice(EXTENTS)))
    wanted = rng.randint(2, 7)
    while len(b.ops) < wanted:
        rng.choice(STEPS)(b)
    results = [t for t in b.matrices[1:-1] if rng.random() < 0.15] + b.matrices[-1:]
    root = rng.choice(b.ops)
    b.lines[root] = b.lines[root].replace("MARK", "{tile_root}")
    body = "\n".join(b.lines).replace("attrs = MARK", "").replace("MARK", "")
    parameters = ", ".join(f"{a}: {a.type}" for a in b.arguments)
    text = (
        f"func.func @{prefix}graph({parameters}) -> ({', '.join(r.type for r in results)}) "
        f"attributes {{no_inline}} {{\n{body}\nreturn {typed(*results)}\n}}\n"
    )
    expected = [checksum(result.data) for result in results]
    return Graph(text + _main(prefix, b.arguments, results), prefix, expected)


def program(rng):
    return graph_and_twin(rng).mlir + PRINT_CHECKSUM
