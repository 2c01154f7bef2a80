"""Random vector programs, which NumPy evaluates as they are written.

Each `vector.print` carries the line that it must print, after `// prints: `.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

ELEMENTS = ("f16", "bf16", "f32", "f64", "i7", "i32", "index")
_GREATEST = 63  # every element type holds the whole numbers up to this
_MOST_ELEMENTS = 64


class _Known(NamedTuple):
    """An SSA value and what it holds. An empty shape stands for a scalar."""

    name: str
    data: np.ndarray
    element: str

    @property
    def type(self) -> str:
        return _shaped("vector", self.data.shape, self.element) if self.data.ndim else self.element


def _shaped(kind: str, shape: Sequence[object], element: str, extra: str = "") -> str:
    return f"{kind}<{''.join(f'{size}x' for size in shape)}{element}{extra}>"


def _printed(data: np.ndarray) -> str:
    return f"( {', '.join(map(_printed, data))} )" if data.ndim else str(data)


def _affine_map(rank: int, dims: Sequence[int | None]) -> str:
    results = ", ".join("0" if dim is None else f"d{dim}" for dim in dims)
    return f"affine_map<({', '.join(f'd{dim}' for dim in range(rank))}) -> ({results})>"


class _Writer:
    """Writes one function, in which all data have one element type."""

    def __init__(self, rng: random.Random, opaque_types: list[str]) -> None:
        self.rng, self.element = rng, rng.choice(ELEMENTS)
        self.lines: list[str] = []
        self.opaque_types = opaque_types

    def emit(self, text: str) -> str:
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def result(self, text: str, data: object, element: str | None = None) -> _Known:
        """`{}` in `text` stands for the result's type."""
        known = _Known("", np.array(data, int), element or self.element)
        return known._replace(name=self.emit(text.replace("{}", known.type)))

    def show(self, value: _Known) -> None:
        self.lines.append(
            f"  vector.print {value.name} : {value.type}  // prints: {_printed(value.data)}"
        )

    def shape(self, least_rank: int = 1) -> tuple[int, ...]:
        return tuple(
            self.rng.choice([1, 2, 2, 3, 4]) for _ in range(self.rng.randint(least_rank, 3))
        )

    def given(self, data: object, element: str | None = None) -> _Known:
        """A constant, which half of the time a call hides from the folds."""
        data, element = np.array(data, int), element or self.element
        literal = str(data.astype(float if "f" in element else int).tolist())
        value = self.result(
            f"arith.constant {f'dense<{literal}>' if data.ndim else literal} : {{}}", data, element
        )
        if self.rng.random() < 0.5:
            return value
        if value.type not in self.opaque_types:
            self.opaque_types.append(value.type)
        callee = f"@hide{self.opaque_types.index(value.type)}"
        return self.result(f"func.call {callee}({value.name}) : ({{}}) -> {{}}", data, element)

    def numbers(self, shape: Sequence[int], greatest: int = _GREATEST) -> np.ndarray:
        return np.reshape([self.rng.randint(0, greatest) for _ in np.ndindex(*shape)], shape)

    def indices(self, numbers: Sequence[int]) -> str:
        return ", ".join(self.given(number, "index").name for number in numbers)

    def fresh(self, shape: Sequence[int], element: str | None = None) -> _Known:
        element, roll = element or self.element, self.rng.random()
        greatest = 1 if element == "i1" else _GREATEST
        if shape and element == "i1" and roll < 0.5:
            bounds = [self.rng.choice([-1, 1, size - 1, size, size, size + 1]) for size in shape]
            data = np.zeros(shape, int)
            data[tuple(slice(max(bound, 0)) for bound in bounds)] = 1
            return self.result(f"vector.create_mask {self.indices(bounds)} : {{}}", data, element)
        if shape and roll > 0.8:
            kept = [self.rng.choice([1, size]) for size in shape[self.rng.randint(0, len(shape)) :]]
            return self.broadcast_to(self.fresh(kept, element), shape)
        data = self.numbers(shape, greatest)
        if shape and roll > 0.6 and data.size <= 6:
            names = ", ".join(self.given(number, element).name for number in data.flat)
            return self.result(f"vector.from_elements {names} : {{}}", data, element)
        return self.given(data, element)

    def broadcast_to(self, x: _Known, shape: Sequence[int]) -> _Known:
        text = f"vector.broadcast {x.name} : {x.type} to {{}}"
        return self.result(text, np.broadcast_to(x.data, shape), x.element)


