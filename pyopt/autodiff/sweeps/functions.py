"""Turns a copy of a function into its derivative: its signature, and the sweeps in its body."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pyopt.analysis.memory.aliasing import Aliases, Origin, is_memref, underlying
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.conflicts import find_conflicts
from pyopt.autodiff.analysis.dropped import check_globals_of_rules
from pyopt.autodiff.analysis.races import mark_races
from pyopt.autodiff.context import Context, Derivatives
from pyopt.autodiff.overlaps import Hazards
from pyopt.autodiff.prepare.function import prepare
from pyopt.autodiff.shadows import fill_with_zeros, is_table
from pyopt.autodiff.sweeps import lanes
from pyopt.autodiff.sweeps.forward import ForwardSweep
from pyopt.autodiff.sweeps.frames import (
    Frames,
    is_better_in_frames,
    needed_by,
    receive,
    repeated_with_frame,
)
from pyopt.autodiff.sweeps.reverse import ReverseSweep
from pyopt.autodiff.sweeps.spares import zeros_laid_out_like
from pyopt.autodiff.tape.stacks import Stack
from pyopt.dialects import func, memref
from pyopt.dialects.enzyme import ACTIVE, DUPLICATED, Request, is_returned, widened
from pyopt.ir import (
    Block,
    BlockArgument,
    Builder,
    CompileError,
    DictAttr,
    FunctionType,
    MemRefType,
    Type,
    Value,
)
from pyopt.ir.carried import append_operands


class Derivative:
    """Rewrites `function` in place.

    A callee's derivative is called only by other derivatives. It takes each lane as an argument of
    its own, and gives its tangents after all primal results.
    """

    def __init__(
        self, function: func.FuncOp, request: Request, library: Derivatives, is_callee: bool
    ) -> None:
        self._function, self._request, self._is_callee = function, request, is_callee
        self.hazards = Hazards([], [])
        self._spares: list[memref.DeallocOp] = []
        self.context = Context(function, request, self._prepare(library), library, is_callee)
        self._entry = function.body.entry
        self._arguments = list(zip(function.arguments, request.activity, strict=True))
        self._attributes: dict[Value, DictAttr] = {
            argument: function.argument_attributes(argument.index)
            for argument in function.arguments
        }
        # What has to run after everything else; it is built at the end of this detached block.
        self._epilogue = Builder(Block(), loc=function.loc)
        self._start = Builder(self._entry, self._entry.first, function.loc)

    def _prepare(self, library: Derivatives) -> Activity:
        function, request, callees = self._function, self._request, library.callees

        def analyse() -> Activity:
            return Activity(function, request, callees, self._is_callee)

        activity = prepare(function, request, library, analyse, self._is_callee)
        if not self._is_callee:
            check_globals_of_rules(function, activity, callees, request.mode)
            self.hazards.conflicts.extend(find_conflicts(function, request, activity, callees))
        return activity

    @property
    def _outputs(self) -> list[tuple[Value, str]]:
        return list(zip(self._entry.terminator.operands, self._request.ret_activity, strict=True))

    def forward(self) -> None:
        self._add_tangent_arguments()
        sweep = ForwardSweep(self.context)
        sweep.run(self._entry)
        b, aliases = Builder.before_end(self._entry), Aliases()
        results: list[Value] = []
        trailing: list[Value] = []
        for value, kind in self._outputs:
            results += [value] if is_returned(kind) else []
            if kind in DUPLICATED:
                tangents = [lane.of(value, b) for lane in sweep.lanes]
                if self._is_callee:
                    trailing += tangents
                else:
                    results.append(lanes.pack(b, tangents))
            elif is_memref(value) and _is_fresh(value, aliases):
                for lane in sweep.lanes if value in self.context.activity else ():
                    b.insert(memref.DeallocOp(lane.tangents[value]))
        self._keep_spares_to_the_end([*results, *trailing])
        self._return(self._function, [*results, *trailing])

    def reverse(self) -> None:
        sweep = self._reverse_sweep(Builder.before_end(self._entry), is_split=False)
        width = self._request.width
        for value, kind in self._outputs:
            if kind in ACTIVE:
                seed = self._entry.add_argument(widened(value.type, width))
                seeds = lanes.unpack(sweep.b, seed, value.type, width)
                for lane, adjoint in zip(sweep.lanes, seeds, strict=True):
                    lane.add(value, adjoint)
        sweep.run()
        gradients = [
            lanes.pack(sweep.b, [lane.take_or_zero(argument) for lane in sweep.lanes])
            for argument, kind in self._arguments
            if kind in ACTIVE
        ]
        primals = [value for value, kind in self._outputs if is_returned(kind)]
        self._return(self._function, [*primals, *gradients])

    def split(
        self, reverse: func.FuncOp, lasting: Collection[int], is_recursive: bool
    ) -> tuple[list[int], list[Type]]:
        """The function becomes the forward half, and the empty `reverse` the other.

        Gives what is repeated and kept.
        """
        context, entry = self.context, reverse.body.entry
        context.lasting = [self._entry.arguments[position] for position in lasting]
        context.is_recursive = is_recursive
        end = Builder(entry, loc=reverse.loc).insert(func.ReturnOp())
        sweep = self._reverse_sweep(Builder.before(end), is_split=True)
        for value, kind in self._outputs:
            for lane in sweep.lanes if kind in ACTIVE else ():
                lane.add(value, entry.add_argument(value.type))
        sweep.run()
        active = [argument for argument, kind in self._arguments if kind in ACTIVE]
        end.set_operands([lane.take_or_zero(value) for value in active for lane in sweep.lanes])
        for op in self._epilogue.block.ops:
            op.move_before(end)
        # Returned first, so that they follow an allocation that moves to the stack.
        buffers = [value for value, kind in self._outputs if kind in DUPLICATED]
        shadows = [lane.shadows[buffer] for buffer in buffers for lane in sweep.lanes]
        append_operands(self._entry.terminator, shadows)
        if is_recursive or is_better_in_frames(needed_by(reverse)):
            stack = context.given_stack()
            repeated = repeated_with_frame(self._request, lasting)
            again = receive(reverse, [self._entry.arguments[n] for n in repeated])
            kept = [Frames(self._function, reverse, stack, Stack(*again[-2:])).push()]
        else:
            needed = needed_by(reverse)
            given = [argument for argument in self._entry.arguments if argument in needed]
            repeated, kept = [a.index for a in given], [v for v in needed if v not in given]
            again = receive(reverse, [*given, *kept])
        for position, twin in zip(repeated, again, strict=False):
            self._attributes[twin] = self._attributes.get(
                self._entry.arguments[position], DictAttr(())
            )
        self._update_signature(reverse)
        self._return(self._function, [*self._entry.terminator.operands, *kept])
        return repeated, [value.type for value in kept]

    def _reverse_sweep(self, b: Builder, is_split: bool) -> ReverseSweep:
        mark_races(self.context)
        self._add_tangent_arguments()
        ForwardSweep(self.context).run(self._entry)
        return ReverseSweep(self.context, self._entry.ops[:-1], b, is_split)

    def _add_tangent_arguments(self) -> None:
        context, b = self.context, self._start
        for argument, kind in self._arguments:
            if kind in DUPLICATED:
                tangents = self._tangent_arguments(argument)
            elif argument in context.activity and is_memref(argument):
                tangents = [self._spare_shadow(argument) for _ in context.tangents]
            else:
                continue
            for lane, tangent in zip(context.tangents, tangents, strict=True):
                if argument in context.activity:
                    lane[argument] = tangent
        self._update_signature(self._function)  # alias analysis reads the arguments' attributes
        for name in () if self._is_callee else context.activity.written_globals:
            primal = context.callees.global_named(name)
            for number in range(self._request.width):
                shadow = context.library.shadow_global(primal, number, self._request.mode)
                fill_with_zeros(b, b.value(memref.GetGlobalOp(shadow, primal.type)))

    def _tangent_arguments(self, primal: BlockArgument) -> Sequence[Value]:
        width = self._request.width
        types = [primal.type] * width if self._is_callee else [widened(primal.type, width)]
        added = [
            self._entry.add_argument(t, primal.loc, primal.index + n)
            for n, t in enumerate(types, 1)
        ]
        for argument in added:
            argument.name = primal.name and f"d_{primal.name}"
            noalias = self._attributes[primal].get("llvm.noalias")
            self._attributes[argument] = DictAttr.of({"llvm.noalias": noalias} if noalias else {})
        if self._is_callee:
            return added
        if is_memref(primal):
            on_device = width > 1 and self.context.callees.uses_device(self.context.function)
            shadows = lanes.shadow_lanes(
                self._start, self._epilogue, added[0], primal, width, on_device
            )
            if underlying(shadows[0]) is not added[0]:
                self._note_copied_shadow([a for a, _ in self._arguments].index(primal))
            return shadows
        return lanes.unpack(self._start, added[0], primal.type, width)

    def _spare_shadow(self, argument: Value) -> Value:
        """For a constant argument that is a work array, or may stand where an active one does."""
        if is_table(argument) or not isinstance(argument.type, MemRefType):
            raise CompileError(
                argument.loc, "this argument is mixed with active memory; make it enzyme_dup"
            )
        shadow, allocation = zeros_laid_out_like(self._start, argument)
        self._spares.append(self._epilogue.insert(memref.DeallocOp(allocation)))
        return shadow

    def _keep_spares_to_the_end(self, results: Sequence[Value]) -> None:
        """In forward mode a shadow would be freed or returned along with its buffer."""
        aliases = Aliases()
        for free in self._spares:
            for view in aliases.views(free.memref):
                if view in results:
                    raise self._function.error(
                        "returns an enzyme_const argument as enzyme_dup; make both the same"
                    )
                for user in [u for u in view.users if isinstance(u, memref.DeallocOp)]:
                    if user is not free and len(aliases.roots(view)) == 1:
                        user.erase()

    def _note_copied_shadow(self, number: int) -> None:
        """Copies of one shadow would overwrite each other, even if its buffer is only read."""
        self.hazards.copied.append(number)
        for other, (argument, kind) in enumerate(self._arguments):
            pair = min(number, other), max(number, other)
            is_rival = other != number and kind in DUPLICATED and is_memref(argument)
            if is_rival and self._request.mode == "reverse" and pair not in self.hazards.conflicts:
                self.hazards.conflicts.append(pair)

    def _return(self, function: func.FuncOp, results: Sequence[Value]) -> None:
        entry = function.body.entry
        for op in self._epilogue.block.ops:
            op.move_before(entry.terminator)
        entry.terminator.set_operands(results)
        self._update_signature(function)

    def _update_signature(self, function: func.FuncOp) -> None:
        entry = function.body.entry
        function.function_type = FunctionType(entry.argument_types, entry.terminator.operand_types)
        attributes = tuple(self._attributes.get(a, DictAttr(())) for a in entry.arguments)
        function.arg_attrs = attributes if any(a.entries for a in attributes) else None
        function.res_attrs = None


def _is_fresh(buffer: Value, aliases: Aliases) -> bool:
    return all(origin is Origin.ALLOCATION for origin in aliases.roots(buffer).values())
