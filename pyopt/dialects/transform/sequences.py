"""The control flow of transform scripts."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects.transform.handles import HANDLE, TransformOp
from pyopt.ir import (
    DICTIONARIES,
    I32,
    Attr,
    AttrKind,
    Block,
    CompileError,
    Flag,
    FunctionLike,
    IntegerAttr,
    NestedRegion,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    Results,
    SymbolRefAttr,
    Symbols,
    SymbolUser,
    Terminator,
    Type,
    Value,
    instance_of,
)

_UNMARKED = "argument #{} is consumed in the body but is not marked as such"
FAILURE_MODES = ("propagate", "suppress")
_FAILURE_MODE: AttrKind[str] = AttrKind(
    "silenceable error propagation policy",
    lambda a: isinstance(a, IntegerAttr) and a.type is I32 and a.value in (1, 2),
    lambda a: FAILURE_MODES[a.value - 1],
    lambda mode: IntegerAttr(I32, FAILURE_MODES.index(mode) + 1),
)


class YieldOp(Terminator, name="transform.yield"):
    """Ends a sequence, or one trip of `transform.foreach`, with its results."""

    handles = Operands(HANDLE)


class NamedSequenceOp(FunctionLike, name="transform.named_sequence"):
    """A script that other scripts, or the interpreter, can run by name."""

    body = NestedRegion("at most one")

    def consumes(self, index: int) -> bool:
        return self.argument_attributes(index).get("transform.consumed") is not None

    def only_reads(self, index: int) -> bool:
        return self.argument_attributes(index).get("transform.readonly") is not None

    def verify(self) -> None:
        parent = self.parent_op
        if parent is not None and "transform.with_named_sequence" not in parent.attributes:
            raise self.error(
                "expects its module to have the 'transform.with_named_sequence' attribute"
            )
        for index in range(len(self.function_type.inputs)):
            if self.only_reads(index) and self.consumes(index):
                raise self.error(f"argument #{index} cannot be both readonly and consumed")
        if self.is_declaration:
            return
        _check_steps(self, self.body.entry, self.function_type.results)
        for argument in self.arguments:
            if _is_consumed(argument) and self.only_reads(argument.index):
                raise self.error(_UNMARKED.format(argument.index))


class IncludeOp(TransformOp, SymbolUser, name="transform.include"):
    """Runs a named sequence."""

    target = Attr(instance_of(SymbolRefAttr))
    failure_propagation_mode = Attr(_FAILURE_MODE)
    arguments = Operands(HANDLE)
    arg_attrs = OptionalAttr(DICTIONARIES)
    res_attrs = OptionalAttr(DICTIONARIES)
    outputs = Results(HANDLE)

    def callee(self, symbols: Symbols) -> NamedSequenceOp:
        return _sequence_named(self, self.target, symbols)

    @property
    def consumed(self) -> Sequence[Value]:
        callee = self.callee(Symbols())
        declared = self.arguments[: len(callee.function_type.inputs)]
        return [handle for index, handle in enumerate(declared) if callee.consumes(index)]

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        signature = self.callee(symbols).function_type
        if self.operand_types != signature.inputs or len(self.outputs) != len(signature.results):
            raise self.error(f"does not match the type of the sequence, '{signature}'")
        _check_marks(self.callee(symbols))


class CollectMatchingOp(TransformOp, SymbolUser, name="transform.collect_matching"):
    """What a sequence yields for each op in the root on which it does not fail."""

    root = Operand(HANDLE)
    matcher = Attr(instance_of(SymbolRefAttr))
    outputs = Results(HANDLE)

    def callee(self, symbols: Symbols) -> NamedSequenceOp:
        return _sequence_named(self, self.matcher, symbols)

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        callee = self.callee(symbols)
        signature = callee.function_type
        if len(signature.inputs) != 1 or callee.consumes(0):
            raise self.error("expects the matcher to take one handle, and only to read it")
        _check_marks(callee)
        if len(signature.results) != len(self.outputs):
            raise self.error("expects the matcher to yield as many values as it has results")


class ForeachOp(TransformOp, name="transform.foreach"):
    """Runs its region once for each op of its handles."""

    targets = Operands(HANDLE)
    with_zip_shortest = Flag()
    outputs = Results(HANDLE)
    body = NestedRegion("one")

    @property
    def consumed(self) -> Sequence[Value]:
        pairs = zip(self.targets, self.body.entry.arguments, strict=False)
        return [target for target, argument in pairs if _is_consumed(argument)]

    def verify(self) -> None:
        if self.body.entry.argument_types != self.operand_types:
            raise self.error("expects the body to have one argument of the type of each target")
        _check_steps(self, self.body.entry, self.result_types)


def _sequence_named(user: Operation, name: SymbolRefAttr, symbols: Symbols) -> NamedSequenceOp:
    sequence = symbols.lookup(user, name)
    if not isinstance(sequence, NamedSequenceOp):
        raise user.error("does not reference a named transform sequence")
    return sequence


def _check_marks(callee: NamedSequenceOp) -> None:
    """Its callers go by the marks. An entry point may leave them out."""
    for argument in () if callee.is_declaration else callee.arguments:
        if _is_consumed(argument) and not callee.consumes(argument.index):
            raise callee.error(_UNMARKED.format(argument.index))


def _is_consumed(handle: Value) -> bool:
    return any(isinstance(user, TransformOp) and handle in user.consumed for user in handle.users)


def _check_steps(owner: Operation, block: Block, results: Sequence[Type]) -> None:
    for op in block.ops[:-1]:
        if not isinstance(op, TransformOp):
            error = owner.error("expects its children to be steps of a script")
            raise error.with_note(op.loc, "this op is not one")
    if not isinstance(block.terminator, YieldOp):
        raise owner.error("expects 'transform.yield' as its terminator")
    if block.terminator.operand_types != tuple(results):
        message = f"expected the operands to match the results of '{owner.name}'"
        raise CompileError(block.terminator.loc, message)