class _Rearranger(_Writer):
    def position(self, x: _Known) -> tuple[tuple[int, ...], str]:
        at = tuple(map(self.rng.randrange, x.data.shape[: self.rng.randint(1, x.data.ndim)]))
        return at, ", ".join(self.indices([i]) if self.rng.random() < 0.2 else str(i) for i in at)

    def window(self, x: _Known) -> tuple[list[int], list[int]]:
        sizes = [self.rng.choice([1, size, self.rng.randint(1, size)]) for size in x.data.shape]
        return [
            self.rng.randint(0, n - size) for n, size in zip(x.data.shape, sizes, strict=True)
        ], sizes

    def broadcast(self, x: _Known) -> _Known:
        stretched = [self.rng.randint(1, 3) if size == 1 else size for size in x.data.shape]
        leading = [self.rng.randint(1, 3)] * (not stretched or self.rng.random() < 0.5)
        return self.broadcast_to(x, leading + stretched)

    def extract(self, x: _Known) -> _Known:
        at, spelled = self.position(x)
        return self.result(
            f"vector.extract {x.name}[{spelled}] : {{}} from {x.type}", x.data[at], x.element
        )

    def insert(self, x: _Known) -> _Known:
        (at, spelled), data = self.position(x), x.data.copy()
        part = self.fresh(data[at].shape, x.element)
        data[at] = part.data
        return self.result(
            f"vector.insert {part.name}, {x.name}[{spelled}] : {part.type} into {{}}",
            data,
            x.element,
        )

    def extract_slice(self, x: _Known) -> _Known:
        count = self.rng.randint(1, x.data.ndim)
        offsets, sizes = (numbers[:count] for numbers in self.window(x))
        attrs = f"offsets = {offsets}, sizes = {sizes}, strides = {[1] * count}"
        data = x.data[tuple(slice(at, at + n) for at, n in zip(offsets, sizes, strict=True))]
        return self.result(
            f"vector.extract_strided_slice {x.name} {{{attrs}}} : {x.type} to {{}}", data, x.element
        )

    def insert_slice(self, x: _Known) -> _Known:
        (offsets, sizes), data = self.window(x), x.data.copy()
        part = self.fresh(sizes[1:] if sizes[0] == 1 and sizes[1:] else sizes, x.element)
        data[tuple(slice(at, at + n) for at, n in zip(offsets, sizes, strict=True))] = part.data
        attrs = f"offsets = {offsets}, strides = {[1] * part.data.ndim}"
        text = (
            f"vector.insert_strided_slice {part.name}, {x.name} {{{attrs}}} : {part.type} into {{}}"
        )
        return self.result(text, data, x.element)

    def transpose(self, x: _Known) -> _Known:
        order = self.rng.sample(range(x.data.ndim), x.data.ndim)
        return self.result(
            f"vector.transpose {x.name}, {order} : {x.type} to {{}}",
            x.data.transpose(order),
            x.element,
        )

    def shape_cast(self, x: _Known) -> _Known:
        shape = [x.data.size]
        for _ in range(self.rng.randrange(3)):
            factor = self.rng.choice([n for n in range(1, shape[0] + 1) if shape[0] % n == 0])
            shape[:1] = shape[0] // factor, factor
        return self.result(
            f"vector.shape_cast {x.name} : {x.type} to {{}}", x.data.reshape(shape), x.element
        )

    def shuffle(self, x: _Known) -> _Known:
        y = self.fresh((self.rng.randint(1, 3), *x.data.shape[1:]), x.element)
        both = np.concatenate([x.data, y.data])
        mask = self.rng.choices(range(len(both)), k=self.rng.randint(1, 4))
        return self.result(
            f"vector.shuffle {x.name}, {y.name} {mask} : {x.type}, {y.type}", both[mask], x.element
        )

    def reassemble(self, x: _Known) -> _Known:
        name, order = f"%v{len(self.lines)}", range(x.data.size)[:: self.rng.choice([1, -1])]
        self.lines.append(f"  {name}:{x.data.size} = vector.to_elements {x.name} : {x.type}")
        text = f"vector.from_elements {', '.join(f'{name}#{at}' for at in order)} : {{}}"
        return self.result(text, x.data.ravel()[order].reshape(x.data.shape), x.element)

    def write(self) -> None:
        steps = (
            *(self.broadcast, self.extract, self.extract, self.insert, self.extract_slice),
            *(self.insert_slice, self.transpose, self.shape_cast, self.shuffle, self.reassemble),
        )
        x = self.fresh(self.shape(), self.rng.choice([self.element] * 3 + ["i1"]))
        for _ in range(self.rng.randint(2, 6)):
            if x.data.size <= _MOST_ELEMENTS:
                x = (self.rng.choice(steps) if x.data.ndim else self.broadcast)(x)
        self.show(x)


