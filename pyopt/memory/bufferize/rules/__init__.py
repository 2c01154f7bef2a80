"""What bufferization must know of an op. A dialect's rules are in the module with its name."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any

from pyopt.ir import (
    ANY_TENSOR,
    DestinationStyle,
    Operation,
    OpTable,
    Pattern,
    Rewriter,
    Value,
)


class Use(enum.Enum):
    """What an op does with the buffer of a tensor operand."""

    SHAPE = enum.auto()  # looks at its sizes alone
    READ = enum.auto()
    READ_IN_STEP = enum.auto()  # reads each element only to compute that of each destination
    VIEW = enum.auto()  # its result is in the same buffer
    UPDATE = enum.auto()  # changes some of it, to hold a result
    OVERWRITE = enum.auto()  # fills all of it with a result, and reads none
    TAKE = enum.auto()  # gives it to code that may keep or change it


_RULES = "pyopt.memory.bufferize.rules.{}"

# Rewrites an op, still on tensors, to others that have rules.
decompositions: OpTable[Pattern] = OpTable(_RULES)
# Gets an op and an operand number. By default a destination is updated, and all else is read.
operand_uses: OpTable[Callable[[Any, int], Use]] = OpTable(_RULES)
# Replaces an op whose tensor operands have become memrefs, with a memref for each tensor result.
# The analysis has made every copy that is needed, so the rule writes where the op says.
bufferizers: OpTable[Callable[[Any, Rewriter], None]] = OpTable(_RULES)


def is_tensor(value: Value) -> bool:
    return isinstance(value.type, ANY_TENSOR)


def use_of(op: Operation, index: int) -> Use:
    if (rule := operand_uses.get(op)) is not None:
        return rule(op, index)
    is_destination = isinstance(op, DestinationStyle) and index in op.destination_indices
    return Use.UPDATE if is_destination else Use.READ


def write_into_destinations(op: DestinationStyle, rewriter: Rewriter) -> None:
    """The bufferizer of an op that takes memrefs as it takes tensors, but then has no results."""
    rewriter.insert(op.recreate(op.operands, (), [region.take() for region in op.regions]))
    rewriter.replace(op, op.destinations[: len(op.results)])


def keep(op: Operation, rewriter: Rewriter) -> None:
    """The bufferizer of an op that reads a memref as it reads a tensor."""
