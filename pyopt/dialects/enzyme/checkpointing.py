"""The attributes by which a loop asks for checkpoints."""

from __future__ import annotations

from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from pyopt.ir import I1, UNIT, IntegerAttr, LoopLike, Operation, ParallelLike

CHECKPOINTING = "enzyme.enable_checkpointing"
BINOMIAL = "enzyme.binomial_checkpointing"
CHECKPOINTS = "enzyme.checkpoint_period"
CHECKPOINT_KEYS = (CHECKPOINTING, BINOMIAL, CHECKPOINTS)
# On a function: the name of the pass that took apart a loop of it which asked for checkpoints.
UNDONE_BY = "enzyme.checkpointing_undone_by"


class Checkpointing(NamedTuple):
    is_binomial: bool
    snapshots: int  # 0 for the square root of the trips


def takes_checkpoints(op: Operation) -> bool:
    """Whether it is a loop whose iterations run in order."""
    return (isinstance(op, LoopLike) and not isinstance(op, ParallelLike)) or op.name == "scf.while"


def checkpointing_of(op: Operation) -> Checkpointing | None:
    """What `op` asks for. Any of the attributes asks, unless it is switched off."""
    for key in op.attributes:
        if (meant := _meant_by(key)) is not None:
            raise op.error(f"has the unknown attribute '{key}'; did you mean '{meant}'?")
    is_enabled, is_binomial = _flag(op, CHECKPOINTING), _flag(op, BINOMIAL)
    count = op.attributes.get(CHECKPOINTS)
    if is_enabled is False or not (is_enabled or is_binomial or count is not None):
        return None
    if not takes_checkpoints(op):
        raise op.error(
            "cannot be checkpointed; put the attributes on an affine.for, scf.for or scf.while"
        )
    snapshots = 0
    if count is not None:
        if not isinstance(count, IntegerAttr) or count.type is I1 or count.value < 0:
            raise op.error(f"needs a number of checkpoints in '{CHECKPOINTS}', not {count}")
        snapshots = count.value
    if is_binomial and snapshots < 2:
        raise op.error(f"needs '{CHECKPOINTS}' of 2 or more for binomial checkpointing")
    # As in Enzyme, the attribute chooses Revolve by being there, even if it is false.
    return Checkpointing(is_binomial is not None and snapshots >= 2, snapshots)


def _flag(op: Operation, key: str) -> bool | None:
    if (value := op.attributes.get(key)) is None:
        return None
    if value is UNIT:
        return True
    if not isinstance(value, IntegerAttr) or (value.type is not I1 and value.value not in (0, 1)):
        raise op.error(f"needs true or false in '{key}', not {value}")
    return value.value != 0


@cache
def _meant_by(key: str) -> str | None:
    """The attribute of which `key` is a misspelling."""
    if key in (*CHECKPOINT_KEYS, UNDONE_BY):
        return None
    dialect, _, name = key.lower().rpartition(".")
    names = {known.partition(".")[2]: known for known in CHECKPOINT_KEYS}
    is_ours = dialect.startswith("enzyme") or name.startswith("enzyme")
    if is_ours and get_close_matches(name, ["checkpoint", "checkpointing"], cutoff=0.8):
        return CHECKPOINTING
    close = get_close_matches(name, names, n=1, cutoff=0.5 if is_ours else 0.9)
    return names[close[0]] if close else None