class _Reducer(_Writer):
    def kind(self) -> tuple[str, np.ufunc]:
        if "f" in self.element:
            named = {"minimumf": np.minimum, "maxnumf": np.maximum, "maximumf": np.maximum}
        else:
            named = {"minsi": np.minimum, "maxui": np.maximum, "xor": np.bitwise_xor}
        return self.rng.choice([("add", np.add)] * 3 + list(named.items()))

    def contract(self) -> _Known:
        sizes = {it: self.rng.randint(1, 3) for it in range(self.rng.randint(1, 4))}
        roles = [
            "reduction",
            *self.rng.choices(["lhs", "rhs", "batch", "reduction"], k=len(sizes) - 1),
        ]
        self.rng.shuffle(roles)
        lhs, rhs, out = maps = [
            [it for it in self.rng.sample(list(sizes), len(sizes)) if roles[it] != absent]
            for absent in ("rhs", "lhs", "reduction")
        ]
        a, b, acc = (self.given(self.numbers([sizes[it] for it in its], 2)) for its in maps)
        (kind, combine), reduced = self.kind(), [it for it in sizes if it not in out]
        terms = np.einsum(a.data, lhs, b.data, rhs, [*reduced, *out]).reshape(-1, *acc.data.shape)
        kinds = ", ".join('"parallel"' if it in out else '"reduction"' for it in sizes)
        traits = f"indexing_maps = [{', '.join(_affine_map(len(sizes), its) for its in maps)}], "
        traits += f"iterator_types = [{kinds}], kind = #vector.kind<{kind}>"
        text = f"vector.contract {{{traits}}} {a.name}, {b.name}, {acc.name}"
        text += f" : {a.type}, {b.type} into {{}}"
        return self.result(text, combine(acc.data, combine.reduce(terms)))

    def multi_reduction(self) -> _Known:
        x, (kind, combine) = self.given(self.numbers(self.shape(), 3)), self.kind()
        dims = self.rng.sample(range(x.data.ndim), self.rng.randint(1, x.data.ndim))
        total = combine.reduce(x.data, tuple(dims))
        acc = self.given(self.numbers(total.shape, 3))
        text = f"vector.multi_reduction <{kind}>, {x.name}, {acc.name} {dims} : {x.type} to {{}}"
        return self.result(text, combine(acc.data, total))

    def reduction(self) -> _Known:
        x, acc = self.given(self.numbers([self.rng.randint(1, 9)], 6)), self.given(3)
        kind, combine = self.kind()
        text = f"vector.reduction <{kind}>, {x.name}, {acc.name} : {x.type} into {{}}"
        return self.result(text, combine(acc.data, combine.reduce(x.data)))

    def outer_product(self) -> _Known:
        a, b = (self.given(self.numbers(self.shape(rank)[:1], 7)) for rank in (1, 0))
        data, operands = np.multiply.outer(a.data, b.data), f"{a.name}, {b.name}"
        if self.rng.random() < 0.7:
            acc, (kind, combine) = self.given(self.numbers(data.shape, 9)), self.kind()
            data = combine(acc.data, data)
            operands += f", {acc.name} {{kind = #vector.kind<{kind}>}}"
        return self.result(f"vector.outerproduct {operands} : {a.type}, {b.type}", data)

    def write(self) -> None:
        steps = (
            self.contract,
            self.contract,
            self.multi_reduction,
            self.reduction,
            self.outer_product,
        )
        while (value := self.rng.choice(steps)()).data.max() > _GREATEST:
            pass
        self.show(value)


