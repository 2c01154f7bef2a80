"""Carries requests for checkpoints through passes that know nothing of them.

A pass may rebuild a loop without its attributes, but it keeps the ops of the body. So for the time
of a pass a request moves to a pin in the body, with a second pin before the loop:

    for ... { body } {request}    ->    "before" {request}; for ... { "inside" {request}; body }

Afterwards the loop between the two gets the request back. Pins have unknown effects, so no pass
makes that loop parallel or mixes it with another, and they vanish only with code that never runs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from pyopt.dialects.enzyme.checkpointing import (
    CHECKPOINT_KEYS,
    UNDONE_BY,
    checkpointing_of,
    takes_checkpoints,
)
from pyopt.ir import (
    I64,
    Attribute,
    Block,
    Builder,
    DictAttr,
    FunctionLike,
    IntegerAttr,
    Operation,
    StringAttr,
    UnregisteredOp,
    Value,
)
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass

_BEFORE, _INSIDE, _UNDONE = "pin.before", "pin.inside", "pin.undone"
_NUMBER, _HELD = "number", "enzyme.held"
# The number of a request, and the block in which a copy of its first pin stands.
_Place = tuple[Attribute, Block | None]


@register_pass("drop-checkpoint-requests")
def drop_checkpoint_requests(root: Operation, options: CompileOptions) -> None:
    """Remove the checkpointing attributes, which hold loops back for a later differentiation."""
    for pin in _pins(root):
        pin.erase()


def _pins(root: Operation) -> list[Operation]:
    return [op for op in root.walk() if op.name in (_BEFORE, _INSIDE, _UNDONE)]


@contextmanager
def pinning_requests(root: Operation, pass_name: str) -> Iterator[None]:
    """Raises a CompileError for a request that is ill-formed."""
    ops = root.walk()
    loops = [op for op in ops if not isinstance(op, UnregisteredOp) and checkpointing_of(op)]
    functions = [
        op for op in ops if UNDONE_BY in op.attributes and any(r.blocks for r in op.regions[:1])
    ]
    for number, loop in enumerate(loops):
        request = {k: loop.attributes.pop(k) for k in CHECKPOINT_KEYS if k in loop.attributes}
        held = {_NUMBER: IntegerAttr(I64, number), _HELD: DictAttr.of(request)}
        b = Builder.before(loop)
        insert_pin(b, _BEFORE, held)
        insert_pin(b.at_start(loop.regions[-1].entry), _INSIDE, held)
    for function in functions:  # as a pin the blame follows the body to where that is inlined
        entry, blame = function.regions[0].entry, function.attributes.pop(UNDONE_BY)
        insert_pin(Builder(entry, entry.first, function.loc), _UNDONE, {_HELD: blame})
    try:
        yield
    finally:
        if loops or functions:  # any other pins are those of a pass that runs this one
            unpin_requests(root, pass_name)


def insert_pin(
    b: Builder, name: str, attributes: Mapping[str, Attribute], operands: Iterable[Value] = ()
) -> None:
    pin = UnregisteredOp.create(operands, attributes=attributes)
    pin.name = name
    b.insert(pin)


def unpin_requests(root: Operation, pass_name: str) -> None:
    """Where a loop is gone, its function says which pass is to blame, and reverse mode refuses."""
    pins = _pins(root)
    starts = Counter[_Place]((p.attributes[_NUMBER], p.block) for p in pins if p.name == _BEFORE)
    kept: set[_Place] = set()
    strays: dict[_Place, list[Operation]] = {}
    for pin in pins:
        if pin.name == _UNDONE:
            _blame(pin, pin.attributes[_HELD])
        elif pin.name == _INSIDE:
            number, loop, home = pin.attributes[_NUMBER], None, None
            for op in (pin, *pin.ancestors()):
                loop = op if takes_checkpoints(op) else loop
                if any(len(region.blocks) > 1 for region in op.regions):
                    break  # the loop has become branches
                if (number, op.parent) in starts:
                    home = op.parent
                    break
            if home is None or loop is None:
                strays.setdefault((number, home), []).append(pin)
            else:
                request = pin.attributes[_HELD]
                assert isinstance(request, DictAttr)
                loop.attributes.update(request.entries)
                kept.add((number, home))
    for place, copies in strays.items():
        # A loop of one trip needs no checkpoints, nor do a few trips left over beside a loop.
        if place not in kept and len(copies) > starts[place]:
            for pin in copies:
                _blame(pin, StringAttr(pass_name))
    for pin in pins:
        pin.erase()


def _blame(pin: Operation, pass_name: Attribute) -> None:
    if (function := pin.enclosing(FunctionLike)) is not None:
        function.attributes[UNDONE_BY] = pass_name
