"""Decides where each tensor lives, and inserts the copies after which every write is in place.

A write is in place if nothing reads the old contents later. Values that go around a loop either
stay in one buffer, or are moved: the buffer is handed on, and nothing else may refer to it again.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from pyopt.analysis.memory.aliasing import underlying
from pyopt.dialects import bufferization, func, scf, tensor
from pyopt.dialects.arrays import sizes_of
from pyopt.dialects.tensor.sizes import empty_of
from pyopt.ir import (
    FALSE,
    FREE,
    WRITE,
    Block,
    BranchLike,
    Builder,
    CallLike,
    ConstantLike,
    DestinationStyle,
    LoopLike,
    Operation,
    Region,
    TensorType,
    Value,
    predecessors,
    remark,
    reverse_postorder,
)
from pyopt.ir.carried import control_operands
from pyopt.ir.declarations.structured import yields_of
from pyopt.memory.bufferize.calls import CallGraph
from pyopt.memory.bufferize.conflicts import LaterRead, Tenants
from pyopt.memory.bufferize.order import When, loop_headers
from pyopt.memory.bufferize.places import Place, Storage
from pyopt.memory.bufferize.rules import Use, bufferizers, is_tensor, use_of
from pyopt.memory.bufferize.rules.bufferization import lends_buffer
from pyopt.memory.bufferize.settings import Settings
from pyopt.memory.control_flow import RUNS_ONCE

_UNKNOWN_SIZE = 1024


class BufferPlan:
    """What the conversion needs to know besides the IR."""

    def __init__(self, calls: CallGraph) -> None:
        self.calls = calls
        # The insertions whose tile has been computed where it belongs.
        self.idle_insertions: set[Operation] = set()
        # The arguments of loop bodies that stay in the buffer of their initial value.
        self.resident: set[Value] = set()


def plan_buffers(root: Operation, settings: Settings) -> BufferPlan:
    plan = BufferPlan(CallGraph(root))
    for function in plan.calls.callees_first:
        if not function.is_declaration:
            _Planner(function, plan, settings).run()
    return plan


def _tensors(values: Sequence[Value]) -> list[tuple[int, Value]]:
    return [(index, value) for index, value in enumerate(values) if is_tensor(value)]


class _Planner:
    def __init__(self, function: func.FuncOp, plan: BufferPlan, settings: Settings) -> None:
        self._function, self._plan, self._settings = function, plan, settings
        self._is_internal = settings.crosses_functions and plan.calls.is_internal(function)
        is_named = function.sym_name in settings.copying_functions
        self._always_copies = settings.copy_before_write or is_named
        self._places = Tenants()
        self._headers: set[Block] = set()
        self._loans: dict[Value, list[bufferization.ToTensorOp]] = {}

    def run(self) -> None:
        function, buffers = self._function, {}
        for index, argument in _tensors(function.arguments):
            is_kept = function.argument_attributes(index).get("bufferization.writable") is FALSE
            buffers[index] = Storage(self._is_internal and not is_kept, is_borrowed=True)
            self._places[argument] = Place([buffers[index]])
        self._visit_region(function.body)
        written = [index for index, buffer in buffers.items() if buffer.is_written]
        self._plan.calls.contracts[function].written = written

    def _visit_region(self, region: Region) -> None:
        """The arguments of the entry block have their places."""
        self._headers.update(loop_headers(region))
        sources = predecessors(region)
        for block in reverse_postorder(region):
            if block is not region.entry:
                self._place_arguments(block, sources[block])
            for op in block.ops:
                self._visit(op)

    def _place_arguments(self, block: Block, sources: Sequence[Block]) -> None:
        offers: dict[Value, list[Place]] = {value: [] for _, value in _tensors(block.arguments)}
        if block in self._headers:
            offers = {value: [Place.fresh()] for value in offers}
        else:
            for branch in (source.terminator for source in sources):
                for passed, argument in branch.flows() if isinstance(branch, BranchLike) else ():
                    if argument in offers:
                        offers[argument].append(self._places[passed])
        if block.first is not None:
            self._places.join(offers, block.first)

    def _visit(self, op: Operation) -> None:
        if self._loans:
            self._recall_loans(op)
        if not op.regions and not any(map(is_tensor, (*op.operands, *op.results))):
            return
        match op:
            case scf.ForallOp():
                self._visit_forall(op)
            case LoopLike() if op.carried_inits:
                self._visit_loop(op)
            case scf.WhileOp():
                self._visit_while(op)
            case BranchLike() if op.successors[0] in self._headers:
                self._move_all(op)
            case tensor.InsertSliceOp():
                self._visit_insertion(op)
            case bufferization.ToTensorOp() if lends_buffer(op):
                self._places[op.result] = Place([Storage(op.writable, is_borrowed=True)])
                self._loans.setdefault(underlying(op.buffer), []).append(op)
            case bufferization.ToBufferOp() if op.read_only and self._never_changes(op.tensor):
                pass
            case CallLike() if self._settings.crosses_functions:
                self._visit_call(op)
            case func.ReturnOp() if self._settings.crosses_functions:
                self._visit_return(op)
            case _ if isinstance(op, RUNS_ONCE):
                self._visit_branches(op)
            case _:
                self._visit_by_rules(op)

    def _visit_by_rules(self, op: Operation) -> None:
        uses = {index: use_of(op, index) for index, _ in _tensors(op.operands)}
        has_rule = bufferizers.get(op) is not None
        for index, use in uses.items() if has_rule else ():
            if use in (Use.UPDATE, Use.OVERWRITE, Use.TAKE):
                self._claim(op, index, is_taken=use is Use.TAKE)
        for region in op.regions:
            for _, argument in _tensors(region.entry.arguments) if region.blocks else ():
                self._places[argument] = self._place_given_by_unknown(op)
            self._visit_region(region)
        viewed = [self._places[op.operands[i]] for i, use in uses.items() if use is Use.VIEW]
        for index, result in _tensors(op.results):
            if isinstance(op, ConstantLike):
                self._places[result] = Place.fresh(is_writable=False)
            elif not has_rule:
                self._places[result] = self._place_given_by_unknown(op)
            elif isinstance(op, DestinationStyle):
                self._places[result] = self._places[op.destinations[index]]
            else:
                self._places[result] = _view(op, Place.one_of(viewed)) if viewed else Place.fresh()

    def _place_given_by_unknown(self, op: Operation) -> Place:
        """It may be in the buffer of any tensor that `op` uses."""
        used = (value for nested in op.walk() for value in nested.operands if is_tensor(value))
        places = [self._places[value] for value in used if not op.defines_inside(value)]
        return Place.one_of([Place.fresh(is_writable=False), *places])

    def _never_changes(self, value: Value) -> bool:
        return not any(buffer.is_writable for buffer in self._places[value].buffers)

    def _recall_loans(self, op: Operation) -> None:
        """A tensor needs a copy of its memref after all, if that changes under it."""
        changed = [target for kind, target in op.effects() if kind in (WRITE, FREE)]
        for target in op.operands if None in changed else filter(None, changed):
            for loan in self._loans.get(underlying(target), ()):
                if any(self._places.later_reads(op, self._places[loan.result], is_taken=True)):
                    loan.restrict = False

    def _visit_insertion(self, op: tensor.InsertSliceOp) -> None:
        places = self._places
        source, target = places[op.source], places[op.dest].box(op)
        if source is places[op.dest].tile(op):
            self._plan.idle_insertions.add(op)
        elif self._claim(op, 1, written=target, ignored=0) and source.overlaps(target):
            self._copy(op, 0, "it overlaps the slice that it is inserted into")
        places[op.result] = places[op.dest]

    def _visit_branches(self, op: Operation) -> None:
        for region in op.regions:
            self._visit_region(region)
        offers = {
            result: [self._places[end.operands[index]] for end in yields_of(op)]
            for index, result in _tensors(op.results)
        }
        self._places.join(offers, op.next or op)

    def _visit_loop(self, op: LoopLike) -> None:
        places, carried = self._places, _tensors(op.iter_args)
        for _, argument in carried:
            places[argument] = Place.fresh()
        self._visit_region(op.regions[0])
        end = op.body.terminator
        for index, argument in carried:
            if places[end.operands[index]] is places[argument]:
                self._plan.resident.add(argument)
        for index, argument in carried:
            if argument not in self._plan.resident:
                self._claim(end, index, is_taken=True)
        self._claim_inits(op)

    def _claim_inits(self, op: LoopLike) -> None:
        first = len(control_operands(op))
        for index, argument in _tensors(op.iter_args):
            stays = argument in self._plan.resident
            self._claim(op, first + index, is_taken=not stays)
            place = self._places[op.carried_inits[index]] if stays else Place.fresh()
            self._places[op.results[index]] = place

    def _visit_forall(self, op: scf.ForallOp) -> None:
        places = self._places
        for argument in op.iter_args:
            places[argument] = Place.fresh()
        self._plan.resident.update(op.iter_args)
        for nested in op.body.ops[:-1]:
            self._visit(nested)
        shared = [places[argument] for argument in op.iter_args]
        for insertion in op.in_parallel.find(tensor.ParallelInsertSliceOp):
            source = places[insertion.source]
            if source is places[insertion.dest].tile(insertion):
                self._plan.idle_insertions.add(insertion)
            elif any(map(source.overlaps, shared)):
                self._copy(insertion, 0, "another insertion may replace it", op.in_parallel)
        self._claim_inits(op)

    def _visit_while(self, op: scf.WhileOp) -> None:
        places = self._places
        self._move_all(op)
        for _, argument in _tensors(op.before_body.arguments):
            places[argument] = Place.fresh()
        self._visit_region(op.before)
        passed = _tensors(op.condition_op.args)
        for index, value in passed:
            places[op.after_body.arguments[index]] = places[value]
        self._visit_region(op.after)
        self._move_all(op.yield_op)
        for index, value in passed:
            places[op.results[index]] = places[value]

    def _visit_call(self, op: CallLike) -> None:
        contract = self._plan.calls.contract(op)
        for index in contract.written:
            self._claim(op, index, is_taken=index not in contract.returned_in.values())
        for index, result in _tensors(op.results):
            holder = contract.returned_in.get(index)
            place = Place.fresh() if holder is None else self._places[op.operands[holder]]
            self._places[result] = place

    def _visit_return(self, op: func.ReturnOp) -> None:
        places, function = self._places, self._function
        returned_in = self._plan.calls.contracts[function].returned_in
        if self._is_internal and len(yields_of(function)) == 1:
            holders = {places[value]: index for index, value in _tensors(function.arguments)}
            for index, value in _tensors(op.operands):
                if places[value] in holders:
                    returned_in[index] = holders[places[value]]
        for index, value in _tensors(op.operands):
            if index in returned_in:
                continue
            if any(buffer.is_borrowed for buffer in places[value].buffers):
                self._copy(op, index, "its buffer belongs to someone else")
            else:
                self._claim(op, index, is_taken=True)

    def _move_all(self, op: Operation) -> None:
        for index, _ in _tensors(op.operands):
            self._claim(op, index, is_taken=True)

    def _claim(
        self,
        op: Operation,
        index: int,
        is_taken: bool = False,
        written: Place | None = None,
        ignored: int | None = None,
    ) -> bool:
        """Makes it safe for `op` to write through an operand. False if that took a copy."""
        places = self._places
        written = written or places[op.operands[index]]
        if self._always_copies:
            self._copy(op, index, "every write is to get a copy")
        elif not written.is_writable:
            self._copy(op, index, "it is read-only")
        elif any(other != ignored for other in places.operands_in(op, written, index)):
            self._copy(op, index, "another operand is in the same buffer")
        elif read := self._save_slices(op, index, places.later_reads(op, written, is_taken)):
            self._copy(op, index, f"'{read.user.name}' needs the old contents")
        else:
            for buffer in written.buffers:
                buffer.is_written = True
            return True
        return False

    def _save_slices(
        self, op: Operation, index: int, reads: Iterable[LaterRead]
    ) -> LaterRead | None:
        """Copies what is read later, if that is less than the operand. Else gives one such read."""
        whole, found = op.operands[index], []
        shares: dict[Value, float] = {}
        for read in reads:
            # A user that has been visited is settled in its place.
            is_ahead = (beside := op.block.ancestor_of(read.user)) and op.is_before(beside)
            shares[read.value] = _share(read.value, whole) if is_ahead else 1
            if read.when is not When.LATER or sum(shares.values()) >= 1:
                return read
            found.append(read)
        for value in shares:
            copy = Builder.before(op).value(bufferization.AllocTensorOp(value.type, copy=value))
            self._places[copy] = Place.fresh()
            for user, operand, _ in [read for read in found if read.value is value]:
                user.set_operand(operand, copy)
            if self._settings.remarks:
                remark(value.loc, f"copied this slice, since '{op.name}' replaces its elements")
        return None

    def _copy(
        self, op: Operation, index: int, reason: str, before: Operation | None = None
    ) -> None:
        builder, value = Builder.before(before or op), op.operands[index]
        is_void = use_of(op, index) is Use.OVERWRITE or value.defined_by(tensor.EmptyOp) is not None
        if is_void and isinstance(value.type, TensorType):
            copy = empty_of(builder, value.type, sizes_of(builder, value))
        else:
            copy = builder.value(bufferization.AllocTensorOp(value.type, copy=value))
            if self._settings.remarks:
                remark(op.loc, f"copied operand #{index} of '{op.name}', since {reason}")
        self._places[copy] = Place.fresh()
        op.set_operand(index, copy)


def _share(part: Value, whole: Value) -> float:
    """About how much of a tensor a slice of it is. An unknown size counts as large."""
    if not isinstance(part.type, TensorType) or not isinstance(whole.type, TensorType):
        return 1
    part_size, whole_size = (
        math.prod(_UNKNOWN_SIZE if size is None else size for size in type_.shape)
        for type_ in (part.type, whole.type)
    )
    return part_size / max(whole_size, 1)


def _view(op: Operation, source: Place) -> Place:
    if isinstance(op, tensor.ExtractSliceOp):
        return source.tile(op)
    is_ranked = all(isinstance(t, TensorType) for t in (op.operands[-1].type, op.result.type))
    return source if isinstance(op, tensor.CastOp) and is_ranked else source.view(op)