class _Accessor(_Writer):
    """Reads and writes one array, which is a memref or else a tensor."""

    def __init__(
        self, rng: random.Random, opaque_types: list[str], on_tensors: bool = False
    ) -> None:
        super().__init__(rng, opaque_types)
        self.on_tensors = on_tensors
        self.data = self.numbers(self.shape())
        self.type = _shaped("tensor" if on_tensors else "memref", self.data.shape, self.element)
        self.base = self.emit(
            f"{'tensor.empty' if on_tensors else 'memref.alloca'}() : {self.type}"
        )
        whole, origin = self.given(self.data), self.at([0] * self.data.ndim)
        self.store(f"vector.transfer_write {whole.name}, {origin} : {whole.type}, {self.type}")
        if rng.random() < 0.3 and not on_tensors:
            dynamic = _shaped(
                "memref",
                "?" * self.data.ndim,
                self.element,
                f", strided<[{', '.join('?' * self.data.ndim)}]>",
            )
            self.base = self.emit(f"memref.cast {self.base} : {self.type} to {dynamic}")
            self.type = dynamic
        self.earlier: tuple[list[int], list[int | None], list[int]] | None = None

    def at(self, start: Sequence[int]) -> str:
        return f"{self.base}[{self.indices(start)}]"

    def store(self, text: str) -> None:
        if self.on_tensors:
            self.base = self.emit(text)
        else:
            self.lines.append(f"  {text}")

    def transfer(self) -> None:
        rng, bounds, is_read = self.rng, self.data.shape, self.rng.random() < 0.5
        if self.earlier is None or rng.random() < 0.5:
            moving = rng.sample(range(len(bounds)), rng.randint(1, len(bounds)))
            self.earlier = (
                list(map(rng.randrange, bounds)),
                [*moving],
                rng.choices([1, 1, 2, 3], k=len(moving)),
            )
        start, dims, shape = map(list, self.earlier)
        if is_read and rng.random() < 0.3:
            added = rng.choice([None, *(dim for dim in range(len(bounds)) if dim not in dims)])
            dims.insert(place := rng.randint(0, len(dims)), added)
            shape.insert(place, 2 if added is None else 1)
        along = sorted((dim, place) for place, dim in enumerate(dims) if dim is not None)
        mask = (
            self.fresh([shape[place] for _, place in along], "i1") if rng.random() < 0.4 else None
        )
        fits = (
            dim is None or (start[dim] + n <= bounds[dim] and rng.random() < 0.7)
            for dim, n in zip(dims, shape, strict=True)
        )
        tail = f"{f', {mask.name}' if mask else ''} {{in_bounds = {str(list(fits)).lower()}, "
        tail += f"permutation_map = {_affine_map(len(bounds), dims)}}}"
        touched = {}
        for position in np.ndindex(*shape):
            index = list(start)
            for dim, place in along:
                index[dim] += position[place]
            is_selected = mask is None or mask.data[tuple(position[place] for _, place in along)]
            if is_selected and np.less(index, bounds).all():
                touched[position] = tuple(index)
        if is_read:
            padding = self.fresh(())
            data = [
                self.data[touched[at]] if at in touched else padding.data
                for at in np.ndindex(*shape)
            ]
            text = (
                f"vector.transfer_read {self.at(start)}, {padding.name}{tail} : {self.type}, {{}}"
            )
            self.show(self.result(text, np.reshape(data, shape)))
            return
        value = self.fresh(shape)
        for position, target in touched.items():
            self.data[target] = value.data[position]
        text = f"vector.transfer_write {value.name}, {self.at(start)}{tail}"
        self.store(f"{text} : {value.type}, {self.type}")

    def contiguous(self) -> None:
        start = list(map(self.rng.randrange, self.data.shape))
        outer = self.rng.randrange(len(start))
        window = self.data[(*start[:outer], *(slice(index, None) for index in start[outer:]))]
        mask, value, at = self.fresh(window.shape, "i1"), self.fresh(window.shape), self.at(start)
        masked = f"{at}, {mask.name}, {value.name} : {self.type}, {mask.type}, {value.type}"
        match self.rng.randrange(4):
            case 0:
                self.show(self.result(f"vector.load {at} : {self.type}, {{}}", window))
            case 1:
                self.show(
                    self.result(
                        f"vector.maskedload {masked} into {{}}",
                        np.where(mask.data, window, value.data),
                    )
                )
            case 2:
                self.store(f"vector.store {value.name}, {at} : {self.type}, {value.type}")
                window[...] = value.data
            case 3:
                self.store(f"vector.maskedstore {masked}")
                window[...] = np.where(mask.data, value.data, window)

    def scattered(self) -> None:
        *outer, first = start = list(map(self.rng.randrange, self.data.shape))
        row, shape = self.data[tuple(outer)], self.shape()[:2]
        steps = self.given(
            self.numbers(shape, len(row) - 1) - first, self.rng.choice(["i7", "i32"])
        )
        mask, value = self.fresh(shape, "i1"), self.fresh(shape)
        text = f"{self.at(start)}[{steps.name}], {mask.name}, {value.name} : "
        text += f"{self.type}, {steps.type}, {mask.type}, {value.type}"
        if self.rng.random() < 0.5:
            data = np.where(mask.data, row[first + steps.data], value.data)
            self.show(self.result(f"vector.gather {text} into {{}}", data))
            return
        self.store(f"vector.scatter {text}{f' -> {self.type}' * self.on_tensors}")
        for at in zip(*np.nonzero(mask.data), strict=True):
            row[first + steps.data[at]] = value.data[at]

    def write(self) -> None:
        steps = [self.transfer] * 3
        if "strided" not in self.type:
            steps += [self.scattered] + [self.contiguous] * (2 - 2 * self.on_tensors)
        for _ in range(self.rng.randint(2, 4)):
            self.rng.choice(steps)()
        text = f"vector.transfer_read {self.at([0] * self.data.ndim)}, {self.given(0).name}"
        self.show(self.result(f"{text} : {self.type}, {{}}", self.data))


def vector_program(rng: random.Random, count: int = 12, tensors: bool = False) -> str:
    """A module whose @main runs `count` independent computations."""
    opaque_types: list[str] = []
    lines = []
    for number in range(count):
        kind = rng.choice([_Rearranger, _Rearranger, _Reducer, _Accessor])
        writer = (
            _Accessor(rng, opaque_types, on_tensors=True) if tensors else kind(rng, opaque_types)
        )
        writer.write()
        lines += [f"func.func @case{number}() {{", *writer.lines, "  return", "}"]
    for number, type_ in enumerate(opaque_types):
        lines += [
            f"func.func @hide{number}(%x: {type_}) -> {type_} {{",
            f"  return %x : {type_}",
            "}",
        ]
    calls = [f"  call @case{number}() : () -> ()" for number in range(count)]
    return "\n".join([*lines, "func.func @main() {", *calls, "  return", "}", ""])


def expected_output(program: str) -> list[str]:
    return [
        line.partition("// prints: ")[2] for line in program.splitlines() if "// prints: " in line
    ]
