"""Random chains of memref views, beside the NumPy views that say what they must print."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pyopt.build.buffers import allocate
from pyopt.dialects import affine, arith, builtin, cf, func, linalg, memref, scf, vector
from pyopt.dialects.arrays import sizes_of
from pyopt.dialects.memref.layouts import collapsed_type
from pyopt.ir import (
    I64,
    INDEX,
    AffineMap,
    Block,
    Builder,
    DenseElementsAttr,
    FunctionType,
    MemRefType,
    Mixed,
    StridedLayout,
    TensorType,
    UnrankedMemRefType,
    Value,
    VectorType,
)
from pyopt.syntax import print_op

MODULUS, MULTIPLIER = 1_000_003, 131
ZERO_TYPE = MemRefType((), I64)


class Program(NamedTuple):
    text: str
    printed: list[int]


class View(NamedTuple):
    value: Value
    array: np.ndarray

    @property
    def type(self) -> MemRefType:
        return self.value.type_as(MemRefType)


def generate(rng: random.Random) -> str:
    return view_program(rng).text


def view_program(rng: random.Random, chains: int = 4) -> Program:
    """`@main` runs `chains` functions, each of which reads and writes through one chain."""
    module = builtin.ModuleOp()
    top = Builder(module.body)
    zero = DenseElementsAttr(TensorType((), I64), (0,))
    top.insert(memref.GlobalOp("zero", ZERO_TYPE, zero, private=False))
    main = top.at(top.insert(func.FuncOp("main", FunctionType((), ()))).body.entry)
    printed = []
    for number in range(chains):
        printed += _Chain(rng, top, f"chain{number}").printed
        main.insert(func.CallOp(f"chain{number}", (), ()))
    main.insert(func.ReturnOp())
    return Program(print_op(module), printed)


def _checksum(elements: np.ndarray) -> int:
    total = 1
    for element in elements.flat:
        total = (total * MULTIPLIER + int(element)) % MODULUS
    return total


class _Chain:
    def __init__(self, rng: random.Random, top: Builder, name: str) -> None:
        self.rng, self.top, self.name = rng, top, name
        self.printed: list[int] = []
        self.b = top.at(top.insert(func.FuncOp(name, FunctionType((), ()))).body.entry)
        loaded = self.b.value(memref.LoadOp(self.b.value(memref.GetGlobalOp("zero", ZERO_TYPE))))
        self.unknown_zero = self.b.value(arith.IndexCastOp(loaded, INDEX))
        view = buffer = self.allocate()
        views = [self.subview] * 4 + [self.transpose, self.expand, self.collapse] * 2
        views += [self.cast, self.through_unranked, self.reinterpret]
        handovers = [self.call, self.select, self.branch, self.loop, self.jump]
        uses = [self.read, self.transfer, self.measure]
        uses += [self.write, self.copy, self.fill, self.add_atomically]
        for _ in range(rng.randint(1, 7)):
            view = rng.choice(views + handovers)(view) or view
            if rng.random() < 0.4:
                rng.choice(uses)(view)
        for use in (self.read, rng.choice(uses)):
            use(view)
        self.read(buffer)
        self.b.insert(memref.DeallocOp(buffer.value))
        self.b.insert(func.ReturnOp())

    def constant(self, number: int) -> Value:
        return arith.index_value(self.b, number)

    def unknown(self, number: int) -> Value:
        """A value that no pass can see through."""
        return self.b.value(arith.AddIOp(self.unknown_zero, self.constant(number)))

    def mixed(self, number: int) -> Mixed:
        return self.rng.choice([int, int, int, self.constant, self.unknown])(number)

    def show(self, value: Value, expected: int) -> None:
        if value.type is INDEX:  # which would print as unsigned
            value = self.b.value(arith.IndexCastOp(value, I64))
        self.b.insert(vector.PrintOp(value))
        self.printed.append(expected)

    def allocate(self) -> View:
        shape = [self.rng.choice([1, 2, 3, 4, 6, 8]) for _ in range(self.rng.randint(1, 3))]
        self.memory = np.zeros(math.prod(shape), dtype=np.int64)
        buffer = View(
            allocate(self.b, list(map(self.mixed, shape)), I64), self.memory.reshape(shape)
        )
        self.write(buffer)
        return buffer

    def subview(self, view: View) -> View:
        triples = []
        for extent in view.array.shape:
            stride = self.rng.choice([1, 1, 1, 2, 3, -1, -2])
            offset = self.rng.randrange(extent) if self.rng.random() < 0.6 else 0
            offset = offset if stride > 0 else extent - 1 - offset
            most = len(range(extent)[offset::stride])
            triples.append((offset, self.rng.choice([most, self.rng.randint(1, most)]), stride))
        offsets, sizes, strides = ([self.mixed(t[at]) for t in triples] for at in range(3))
        dropped = [d for d, size in enumerate(sizes) if size == 1 and self.rng.random() < 0.5]
        array = view.array[(*(slice(offset, None, stride) for offset, _, stride in triples), ...)]
        array = array[(*(slice(size) for _, size, _ in triples), ...)].squeeze(tuple(dropped))
        return View(
            self.b.value(memref.SubViewOp(view.value, offsets, sizes, strides, dropped)), array
        )

    def transpose(self, view: View) -> View:
        order = self.rng.sample(range(view.array.ndim), view.array.ndim)
        return View(
            self.b.value(memref.TransposeOp(view.value, order)), view.array.transpose(order)
        )

    def expand(self, view: View) -> View | None:
        if view.array.ndim > 3:
            return None
        shape: list[int] = []
        sizes: list[Mixed] = []
        groups = []
        for extent, static in zip(view.array.shape, view.type.shape, strict=True):
            outer = self.rng.choice([n for n in range(1, extent + 1) if extent % n == 0])
            parts = self.rng.choice([[extent], [outer, extent // outer]])
            group: list[Mixed] = [*parts]
            if static is None:
                for at in self.rng.sample(range(len(parts)), self.rng.randint(1, len(parts))):
                    group[at] = self.rng.choice([self.constant, self.unknown])(parts[at])
            groups.append(range(len(shape), len(shape) + len(parts)))
            shape += parts
            sizes += group
        op = memref.ExpandShapeOp(view.value, groups, sizes or [1])
        return View(self.b.value(op), view.array.reshape(shape or [1]))

    def collapse(self, view: View) -> View | None:
        rank = view.array.ndim
        starts = [dim for dim in range(rank) if not dim or self.rng.random() < 0.4]
        groups = [range(*span) for span in zip(starts, [*starts[1:], rank], strict=False)]
        array = view.array.reshape([math.prod(view.array.shape[g.start : g.stop]) for g in groups])
        if not np.shares_memory(array, self.memory) or not collapsed_type(view.type, groups):
            return None
        return View(self.b.value(memref.CollapseShapeOp(view.value, groups)), array)

    def forgetful_type(self, view: View, chance: float) -> MemRefType:
        def forget(entries: Sequence[int | None]) -> tuple[int | None, ...]:
            return tuple(None if self.rng.random() < chance else entry for entry in entries)

        layout = view.type.strided_layout
        assert layout is not None
        vague = StridedLayout(forget(layout.strides), *forget([layout.offset]))
        return view.type.replace(shape=forget(view.type.shape), layout=vague)

    def cast(self, view: View, chance: float = 0.5) -> View:
        cast = memref.CastOp(view.value, self.forgetful_type(view, chance))
        return View(self.b.value(cast), view.array)

    def through_unranked(self, view: View) -> View:
        unranked = self.b.value(memref.CastOp(view.value, UnrankedMemRefType(I64)))
        self.show(self.b.value(memref.RankOp(unranked)), view.array.ndim)
        back = memref.CastOp(unranked, self.forgetful_type(view, 0.3))
        return View(self.b.value(back), view.array)

    def reinterpret(self, view: View) -> View:
        total = self.memory.size
        columns = self.rng.randint(1, min(total, 4))
        pitch = self.rng.randint(columns, columns + 2)
        rows = self.rng.randint(1, (total - columns) // pitch + 1)
        offset = self.rng.randint(0, total - columns - (rows - 1) * pitch)
        array = as_strided(self.memory[offset:], (rows, columns), (8 * pitch, 8))
        sizes, strides = list(map(self.mixed, (rows, columns))), list(map(self.mixed, (pitch, 1)))
        op = memref.ReinterpretCastOp(view.value, self.mixed(offset), sizes, strides)
        return View(self.b.value(op), array)

    def call(self, view: View) -> View:
        name, types = f"{self.name}_pass{len(self.top.block.ops)}", (view.type,)
        callee = self.top.insert(func.FuncOp(name, FunctionType(types, types), private=True))
        self.top.at(callee.body.entry).insert(func.ReturnOp(callee.arguments))
        return View(self.b.value(func.CallOp(name, [view.value], types)), view.array)

    def choice(self, view: View) -> tuple[Value, list[View], View]:
        """A condition, two views of one type, and the one that the condition picks."""
        other = self.transpose(view)
        options = [self.cast(option, chance=1) for option in (view, other)]
        picked = self.rng.randrange(2)
        is_first = self.b.value(arith.CmpIOp("eq", self.unknown(picked), self.constant(0)))
        return is_first, options, options[picked]

    def select(self, view: View) -> View:
        is_first, (first, second), picked = self.choice(view)
        return View(self.b.value(arith.SelectOp(is_first, first.value, second.value)), picked.array)

    def branch(self, view: View) -> View:
        is_first, options, picked = self.choice(view)
        op = self.b.insert(scf.IfOp(is_first, [picked.type]))
        for region, option in zip(op.regions, options, strict=True):
            self.b.at(region.entry).insert(scf.YieldOp([option.value]))
        return View(op.result, picked.array)

    def jump(self, view: View) -> View:
        is_first, (first, second), picked = self.choice(view)
        assert self.b.block.parent is not None
        merge = self.b.block.parent.add(Block([picked.type]))
        self.b.insert(cf.CondBranchOp(is_first, merge, [first.value], merge, [second.value]))
        self.b = self.b.at(merge)
        return View(merge.arguments[0], picked.array)

    def loop(self, view: View) -> View:
        """Swaps two views on every trip."""
        _, options, _ = self.choice(view)
        trips, inits = self.rng.randrange(4), [option.value for option in options]
        op = self.b.insert(
            scf.ForOp(self.constant(0), self.unknown(trips), self.constant(1), inits)
        )
        self.b.at(op.body).insert(scf.YieldOp(reversed(op.iter_args)))
        return View(op.result, options[trips % 2].array)

    def fold_over(
        self, view: View, start: int, step: Callable[[Builder, list[Value], Value, bool], Value]
    ) -> Value:
        """Threads a number through a loop nest over `view`, which is affine or not by chance."""
        is_affine, sizes = self.rng.random() < 0.5, sizes_of(self.b, view.value)

        def nest(b: Builder, counters: list[Value], carried: Value) -> Value:
            if len(counters) == len(sizes):
                return step(b, counters, carried, is_affine)
            size = sizes[len(counters)]
            loop: affine.ForOp | scf.ForOp
            if is_affine:
                loop = affine.ForOp(0, size, 1, [carried])
            else:
                loop = scf.ForOp(*(arith.index_value(b, n) for n in (0, size, 1)), [carried])
            inner = b.at(b.insert(loop).body)
            result = nest(inner, [*counters, loop.induction_var], loop.iter_args[0])
            inner.insert((affine.YieldOp if is_affine else scf.YieldOp)([result]))
            return loop.result

        return nest(self.b, [], arith.constant(self.b, I64, start))

    def read(self, view: View) -> None:
        def step(b: Builder, at: list[Value], total: Value, is_affine: bool) -> Value:
            element = b.value((affine.LoadOp if is_affine else memref.LoadOp)(view.value, at))
            scaled = b.value(arith.MulIOp(total, arith.constant(b, I64, MULTIPLIER)))
            added = b.value(arith.AddIOp(scaled, element))
            return b.value(arith.RemUIOp(added, arith.constant(b, I64, MODULUS)))

        self.show(self.fold_over(view, 1, step), _checksum(view.array))

    def write(self, view: View) -> None:
        def step(b: Builder, at: list[Value], count: Value, is_affine: bool) -> Value:
            b.insert((affine.StoreOp if is_affine else memref.StoreOp)(count, view.value, at))
            return b.value(arith.AddIOp(count, arith.constant(b, I64, 1)))

        first = self.rng.randrange(1000)
        self.fold_over(view, first, step)
        view.array[...] = first + np.arange(view.array.size).reshape(view.array.shape)

    def copy(self, view: View) -> None:
        """Out to a new buffer, and back in once that has changed."""
        buffer = allocate(self.b, sizes_of(self.b, view.value), I64)
        spare = View(buffer, view.array.copy())
        self.b.insert(memref.CopyOp(view.value, buffer))
        self.add_atomically(spare)
        self.b.insert(memref.CopyOp(buffer, view.value))
        self.b.insert(memref.DeallocOp(buffer))
        view.array[...] = spare.array

    def fill(self, view: View) -> None:
        view.array[...] = number = self.rng.randrange(1000)
        self.b.insert(linalg.FillOp(arith.constant(self.b, I64, number), view.value))

    def position(self, view: View) -> tuple[tuple[int, ...], list[Value]]:
        at = tuple(map(self.rng.randrange, view.array.shape))
        return at, [self.rng.choice([self.constant, self.unknown])(index) for index in at]

    def add_atomically(self, view: View) -> None:
        at, indices = self.position(view)
        update = memref.AtomicRMWOp("addi", arith.constant(self.b, I64, 7), view.value, indices)
        self.show(self.b.value(update), int(view.array[at]))
        view.array[at] += 7

    def measure(self, view: View) -> None:
        metadata = self.b.insert(memref.ExtractStridedMetadataOp(view.value))
        self.show(metadata.offset, (view.array.ctypes.data - self.memory.ctypes.data) // 8)
        self.show(self.b.value(memref.LoadOp(metadata.base_buffer)), int(self.memory[0]))
        for dim, size in enumerate(view.array.shape):
            self.show(self.b.value(memref.DimOp(view.value, self.unknown(dim))), size)
            if size > 1:  # any stride will do for a single element
                self.show(metadata.strides[dim], view.array.strides[dim] // 8)

    def transfer(self, view: View) -> None:
        """Reads a vector along some dimensions, which may run past their ends."""
        rank = view.array.ndim
        dims = self.rng.sample(range(rank), min(rank, self.rng.randint(1, 2)))
        if not dims:
            return
        at, indices = self.position(view)
        shape = tuple(self.rng.randint(1, 3) for _ in dims)
        fits = [at[dim] + n <= view.array.shape[dim] for dim, n in zip(dims, shape, strict=True)]
        padding, map_ = arith.constant(self.b, I64, 9), AffineMap.projection(rank, dims)
        read = vector.TransferReadOp(
            VectorType(shape, I64), view.value, indices, padding, None, map_, fits
        )
        self.b.insert(read)
        padded = np.pad(view.array, (0, 3), constant_values=9)
        for lane in np.ndindex(shape):
            moves = dict(zip(dims, lane, strict=True))
            source = tuple(index + moves.get(dim, 0) for dim, index in enumerate(at))
            self.show(self.b.value(vector.ExtractOp(read.result, lane)), int(padded[source]))
