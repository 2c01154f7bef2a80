"""Replaces tensors with the buffers that planning has chosen for them."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.build.buffers import as_type
from pyopt.dialects import arith, bufferization, func, memref, scf
from pyopt.dialects.arrays import cast_to
from pyopt.dialects.scf.parallel import statement_of
from pyopt.ir import (
    ANY_TENSOR,
    Attribute,
    Block,
    BranchLike,
    Builder,
    CallLike,
    FunctionType,
    LoopLike,
    MemRefType,
    Operation,
    Region,
    ReturnLike,
    Rewriter,
    Symbols,
    SymbolTable,
    Type,
    Value,
    predecessors,
    reverse_postorder,
)
from pyopt.ir.carried import control_operands, drop_carried, drop_yielded
from pyopt.ir.declarations.structured import yields_of
from pyopt.memory.buffer_types import buffer_type, common_type, with_any_strides
from pyopt.memory.bufferize.order import loop_headers
from pyopt.memory.bufferize.planning import BufferPlan
from pyopt.memory.bufferize.rules import bufferizers, is_tensor
from pyopt.memory.bufferize.settings import Settings
from pyopt.memory.control_flow import RUNS_ONCE


def fit_operands(op: Operation, types: Sequence[Type], first: int = 0) -> None:
    """Casts or copies the operands from number `first` on, so that they have these types."""
    builder = Builder.before(op)
    for index, type_ in enumerate(types, first):
        if op.operands[index].type is not type_:
            op.set_operand(index, as_type(builder, op.operands[index], type_))


class Converter:
    """Converts function bodies. Each op is met after its operands have become memrefs."""

    def __init__(self, plan: BufferPlan, settings: Settings) -> None:
        self._plan, self._settings = plan, settings
        self._symbols = Symbols()
        self._globals: dict[tuple[Operation, Attribute], memref.GlobalOp] = {}
        # The types that the operands of ops had as tensors, for those ops that had any.
        self._tensor_types: dict[Operation, tuple[Type, ...]] = {}
        self.calls: dict[func.FuncOp, list[Operation]] = {}  # by callee; operands yet to be fitted
        self.received: list[Value] = []  # the new buffers that calls give

    def convert_body(self, function: func.FuncOp, inputs: Sequence[Type]) -> None:
        self._note_tensor_users(function)
        for argument, type_ in zip(function.arguments, inputs, strict=True):
            argument.type = type_
        self._convert_region(function.body)

    def convert_behind_signature(self, function: func.FuncOp) -> None:
        """Leaves the arguments, results and calls of the function on tensors."""
        self._note_tensor_users(function)
        self._convert_regions(function)

    def _note_tensor_users(self, function: func.FuncOp) -> None:
        for op in function.walk():
            if any(map(is_tensor, op.operands)):
                self._tensor_types[op] = op.operand_types

    def _convert_region(self, region: Region) -> None:
        """The arguments of the entry block have been seen to."""
        headers, sources = loop_headers(region), predecessors(region)
        blocks = reverse_postorder(region)
        for block in blocks:
            if block in headers:
                _retype(block.arguments)
            elif block is not region.entry:
                _retype_as_passed(block, sources[block])
            for op in block.ops:
                self._convert(op)
        for branch in (block.terminator for block in blocks if block.successors):
            if isinstance(branch, BranchLike):
                _fit_successor_operands(branch)

    def _wrap_as_buffers(self, values: Sequence[Value], builder: Builder) -> None:
        """Lets the users of tensors that stay tensors have read-only buffers."""
        for value in filter(is_tensor, values):
            type_ = buffer_type(value.type)
            if self._settings.unknown_layouts != "identity-layout-map":
                type_ = with_any_strides(type_)
            users = list(value.users)
            buffer = builder.value(bufferization.ToBufferOp(value, type_, read_only=True))
            for user in users:
                user.replace_operand(value, buffer)

    def _convert(self, op: Operation) -> None:
        has_tensors = op in self._tensor_types or any(map(is_tensor, op.results))
        crosses_functions = self._settings.crosses_functions
        if isinstance(op, LoopLike) and op.carried_inits and has_tensors:
            self._convert_loop(op)
        elif isinstance(op, scf.WhileOp):
            self._convert_while(op)
        elif isinstance(op, RUNS_ONCE):
            self._convert_branches(op)
        elif not has_tensors or _only_forwards(op):
            self._convert_regions(op)
        elif op in self._plan.idle_insertions:
            Rewriter.before(op).replace(op, op.operands[1:2] if op.results else ())
        elif isinstance(op, arith.ConstantOp):
            self._convert_constant(op)
        elif isinstance(op, CallLike) and crosses_functions:
            self._convert_call(op)
        elif (rule := bufferizers.get(op)) is not None:
            self._convert_regions(op)
            rule(op, Rewriter.before(statement_of(op)))
        elif not (isinstance(op, func.ReturnOp) and crosses_functions):
            self._leave_on_tensors(op)

    def _convert_regions(self, op: Operation) -> None:
        for region in op.regions:
            if region.blocks and any(map(is_tensor, region.entry.arguments)):
                self._expect_to_stay(op)
                entry = region.entry
                self._wrap_as_buffers(entry.arguments, Builder(entry, entry.first, op.loc))
            self._convert_region(region)

    def _expect_to_stay(self, op: Operation) -> None:
        is_boundary = isinstance(op, CallLike | func.FuncOp | func.ReturnOp)
        if not is_boundary and not self._settings.allows_unknown_ops:
            raise op.error("was not bufferized: there is no rule for it on these tensors")

    def _leave_on_tensors(self, op: Operation) -> None:
        self._expect_to_stay(op)
        builder = Builder.before(op)
        for index, type_ in enumerate(self._tensor_types.get(op, ())):
            if isinstance(type_, ANY_TENSOR):
                op.set_operand(
                    index, builder.value(bufferization.ToTensorOp(op.operands[index], type_))
                )
        self._convert_regions(op)
        self._wrap_as_buffers(op.results, Builder.after(op))

    def _convert_constant(self, op: arith.ConstantOp) -> None:
        module, type_ = op.enclosing(SymbolTable), buffer_type(op.result.type)
        assert module is not None and isinstance(type_, MemRefType)
        if (module, op.value) not in self._globals:
            name = "x".join(map(str, (*type_.shape, type_.element)))
            stored = memref.GlobalOp(f"__constant_{name}", type_, op.value, constant=True)
            stored.loc = op.loc
            self._symbols.add(module, stored, module.regions[0].entry.first)
            self._globals[module, op.value] = stored
        name = self._globals[module, op.value].sym_name
        Rewriter.before(op).replace(op, memref.GetGlobalOp(name, type_))

    def _convert_call(self, op: CallLike) -> None:
        builder, returned_in = Builder.after(op), self._plan.calls.contract(op).returned_in
        for index, holder in returned_in.items():
            buffer, type_ = op.operands[holder], buffer_type(op.results[index].type)
            if isinstance(buffer.type, MemRefType) and isinstance(type_, MemRefType):
                type_ = buffer.type.replace(shape=type_.shape)
            op.results[index].replace_uses_with(cast_to(builder, buffer, type_))
        if returned_in:
            op.attributes.pop("res_attrs", None)
        op.erase_results(returned_in)
        self.received += _retype(op.results)
        if isinstance(op, func.CallOp):
            self.calls.setdefault(self._plan.calls.callee(op), []).append(op)
        else:
            fit_operands(op, op.operands[0].type_as(FunctionType).inputs, 1)

    def _convert_loop(self, op: LoopLike) -> None:
        resident = [i for i, value in enumerate(op.iter_args) if value in self._plan.resident]
        drop_carried(op, resident)
        _retype([*op.iter_args, *op.results])
        self._convert_region(op.regions[0])
        fit_operands(op, op.result_types, len(control_operands(op)))
        fit_operands(op.body.terminator, op.result_types)

    def _convert_while(self, op: scf.WhileOp) -> None:
        _retype(op.before_body.arguments)
        self._convert_region(op.before)
        for index, passed in enumerate(op.condition_op.args):
            op.after_body.arguments[index].type = op.results[index].type = passed.type
        self._convert_region(op.after)
        for source in (op, op.yield_op):
            fit_operands(source, op.before_body.argument_types)

    def _convert_branches(self, op: Operation) -> None:
        self._convert_regions(op)
        ends, known = yields_of(op), []
        for result in [result for result in op.results if is_tensor(result)]:
            yielded = [end.operands[result.index] for end in ends]
            result.type = common_type([v.type for v in yielded] or [buffer_type(result.type)])
            if len(set(yielded)) == 1 and not op.defines_inside(yielded[0]):
                result.replace_uses_with(yielded[0])
                known.append(result.index)
        for end in ends:
            fit_operands(end, op.result_types)
        drop_yielded(op, known)


def _only_forwards(op: Operation) -> bool:
    """Whether it is a terminator whose operands the op around it, or the region, takes care of."""
    is_known = isinstance(op.parent_op, (*RUNS_ONCE, LoopLike, scf.WhileOp))
    return isinstance(op, BranchLike | scf.ConditionOp) or (isinstance(op, ReturnLike) and is_known)


def _retype(values: Sequence[Value]) -> list[Value]:
    """Makes the tensors among `values` contiguous memrefs, and gives them."""
    tensors = list(filter(is_tensor, values))
    for value in tensors:
        value.type = buffer_type(value.type)
    return tensors


def _retype_as_passed(block: Block, sources: Sequence[Block]) -> None:
    branches = [b.terminator for b in sources if isinstance(b.terminator, BranchLike)]
    for argument in filter(is_tensor, block.arguments):
        flows = (flow for branch in branches for flow in branch.flows())
        if not (passed := [source.type for source, target in flows if target is argument]):
            raise sources[0].terminator.error("was not bufferized: it is not a known branch")
        argument.type = common_type(passed)


def _fit_successor_operands(branch: BranchLike) -> None:
    builder = Builder.before(branch)
    for index, successor in enumerate(branch.successors):
        pairs = zip(branch.successor_operands(index), successor.argument_types, strict=True)
        fitted = [as_type(builder, value, type_) for value, type_ in pairs]
        branch.set_successor_operands(index, fitted)
