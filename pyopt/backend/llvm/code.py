"""Writes the instructions and blocks of one LLVM function."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pyopt.backend.llvm.unit import Unit
from pyopt.backend.llvm.values import (
    Val,
    constant,
    index,
    poison,
    struct_of,
    vector_literal,
    vector_of,
)

Parts = Sequence[Val]
MANY_FIELDS = 32  # beyond which a struct is not spelled or copied once for each field
# The hints that keep LLVM from unrolling or vectorizing a loop.
AS_IS = ('!{!"llvm.loop.unroll.disable"}', '!{!"llvm.loop.isvectorized", i32 1}')


class Label:
    """A basic block. Jumps pass values to its `parameters`, which become phis."""

    def __init__(self, name: str, parameters: list[Val]) -> None:
        self.name = name
        self.parameters = parameters
        self.incoming: list[tuple[str, Parts]] = []
        self.lines: list[str] = []

    def __str__(self) -> str:
        return f"label %{self.name}"

    def text(self) -> Iterator[str]:
        yield f"{self.name}:"
        for position, phi in enumerate(self.parameters):
            edges = [f"[{passed[position].ref}, %{source}]" for source, passed in self.incoming]
            definition = (
                f"phi {phi.type} {', '.join(edges)}" if edges else f"freeze {phi.type} poison"
            )
            yield f"  {phi.ref} = {definition}"
        yield from self.lines


class Range(NamedTuple):
    """The values of a loop counter. `step` is positive."""

    lower: Val
    upper: Val
    step: Val = index(1)
    unsigned: bool = False
    may_wrap: bool = False  # in the step past the end

    def map(self, change: Callable[[Val], Val]) -> Range:
        """With each bound changed, for a comparison as signed numbers."""
        return Range(change(self.lower), change(self.upper), change(self.step))


class Code:
    """A function's body. A number in place of a second operand takes the type of the first."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.debug_location = ""  # ends each instruction
        self._numbers = itertools.count()
        self._labels: list[Label] = []
        self._allocas: list[str] = []
        self.start(self.label())

    def define(
        self, symbol: Val, result: str, parameters: Iterable[object], tail: str = ""
    ) -> None:
        """Adds the finished function to the unit. `result` includes the linkage."""
        self._labels[0].lines[:0] = self._allocas
        lines = [
            f"define {result} {symbol.ref}({', '.join(map(str, parameters))}) "
            f"{self.unit.target.function_attributes} {tail} {{",
            *(line for label in self._labels for line in label.text()),
            "}",
        ]
        self.unit.definitions[symbol] = "\n".join(lines)

    def register(self, type_: str) -> Val:
        return Val(type_, f"%v{next(self._numbers)}")

    def emit(self, instruction: str) -> None:
        self.current.lines.append(f"  {instruction}{self.debug_location}")

    def value(self, type_: str, instruction: str) -> Val:
        result = self.register(type_)
        self.emit(f"{result.ref} = {instruction}")
        return result

    # Arithmetic

    def binary(self, opcode: str, lhs: Val, rhs: Val | float) -> Val:
        return self.value(lhs.type, f"{opcode} {lhs}, {_like(lhs, rhs).ref}")

    def compare(self, predicate: str, lhs: Val, rhs: Val | float, flags: str = "") -> Val:
        opcode = f"fcmp {flags}" if lhs.is_float else "icmp"
        return self.value(lhs.shaped("i1"), f"{opcode} {predicate} {lhs}, {_like(lhs, rhs).ref}")

    def select(self, condition: Val, if_true: Val, if_false: Val | float) -> Val:
        return self.value(
            if_true.type, f"select {condition}, {if_true}, {_like(if_true, if_false)}"
        )

    def cast(self, opcode: str, value: Val, element: str) -> Val:
        """Converts each lane."""
        type_ = value.shaped(element)
        return value if type_ == value.type else self.value(type_, f"{opcode} {value} to {type_}")

    def bitcast(self, value: Val, type_: str) -> Val:
        """The same bits as another type, with any number of lanes."""
        result = Val(type_, "")
        old, new = value.lanes, result.lanes
        is_regrouped = old and new and old != new
        if not is_regrouped or value.width.bit_count() == result.width.bit_count() == 1:
            return (
                value if value.type == type_ else self.value(type_, f"bitcast {value} to {type_}")
            )
        # LLVM aborts on a cast between lanes of odd widths, or gives wrong bits.
        slot = self.stack_slot(value.type)
        self.emit(f"store volatile {value}, {slot}, align 1")
        return self.value(type_, f"load volatile {type_}, {slot}, align 1")

    def resize(self, value: Val, element: str, signed: bool = True) -> Val:
        extend = "sext" if signed else "zext"
        return self.cast("trunc" if value.width > int(element[1:]) else extend, value, element)

    def add(self, lhs: Val, rhs: Val) -> Val:
        """A sum of indices, which does not overflow."""
        left, right = lhs.number, rhs.number
        if left is not None and right is not None:
            return index(left + right)
        return rhs if left == 0 else lhs if right == 0 else self.binary("add nsw", lhs, rhs)

    def multiply(self, lhs: Val, rhs: Val) -> Val:
        """A product of indices, which does not overflow."""
        left, right = lhs.number, rhs.number
        if left == 0 or right == 0 or (left is not None and right is not None):
            return index((left or 0) * (right or 0))
        return rhs if left == 1 else lhs if right == 1 else self.binary("mul nsw", lhs, rhs)

    def subtract(self, lhs: Val, rhs: Val) -> Val:
        if rhs.number is not None:
            return self.add(lhs, index(-rhs.number))
        return self.binary("sub nsw", lhs, rhs)

    def product(self, factors: Iterable[Val]) -> Val:
        result = index(1)
        for factor in factors:
            result = self.multiply(result, factor)
        return result

    # Calls

    def call(
        self, result: str, callee: Val, *arguments: object, head: str = "", tail: str = ""
    ) -> Val:
        """`head` stands before the result type, and `tail` after the arguments."""
        text = f"call {head} {result} {callee.ref}({', '.join(map(str, arguments))}) {tail}"
        result = result.partition(" (")[0]  # of a variadic callee's whole type
        if result != "void":
            return self.value(result, text)
        self.emit(text)
        return poison(result)

    def intrinsic(self, name: str, *arguments: Val | str, result: str = "", flags: str = "") -> Val:
        """The result has the type of the first argument, unless another is given."""
        if not result:
            assert isinstance(arguments[0], Val)
            result = arguments[0].type
        return self.call(result, Val("ptr", f"@llvm.{name}"), *arguments, head=flags)

    def library_call(self, name: str, result: str, *arguments: Val) -> Val:
        parameters = ", ".join(argument.type for argument in arguments)
        callee = self.unit.library_function(name, result, parameters, "nounwind")
        return self.call(result, callee, *arguments)

    # Memory

    def stack_slot(self, type_: str, alignment: int | None = None) -> Val:
        """Memory that is reserved once, when the function starts."""
        slot = self.register("ptr")
        self._allocas.append(f"  {slot.ref} = alloca {type_}{align(alignment)}")
        return slot

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """The instructions written in it run once, when the function starts."""
        lines, self.current.lines = self.current.lines, self._allocas
        yield
        self.current.lines = lines

    def advance(self, pointer: Val, element: str, count: Val, in_bounds: bool = False) -> Val:
        if count.number == 0:
            return pointer
        opcode = "getelementptr inbounds" if in_bounds else "getelementptr"
        return self.value(count.shaped("ptr"), f"{opcode} {element}, {pointer}, {count}")

    def load(self, type_: str, pointer: Val, alignment: int | None = None) -> Val:
        return self.value(type_, f"load {type_}, {pointer}{align(alignment)}")

    def store(self, value: Val, pointer: Val, alignment: int | None = None) -> None:
        self.emit(f"store {value}, {pointer}{align(alignment)}")

    def load_fields(self, types: Sequence[str], pointer: Val) -> list[Val]:
        return [self.load(t, at) for t, at in zip(types, self._fields(types, pointer), strict=True)]

    def store_fields(self, values: Parts, pointer: Val) -> None:
        types = [value.type for value in values]
        for value, at in zip(values, self._fields(types, pointer), strict=True):
            self.store(value, at)

    def spill(self, values: Parts) -> Val:
        """The address of a struct on the stack that holds `values`."""
        slot = self.stack_slot(struct_of(value.type for value in values))
        self.store_fields(values, slot)
        return slot

    def _fields(self, types: Sequence[str], pointer: Val) -> list[Val]:
        struct = struct_of(types)
        if len(types) > MANY_FIELDS:
            struct = self.unit.named_struct(struct)
        start = f"getelementptr {struct}, {pointer}, i32 0"
        return [self.value("ptr", f"{start}, i32 {field}") for field in range(len(types))]

    def copy_bytes(self, target: Val, source: Val, size: Val) -> None:
        self.intrinsic("memmove", target, source, size, "i1 0", result="void")

    # Structs and vectors

    def pack(self, values: Parts, type_: str = "") -> Val:
        packed = poison(type_ or struct_of(value.type for value in values))
        for position, value in enumerate(values):
            packed = self.value(packed.type, f"insertvalue {packed}, {value}, {position}")
        return packed

    def unpack(self, packed: Val, types: Sequence[str]) -> list[Val]:
        return [self.value(t, f"extractvalue {packed}, {i}") for i, t in enumerate(types)]

    def extract(self, vector: Val, lane: Val) -> Val:
        return self.value(vector.element, f"extractelement {vector}, {lane}")

    def insert(self, vector: Val, element: Val, lane: Val) -> Val:
        return self.value(vector.type, f"insertelement {vector}, {element}, {lane}")

    def elements(self, vector: Val) -> list[Val]:
        return [self.extract(vector, index(lane)) for lane in range(vector.lanes)]

    def vector(self, elements: Parts) -> Val:
        vector = poison(vector_of(len(elements), elements[0].type))
        for lane, element in enumerate(elements):
            vector = self.insert(vector, element, index(lane))
        return vector

    def shuffle(self, first: Val, lanes: Iterable[int], second: Val | None = None) -> Val:
        """Picks lanes of two equally long vectors; a negative number picks poison."""
        mask = vector_literal("i32", (lane if lane >= 0 else "poison" for lane in lanes))
        return self.value(
            mask.shaped(first.element),
            f"shufflevector {first}, {second or poison(first.type)}, {mask}",
        )

    def splat(self, scalar: Val, lanes: int) -> Val:
        return self.shuffle(self.vector([scalar]), [0] * lanes) if lanes else scalar

    def lanewise(self, compute: Callable[..., Val], *operands: Val) -> Val:
        """Applies a function of scalars to scalars, or to each lane of vectors."""
        if not operands[0].lanes:
            return compute(*operands)
        columns = [self.elements(operand) for operand in operands]
        return self.vector([compute(*scalars) for scalars in zip(*columns, strict=True)])

    def any_lane(self, mask: Val) -> Val:
        return self.intrinsic("vector.reduce.or", mask, result="i1") if mask.lanes else mask

    # Control flow

    def label(self, types: Iterable[str] = ()) -> Label:
        return Label(f"b{next(self._numbers)}", [self.register(type_) for type_ in types])

    def start(self, label: Label) -> list[Val]:
        self.current = label
        self._labels.append(label)
        return label.parameters

    def jump(self, label: Label, passed: Parts = ()) -> None:
        label.incoming.append((self.current.name, passed))
        self.emit(f"br {label}")

    def fork(self, condition: Val) -> Label:
        """Goes on where `condition` holds, and returns the block for where it does not."""
        taken, other = self.label(), self.label()
        self.emit(f"br {condition}, {taken}, {other}")
        self.start(taken)
        return other

    def switch(self, selector: Val, cases: Iterable[int]) -> list[Label]:
        """Ends the block. Returns a new one for the default, and then one for each case."""
        default = self.label()
        targets = [(constant(selector.type, case), self.label()) for case in cases]
        table = " ".join(f"{case}, {label}" for case, label in targets)
        self.emit(f"switch {selector}, {default} [{table}]")
        return [default, *(label for _, label in targets)]

    @contextmanager
    def when(self, condition: Val) -> Iterator[None]:
        after = self.fork(condition)
        yield
        self.jump(after)
        self.start(after)

    def choose(
        self, condition: Val, then: Callable[[], Parts], orelse: Callable[[], Parts]
    ) -> Parts:
        other = self.fork(condition)
        results = then()
        after = self.label(result.type for result in results)
        self.jump(after, results)
        self.start(other)
        self.jump(after, orelse())
        return self.start(after)

    def loop(
        self,
        counter: Range,
        inits: Parts,
        body: Callable[[Val, Parts], Parts],
        hints: Callable[[], Sequence[str]] = tuple,
    ) -> Parts:
        """`body` maps the counter and the carried values to the next ones.

        `hints` gives the loop's metadata, once the body is written.
        """
        # The test stands before the loop and at its end, which spares LLVM to rotate it.
        below, add = ("ult", "add nuw") if counter.unsigned else ("slt", "add nsw")
        header = self.label(value.type for value in (counter.lower, *inits))
        after = self.label(value.type for value in inits)

        def enter_or_leave(position: Val, carried: Parts, metadata: str = "") -> None:
            header.incoming.append((self.current.name, [position, *carried]))
            after.incoming.append((self.current.name, carried))
            goes_on = self.compare(below, position, counter.upper)
            self.emit(f"br {goes_on}, {header}, {after}{metadata}")

        enter_or_leave(counter.lower, inits)
        position, *carried = self.start(header)
        updated = body(position, carried)
        metadata = ""
        if nodes := [self.unit.node(hint) for hint in hints()]:
            metadata = ", !llvm.loop " + self.unit.node(f"distinct !{{!self, {', '.join(nodes)}}}")
        if counter.may_wrap:
            following = self.intrinsic("sadd.sat", position, counter.step)
        else:
            following = self.binary(add, position, counter.step)
        enter_or_leave(following, updated, metadata)
        return self.start(after)

    def repeat(
        self, counter: Range, body: Callable[[Val], object], hints: Sequence[str] = ()
    ) -> None:
        """A loop that carries nothing."""

        def trip(position: Val, carried: Parts) -> Parts:
            body(position)
            return carried

        self.loop(counter, (), trip, lambda: hints)


def _like(model: Val, operand: Val | float) -> Val:
    return operand if isinstance(operand, Val) else constant(model.type, operand)


def align(alignment: int | None) -> str:
    return f", align {alignment}" if alignment else ""
