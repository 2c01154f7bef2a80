"""Tells the user what is taped, how large it is, and why."""

from __future__ import annotations

from pyopt.analysis.index import Index, Nonlinear, Size, Term
from pyopt.analysis.memory.footprints import TOO_COMPLEX
from pyopt.autodiff.analysis.primal_memory import PrimalMemory
from pyopt.autodiff.tape.costs import size_in_bytes
from pyopt.autodiff.tape.recipes import Node, Recipe
from pyopt.autodiff.tape.storage import Tape
from pyopt.autodiff.tape.versions import Snapshot
from pyopt.dialects import memref
from pyopt.ir import LoadLike, Location, LoopLike, Operation, Value, remark


def report_tape(node: Node, tape: Tape, recipe: Recipe | None, memory: PrimalMemory) -> None:
    if isinstance(node, Snapshot):
        loc, what = node.op.loc, f"the contents of {name_of(node.part.buffer)}"
        why = "the reverse undoes the stores" if node.undone else "the buffer is overwritten later"
    else:
        loc, what, why = node.loc, name_of(node), _reason(node, recipe, memory)
    remark(loc, f"taped {what} in {_size(tape)}: {why}")


def report_unanalysed(function: Operation) -> None:
    """Names each nest in which the analysis of an access has given up."""
    nests: dict[Location, None] = {}
    for op in function.walk():
        if TOO_COMPLEX in op.attributes:
            outermost = [op, *(loop for loop in op.ancestors() if isinstance(loop, LoopLike))][-1]
            nests[outermost.loc] = None
    for loc in nests:
        remark(loc, "this nest may tape more than it needs: it is too complex to analyse")


def _reason(value: Value, recipe: Recipe | None, memory: PrimalMemory) -> str:
    op = value.defining_op
    if op is None:
        return "the loop carries it"
    if isinstance(op, LoadLike) and not memory.survives(op, op.accessed_memref):
        return f"{name_of(op.accessed_memref)} is overwritten or freed later"
    if isinstance(op, memref.AllocLikeOp):
        return "it is allocated anew each time"
    if recipe is None:
        return f"recomputing it would run the '{op.name}' again"
    return "that costs less than recomputing it"


def _size(tape: Tape) -> str:
    size = size_in_bytes(tape.type)
    if tape.extents is None:
        return f"{size} bytes for each trip"
    for extent in tape.extents:
        size *= 1 if extent.static is None else extent.static
    dynamic = [_spell(extent, True) for extent in tape.extents if extent.static is None]
    return f"{' x '.join([*dynamic, str(size)])} bytes"


def name_of(value: Value) -> str:
    if value.name is not None:
        return f"%{value.name}"
    return f"the result of '{value.defining_op.name}'" if value.defining_op else "an argument"


def _spell(index: Index, tight: bool = False) -> str:
    match index.sole_term:
        case Nonlinear("max", operands) if len(operands) == 2 and Index(0) in operands:
            return _spell(next(operand for operand in operands if operand != 0), tight)
    text = index.spell(_name_of_leaf)
    return f"({text})" if tight and len(index.terms) + bool(index.constant) > 1 else text


def _name_of_leaf(term: Term) -> str | None:
    if isinstance(term, Size):
        return f"dim({name_of(term.array)}, {term.dim})"
    return name_of(term) if isinstance(term, Value) else None
