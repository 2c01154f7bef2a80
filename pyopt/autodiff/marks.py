"""The attributes by which a program steers its differentiation."""

from __future__ import annotations

from pyopt.dialects import arith, enzyme
from pyopt.dialects.enzyme.checkpointing import UNDONE_BY
from pyopt.ir import (
    UNIT,
    Operation,
    Rewriter,
    StringAttr,
    Type,
    UnrankedType,
    element_type,
)
from pyopt.passes.marks.inactivity import INACTIVE, stop_derivative

# On a function: the function that gives its tangents, and the one that gives its gradients.
CUSTOM_RULES = {"forward": "enzyme.tangent", "reverse": "enzyme.adjoint"}
# On a view of the stack of a derivative: no other view has its bytes under another type.
ON_STACK = "enzyme.on_stack"
# On the exchange by which one of the threads that stored the same value takes its adjoint. What
# follows is linear in that, so it does not matter to a higher derivative which thread it is.
TAKES_ADJOINT = "enzyme.takes_adjoint"

# These exist only while a derivative is being built.
RUNNING = "enzyme.running"  # on an extremum: its first operand is the best term so far
ROUNDED = "enzyme.rounded"  # on arithmetic in f32: it stands for that in this narrower type
BORROWED = "enzyme.borrowed"  # on a `to_tensor`: nothing writes to its buffer
TRIPS = "enzyme.trips"  # on an `scf.while`: the result with this number counts them
ZEROED = "enzyme.zeroed"  # on the allocation of a shadow: it starts out as zeros
ATOMIC = "enzyme.atomic"  # on a read: another thread may add to the same element of the shadow
UNORDERED = "enzyme.unordered"  # on a read or a loop: its adjoint's sums may go in any order
# On a parallel loop: its iterations add to the same elements of a shadow. If it is a number, those
# that are so far apart do not.
RACY = "enzyme.racy"
SERIAL = "enzyme.serial"  # the same on the reverse of such a loop


def is_inactive(op: Operation) -> bool:
    return INACTIVE in op.attributes


def mark_inactive(op: Operation) -> None:
    op.attributes[INACTIVE] = UNIT


def mark_undone(op: Operation) -> None:
    """Marks it as inactive, and as followed by code that takes back all its stores."""
    op.attributes[INACTIVE] = StringAttr("undone")


def is_undone(op: Operation) -> bool:
    return op.attributes.get(INACTIVE) is StringAttr("undone")


def rounded_type(op: Operation) -> Type:
    """The type to which the elements of its result are rounded."""
    mark = op.attributes.get(ROUNDED)
    return mark if isinstance(mark, Type) else element_type(op.results[0].type)


def copy_user_attributes(source: Operation, target: Operation) -> None:
    """Gives `target` the discardable attributes of `source`, less those of differentiation."""
    for key, value in source.discardable_attributes.items():
        if not key.startswith("enzyme."):
            target.attributes[key] = value


def inherit_undone_request(source: Operation, target: Operation) -> None:
    """For a function that gets the body of another, in which a pass may have undone a loop."""
    if UNDONE_BY in source.attributes:
        target.attributes[UNDONE_BY] = source.attributes[UNDONE_BY]


def lower_ignore_derivatives(op: enzyme.IgnoreDerivativesOp) -> None:
    rewriter, value = Rewriter.before(op), op.input
    if enzyme.holds_floats(value.type) and isinstance(value.type, UnrankedType):
        raise op.error("needs a ranked operand; cast it first")
    rewriter.replace(op, stop_derivative(rewriter, value))


def derivative_flags(op: Operation) -> frozenset[str]:
    """The fast-math flags of `op` that hold for its derivative, which need not be finite."""
    if UNORDERED in op.attributes:
        return frozenset(["reassoc"])
    flags = op.attributes.get("fastmath")
    return flags.flags - {"nnan", "ninf"} if isinstance(flags, arith.FastMathAttr) else frozenset()
