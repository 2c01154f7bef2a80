"""Ops as plain data, which is equal for code that differs only in locations and names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.ir.attributes.base import Attribute, Type
from pyopt.ir.graph import Block, Operation, Region, Value
from pyopt.ir.location import Location
from pyopt.ir.registry import find_op_class


class _Op(NamedTuple):
    name: str
    operands: tuple[int, ...]  # values count up in the order of definition, and inputs down from -1
    results: tuple[Type, ...]
    attributes: tuple[tuple[str, Attribute], ...]
    regions: tuple[tuple[_BlockShape, ...], ...]


class _BlockShape(NamedTuple):
    arguments: tuple[Type, ...]
    ops: tuple[_Op, ...]


class Structure(NamedTuple):
    """It can be hashed and pickled, and takes any values of the right types as inputs."""

    inputs: tuple[Type, ...]
    ops: tuple[_Op, ...]
    outputs: tuple[int, ...]


class Flat(NamedTuple):
    """A structure, and what it leaves out."""

    structure: Structure
    locations: Sequence[Location]  # of each op, parents first
    names: Sequence[str | None]  # of each value that the ops define

    def rebuild(self, inputs: Sequence[Value]) -> tuple[list[Operation], list[Value]]:
        """New ops, which are in no block yet, and their outputs."""
        values = {~number: value for number, value in enumerate(inputs)}
        locations, names = iter(self.locations), iter(self.names)

        def define(new: Sequence[Value]) -> None:
            for value in new:
                values[len(values) - len(inputs)], value.name = value, next(names)

        def block_of(flat: _BlockShape) -> Block:
            block = Block(flat.arguments)
            define(block.arguments)
            for op in flat.ops:
                block.insert(op_of(op))
            return block

        def op_of(flat: _Op) -> Operation:
            loc, kind = next(locations), find_op_class(flat.name)
            assert kind is not None
            regions = [Region(*map(block_of, blocks)) for blocks in flat.regions]
            operands = [values[number] for number in flat.operands]
            op = kind.create(operands, flat.results, dict(flat.attributes), regions)
            op.loc = loc
            define(op.results)
            return op

        ops = [op_of(op) for op in self.structure.ops]
        return ops, [values[number] for number in self.structure.outputs]


def flatten(
    ops: Sequence[Operation], outputs: Sequence[Value], inputs: Sequence[Value] = ()
) -> tuple[Flat, list[Value]]:
    """Also gives the inputs: `inputs`, and then what else the ops use, in the order of first use.

    The ops are registered ones, without branches.
    """
    found = list(inputs)
    numbers = {value: ~number for number, value in enumerate(found)}
    locations: list[Location] = []
    names: list[str | None] = []

    def define(values: Sequence[Value]) -> None:
        for value in values:
            numbers[value] = len(names)
            names.append(value.name)

    def number_of(value: Value) -> int:
        if value not in numbers:
            numbers[value] = ~len(found)
            found.append(value)
        return numbers[value]

    def of_block(block: Block) -> _BlockShape:
        define(block.arguments)
        return _BlockShape(block.argument_types, tuple(map(of_op, block.ops)))

    def of_region(region: Region) -> tuple[_BlockShape, ...]:
        return tuple(map(of_block, region.blocks))

    def of_op(op: Operation) -> _Op:
        assert not op.successors
        locations.append(op.loc)
        operands = tuple(map(number_of, op.operands))
        regions = tuple(map(of_region, op.regions))
        define(op.results)
        attributes = tuple(sorted(op.attributes.items()))
        return _Op(op.name, operands, op.result_types, attributes, regions)

    flat_ops, flat_outputs = tuple(map(of_op, ops)), tuple(map(number_of, outputs))
    structure = Structure(tuple(value.type for value in found), flat_ops, flat_outputs)
    return Flat(structure, locations, names), found
