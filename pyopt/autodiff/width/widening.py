"""The steps from a derivative of width 1 to one with loops over its lanes."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.cleanup.dead_code import remove_dead_code
from pyopt.autodiff.cleanup.finish import tidy
from pyopt.autodiff.context import Derivatives
from pyopt.autodiff.shadows import is_table
from pyopt.autodiff.sweeps.lanes import lane_slice
from pyopt.autodiff.tape.costs import Costs
from pyopt.autodiff.width.fission import split_mixed_ops
from pyopt.autodiff.width.lane_loops import gather_in_loops
from pyopt.autodiff.width.variance import NeedsCopies, Variance
from pyopt.autodiff.width.wide_values import WideValues
from pyopt.build.control import for_each, if_else
from pyopt.build.indices import compare
from pyopt.build.values import is_tensor, placeholder, typed_sizes
from pyopt.dialects import func, linalg, memref, tensor
from pyopt.ir import Block, Builder, FunctionType, LoopLike, Operation, TensorType, Type, Value
from pyopt.ir.carried import append_operands, carry
from pyopt.ir.nesting import ops_between
from pyopt.lowering.linalg_to_loops import lower_to_loops

# Up to this width, a copy of the derivative's ops for each lane compiles quickly and runs faster.
MOST_COPIES = 8


def widen(function: func.FuncOp, type_: FunctionType, width: int, library: Derivatives) -> None:
    """Gives `function` the `type_` of the wide derivative. After NeedsCopies it is of no use."""
    entry, end = function.body.entry, function.body.entry.terminator
    given = [a for a, t in zip(function.arguments, type_.inputs, strict=True) if a.type is not t]
    if any(map(is_table, given)) or any(map(is_memref, end.operands)):
        raise NeedsCopies
    for argument in given:  # a shadow has the sizes of the argument before it
        for user in list(argument.users) if is_memref(argument) else ():
            if isinstance(user, memref.DimOp):
                user.replace_operand(argument, function.arguments[argument.index - 1])
    for op in filter(_has_several_outputs, function.find(linalg.StructuredOp)):
        lower_to_loops(op, prefer_affine=True)
    variance = Variance(function, given, library.callees)
    split_mixed_ops(entry, variance, Costs(entry, function))
    remove_dead_code(function, ())
    copies = [op for op in function.walk() if op in variance.ops and op.regions]
    variance = Variance(function, given, library.callees, copies)
    loops = gather_in_loops(entry, variance, width)
    if not loops or not _is_last(loops[-1], end):
        loops += for_each(Builder.before(end), [width]).ops
    for position, (value, wide) in enumerate(zip(end.operands, type_.results, strict=True)):
        if value.type is not wide or value in variance.values or loops[-1].defines_inside(value):
            end.set_operand(position, _collect(loops[-1], value, wide))
    values = WideValues(loops, width)
    for argument in given:
        (narrow,) = Block([argument.type]).arguments
        argument.replace_uses_with(narrow)
        argument.type = type_.inputs[argument.index]
        values.widen_argument(narrow, argument)
    values.widen_crossing_values()
    function.function_type = type_
    tidy(function, library.options)


def _is_last(loop: LoopLike, end: Operation) -> bool:
    """Whether all that the function returns is at hand in `loop`."""
    later = ops_between(end.block, loop, end) if loop.block is end.block else [end]
    return all(isinstance(op, memref.DeallocOp) for op in later)


def _has_several_outputs(op: linalg.StructuredOp) -> bool:
    """In forward mode, such an op on buffers updates a primal one along with its shadow."""
    return not op.is_on_tensors and len(op.outputs) > 1


def _collect(loop: LoopLike, value: Value, type_: Type) -> Value:
    """The `value` of each lane in a tensor; or if it has the `type_` already, that of any lane."""
    b = Builder.before_end(loop.body)
    if not isinstance(type_, TensorType) or value.type is type_:
        _, result = carry(loop, placeholder(Builder.before(loop), type_))
        append_operands(loop.body.terminator, [value])
        return result
    wide, result = carry(loop, placeholder(Builder.before(loop), type_))
    lane = loop.induction_var
    if not is_tensor(value):
        append_operands(loop.body.terminator, [b.value(tensor.InsertOp(value, wide, [lane]))])
        return result
    sizes = typed_sizes(value, b)
    if None in type_.shape:  # the first lane tells the sizes
        empty = tensor.EmptyOp([type_.shape[0] or 0, *sizes], type_.element)
        (wide,) = if_else(b, compare(b, "eq", lane, 0), lambda b: [b.value(empty)], [wide])
    filled = b.value(tensor.InsertSliceOp(value, wide, lane_slice(lane, sizes)))
    append_operands(loop.body.terminator, [filled])
    return result
