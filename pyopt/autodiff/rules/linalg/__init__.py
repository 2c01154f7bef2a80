"""Derivatives of the linalg dialect. That of a structured op is structured ops."""

from __future__ import annotations

from pyopt.autodiff.expansions import expands
from pyopt.autodiff.rules.buffered import run_on_buffers
from pyopt.autodiff.rules.linalg.adjoint import has_structured_adjoint, structured_adjoint
from pyopt.autodiff.sweeps.forward import ForwardSweep, tangent_rules
from pyopt.autodiff.sweeps.reverse import adjoint_rule
from pyopt.dialects import linalg
from pyopt.dialects.enzyme import Request
from pyopt.ir import Builder, Rewriter
from pyopt.ir.carried import append_operands
from pyopt.lowering.linalg_decompose import decompose
from pyopt.lowering.linalg_generalize import generalize
from pyopt.lowering.linalg_to_loops import lower_to_loops

adjoint_rule(linalg.GenericOp)(structured_adjoint)


@expands(linalg.SoftmaxOp, linalg.RelayoutOp)
def _decompose(op: linalg.SoftmaxOp | linalg.RelayoutOp, r: Rewriter, request: Request) -> bool:
    decompose(op)
    return True


@expands(linalg.StructuredOp)
def _simplify(op: linalg.StructuredOp, r: Rewriter, request: Request) -> bool:
    """Loops are the last resort, for a reduction such as a product, or a body that uses memory."""
    is_atomic = request.atomic_add and not op.is_on_tensors
    if not isinstance(op, linalg.GenericOp):
        generalize(op)
    elif request.mode == "forward" or (has_structured_adjoint(op) and not is_atomic):
        return False
    elif not op.is_on_tensors:
        lower_to_loops(op, prefer_affine=True)
    else:
        run_on_buffers(op, r)
    return True


@tangent_rules(linalg.GenericOp)
def _tangent(op: linalg.GenericOp, sweep: ForwardSweep) -> None:
    """The op computes the tangents too, as a reduction's tangent needs its running value."""
    b, body, count = Builder.before(op), op.body, op.num_inputs
    maps, end = op.indexing_maps, op.body.terminator
    rows = list(zip(op.operands, body.arguments, maps, strict=True))
    input_maps, output_maps, yielded = list(maps[:count]), list(maps[count:]), []
    for operand, argument, map_ in rows[:count]:
        for lane in sweep.lanes if sweep.wants(argument) else ():
            lane.tangents[argument] = body.add_argument(argument.type, index=len(op.ins))
            op.ins = (*op.ins, lane.of(operand, b))
            input_maps.append(map_)
    outputs = zip(rows[count:], op.results or op.outs, end.operands, strict=True)
    for (operand, argument, map_), target, value in outputs:
        for lane in sweep.lanes if sweep.wants(argument) or sweep.wants(target) else ():
            op.outs = (*op.outs, lane.of(operand, b))
            lane.tangents[argument] = body.add_argument(argument.type)
            output_maps.append(map_)
            yielded.append((lane, value))
            if target is not operand:
                lane.tangents[target] = op.add_result(target.type)
    op.stated_maps = (*input_maps, *output_maps)
    op.library_call = None
    sweep.run(body)
    append_operands(end, [lane.of(v, Builder.before(end)) for lane, v in yielded])
