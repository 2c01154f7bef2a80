"""Random chains of the tensor ops that change shapes, with any mix of static and dynamic sizes."""

import math
from typing import NamedTuple

import numpy as np
from generators.tensors import tensor_type

_LARGEST = 200


class Array(NamedTuple):
    """`shape` is the type's, with `?` for a dynamic size."""

    name: str
    shape: tuple
    data: np.ndarray

    @property
    def type(self):
        return tensor_type(self.shape)


class Program(NamedTuple):
    """`@{prefix}main` prints `numbers`."""

    mlir: str
    numbers: list
    prefix: str

    def expected(self):
        return self.numbers


def _listed(items):
    return ", ".join(map(str, items))


def _known(entries):
    return tuple(entry if isinstance(entry, int) else "?" for entry in entries)


def _static(operation, sizes):
    return "?" if "?" in sizes else operation(sizes)


class _Writer:
    def __init__(self, rng):
        self.rng, self.lines, self.arrays, self.printed = rng, [], [], []

    def value(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def define(self, text, shape, data):
        self.arrays.append(Array(self.value(text), tuple(shape), data))
        return self.arrays[-1]

    def index(self, number):
        """A constant, or a value that folding cannot see through."""
        constant = self.value(f"arith.constant {number} : index")
        is_hidden = self.rng.random() < 0.5
        return self.value(f"arith.addi {constant}, %zero : index") if is_hidden else constant

    def mixed(self, numbers):
        return [int(n) if self.rng.random() < 0.6 else self.index(n) for n in numbers]

    def pick(self):
        return self.arrays[-1] if self.rng.random() < 0.75 else self.rng.choice(self.arrays)

    def make(self, sizes=None):
        if sizes is None:
            sizes = [self.rng.choice([1, 2, 3, 4, 6]) for _ in range(self.rng.randint(1, 3))]
        seed, entries = self.rng.randrange(1, 9), self.mixed(sizes)
        type_, dynamic = tensor_type(_known(entries)), [e for e in entries if isinstance(e, str)]
        kind = self.rng.choice(["constant", "splat", "generate"])
        if kind == "constant":
            data = np.arange(seed, seed + math.prod(sizes)).reshape(sizes)
            literal = f"dense<{data.tolist()}> : {tensor_type(sizes)}"
            return self.define(f"arith.constant {literal}", sizes, data)
        if kind == "splat" or not sizes:
            scalar = self.value(f"arith.constant {seed} : i64")
            text = f"tensor.splat {scalar}{f'[{_listed(dynamic)}]' * bool(dynamic)} : {type_}"
            return self.define(text, _known(entries), np.full(sizes, seed))
        text = f"tensor.generate {_listed(dynamic)} {self.body(len(sizes))} : {type_}"
        return self.define(text, _known(entries), self.positions(sizes))

    @staticmethod
    def body(rank, value=None):
        head = f"{{ ^bb0({_listed(f'%i{dim}: index' for dim in range(rank))}):"
        if value is not None:
            return f"{head} tensor.yield {value} : i64 }}"
        return (
            f"{head} %sum = affine.apply affine_map<(a, b) -> (a * 7 + b)>(%i0, %i{rank - 1})\n"
            "%element = arith.index_cast %sum : index to i64\ntensor.yield %element : i64 }"
        )

    @staticmethod
    def positions(sizes):
        return 7 * np.indices(sizes)[0] + np.indices(sizes)[-1]

    def cast(self, a=None, shape=None):
        a = a or self.pick()
        shape = shape or tuple(self.rng.choice([size, "?"]) for size in a.data.shape)
        return self.define(
            f"tensor.cast {a.name} : {a.type} to {tensor_type(shape)}", shape, a.data
        )

    def window(self, a):
        """The text of a slice, its tile's static shape, and its NumPy index."""
        rows = []
        for extent in a.data.shape:
            offset, stride = (
                self.rng.choice([0, self.rng.randrange(extent)]),
                self.rng.choice([1, 1, 2]),
            )
            most = len(range(offset, extent, stride))
            rows.append((offset, self.rng.choice([most, self.rng.randint(1, most)]), stride))
        offsets, sizes, strides = (self.mixed(column) for column in zip(*rows, strict=True))
        kept = [dim for dim, size in enumerate(sizes) if size != 1 or self.rng.random() < 0.5] or [
            0
        ]
        index = tuple(
            slice(offset, offset + (size - 1) * stride + 1, stride) if dim in kept else offset
            for dim, (offset, size, stride) in enumerate(rows)
        )
        text = " ".join(f"[{_listed(entries)}]" for entries in (offsets, sizes, strides))
        return text, _known(sizes[dim] for dim in kept), index

    def extract_slice(self, a=None, window=None):
        a = a or self.pick()
        text, shape, index = window or self.window(a)
        text = f"tensor.extract_slice {a.name}{text} : {a.type} to {tensor_type(shape)}"
        return self.define(text, shape, a.data[index])

    def insert_slice(self):
        a = self.pick()
        text, shape, index = window = self.window(a)
        for _ in range(self.rng.randint(1, 2)):
            is_own = self.rng.random() < 0.3
            tile = self.extract_slice(a, window) if is_own else self.make(a.data[index].shape)
            tile = tile if tile.shape == shape else self.cast(tile, shape)
            data = a.data.copy()
            data[index] = tile.data
            line = (
                f"tensor.insert_slice {tile.name} into {a.name}{text} : {tile.type} into {a.type}"
            )
            a = self.define(line, a.shape, data)
        if self.rng.random() < 0.3:
            self.extract_slice(a, window)

    def pad(self):
        a = self.pick()
        amounts = [[self.rng.choice([0, 0, 1, 2]) for _ in a.shape] for _ in range(2)]
        low, high = map(self.mixed, amounts)
        shape = [_static(sum, row) for row in zip(_known(low), a.shape, _known(high), strict=True)]
        fill = self.rng.choice([0, 0, 5, None])
        data = np.pad(a.data, list(zip(*amounts, strict=True)), constant_values=fill or 0)
        if fill is None:
            is_inside = np.pad(np.ones(a.data.shape, bool), list(zip(*amounts, strict=True)))
            data = np.where(is_inside, data, self.positions(data.shape))
        value = None if fill is None else self.value(f"arith.constant {fill} : i64")
        text = f"tensor.pad {a.name} low[{_listed(low)}] high[{_listed(high)}]"
        text += f" {self.body(len(shape), value)} : {a.type} to {tensor_type(shape)}"
        self.define(text, shape, data)

    def concat(self):
        a = self.pick()
        dim = self.rng.randrange(len(a.shape))
        b = self.rng.choice([self.cast, lambda a: self.make(a.data.shape)])(a)
        shape = [*a.shape[:dim], _static(sum, (a.shape[dim], b.shape[dim])), *a.shape[dim + 1 :]]
        text = f"tensor.concat dim({dim}) {a.name}, {b.name} : ({a.type}, {b.type})"
        self.define(f"{text} -> {tensor_type(shape)}", shape, np.concatenate([a.data, b.data], dim))

    def collapse(self):
        a, groups = self.pick(), [[0]]
        for dim in range(1, len(a.shape)):
            groups += [[]] * (self.rng.random() < 0.4)
            groups[-1].append(dim)
        shape = [_static(math.prod, [a.shape[dim] for dim in group]) for group in groups]
        sizes = [math.prod(a.data.shape[dim] for dim in group) for group in groups]
        text = f"tensor.collapse_shape {a.name} {groups} : {a.type} into {tensor_type(shape)}"
        self.define(text, shape, a.data.reshape(sizes))

    def factors(self, size):
        first = self.rng.choice([n for n in range(1, size + 1) if size % n == 0])
        return self.rng.choice([[size], [first, size // first]])

    def expand(self):
        a, groups, sizes, entries = self.pick(), [], [], []
        for known, size in zip(a.shape, a.data.shape, strict=True):
            factors = self.factors(size) if len(a.shape) < 4 else [size]
            listed = self.mixed(factors) if known == "?" else list(factors)
            if known == "?":
                dynamic = self.rng.randrange(len(factors))
                listed[dynamic] = self.index(factors[dynamic])
            groups.append(list(range(len(sizes), len(sizes) + len(factors))))
            sizes, entries = sizes + factors, entries + listed
        text = f"tensor.expand_shape {a.name} {groups} output_shape [{_listed(entries)}]"
        text += f" : {a.type} into {tensor_type(_known(entries))}"
        self.define(text, _known(entries), a.data.reshape(sizes))

    def reshape(self):
        a = self.pick()
        sizes = self.factors(a.data.size)
        shape, listed = [self.rng.choice([n, "?"]) for n in sizes], f"tensor<{len(sizes)}xindex>"
        operand = self.value(f"tensor.from_elements {_listed(map(self.index, sizes))} : {listed}")
        text = f"tensor.reshape {a.name}({operand}) : ({a.type}, {listed}) -> {tensor_type(shape)}"
        self.define(text, shape, a.data.reshape(sizes))

    def element(self, a):
        at = tuple(self.rng.randrange(size) for size in a.data.shape)
        return at, f"{a.name}[{_listed(map(self.index, at))}] : {a.type}"

    def insert(self):
        a, scalar = self.pick(), self.value("arith.constant -3 : i64")
        (at, text), data = self.element(a), a.data.copy()
        data[at] = -3
        self.define(f"tensor.insert {scalar} into {text}", a.shape, data)

    def probe(self):
        a = self.pick()
        (at, text), dim = self.element(a), self.rng.randrange(len(a.shape))
        element = self.value(f"tensor.extract {text}")
        size = self.value(f"tensor.dim {a.name}, {self.index(dim)} : {a.type}")
        self.lines.append(f"vector.print {element} : i64\nvector.print {size} : index")
        self.printed += [int(a.data[at]), a.data.shape[dim]]

    def print_all(self, a):
        loops = ""
        for dim in range(len(a.shape)):
            size = self.value(f"tensor.dim {a.name}, {self.index(dim)} : {a.type}")
            loops += f"scf.for %i{dim} = %zero to {size} step %one {{ "
        at = _listed(f"%i{dim}" for dim in range(len(a.shape)))
        self.lines.append(
            f"{loops}%element = tensor.extract {a.name}[{at}] : {a.type}\n"
            f"vector.print %element : i64 {'}' * len(a.shape)}"
        )
        self.printed += a.data.ravel().tolist()


def program_and_twin(rng, prefix=""):
    w = _Writer(rng)
    w.make()
    for _ in range(rng.randint(4, 10)):
        steps = [w.cast, w.cast, w.extract_slice, w.insert_slice, w.insert, w.probe, w.reshape]
        steps += [w.collapse, w.expand] * 2
        steps += [w.pad, w.pad, w.concat] * (max(a.data.size for a in w.arrays) < _LARGEST)
        rng.choice(steps)()
    for array in (w.arrays[-1], rng.choice(w.arrays)):
        w.print_all(array)
    body = "\n".join(w.lines)
    text = (
        f"func.func @{prefix}chain(%zero: index) attributes {{no_inline}} {{\n"
        f"%one = arith.constant 1 : index\n{body}\nreturn\n}}\n"
        f"func.func @{prefix}main() {{\n%zero = arith.constant 0 : index\n"
        f"func.call @{prefix}chain(%zero) : (index) -> ()\nreturn\n}}\n"
    )
    return Program(text, w.printed, prefix)


def shape_program(rng):
    """A module whose `@main` prints integers."""
    return program_and_twin(rng).mlir
