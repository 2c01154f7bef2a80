"""Lends a tensor to a callee that reads parts of it, as a buffer.

As a value it would be kept whole for each call, and each call would give a whole gradient.
"""

from __future__ import annotations

from functools import cache

from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.boxes import boxed_type
from pyopt.autodiff.marks import BORROWED, is_inactive
from pyopt.build.buffers import allocate
from pyopt.build.values import tensor_of, typed_sizes
from pyopt.dialects import bufferization, func, memref, tensor
from pyopt.dialects.arrays import cast_to
from pyopt.ir import (
    BF16,
    F16,
    UNIT,
    Builder,
    FunctionType,
    Rewriter,
    TensorType,
    Value,
)

_READS_A_PART = tensor.ExtractOp | tensor.ExtractSliceOp | tensor.DimOp


class Borrowers:
    """Versions of the module's functions that take buffers in place of such tensors."""

    def __init__(self, callees: Callees) -> None:
        self._callees = callees
        self._versions: dict[func.FuncOp, func.FuncOp] = {}

    def lend_tensors(self, function: func.FuncOp) -> None:
        """For a function that is about to be reversed, and has only the calls that stay."""
        lent = cache(_lend)
        for call in function.find(func.CallOp):
            callee = self._callees.callee(call)
            is_open = self._callees.is_differentiated(call, "reverse")
            if is_open and (borrowed := list(map(_is_borrowed, callee.arguments))).count(True):
                pairs = zip(call.arguments, borrowed, strict=True)
                call.arguments = [lent(value) if is_lent else value for value, is_lent in pairs]
                call.callee, call.arg_attrs = self._version(callee).sym_name, None
        for op in function.find(bufferization.ToTensorOp):
            if BORROWED in op.attributes:
                _read_in_place(op)

    def original(self, function: func.FuncOp) -> func.FuncOp:
        return next((old for old, new in self._versions.items() if new is function), function)

    def _version(self, callee: func.FuncOp) -> func.FuncOp:
        if callee not in self._versions:
            self._versions[callee] = version = func.private_copy(
                callee, "borrowing_", self._callees.symbols
            )
            entry = version.body.entry
            b = Builder(entry, entry.first, callee.loc)
            for argument in list(filter(_is_borrowed, version.arguments)):
                users, type_ = list(argument.users), argument.type_as(TensorType)
                argument.type = boxed_type(type_)
                view = b.insert(bufferization.ToTensorOp(argument, type_, restrict=True))
                view.attributes[BORROWED] = UNIT
                for user in users:
                    user.replace_operand(argument, view.result)
            version.function_type = FunctionType(entry.argument_types, callee.function_type.results)
        return self._versions[callee]


def _is_borrowed(argument: Value) -> bool:
    """A buffer of 16-bit floats would sum its adjoints in 16 bits."""
    type_ = argument.type
    if not isinstance(type_, TensorType) or type_.encoding or type_.element in (F16, BF16):
        return False
    users = argument.users
    is_partial = all(isinstance(user, _READS_A_PART | func.CallOp) for user in users)
    return bool(type_.rank and users) and is_partial and not any(map(is_inactive, users))


def _lend(value: Value) -> Value:
    """One copy serves all calls, and lasts as long as the tensor."""
    if (view := value.defined_by(bufferization.ToTensorOp)) and BORROWED in view.attributes:
        return view.buffer
    sizes = typed_sizes(value, b := Builder.after_definition(value))
    buffer = allocate(b, sizes, value.type_as(TensorType).element)
    b.insert(bufferization.MaterializeInDestinationOp(value, buffer))
    Builder.before_end(value.block).insert(memref.DeallocOp(buffer))
    return cast_to(b, buffer, boxed_type(value.type))


def _read_in_place(view: bufferization.ToTensorOp) -> None:
    buffer = view.buffer
    for user in list(view.result.users):
        r = Rewriter.before(user)
        if is_inactive(user):
            continue
        if isinstance(user, tensor.ExtractOp):
            r.replace(user, memref.LoadOp(buffer, user.indices))
        elif isinstance(user, tensor.DimOp):
            r.replace(user, memref.DimOp(buffer, user.index))
        elif isinstance(user, tensor.ExtractSliceOp):
            part = r.value(memref.SubViewOp(buffer, *user.slice, dropped=user.dropped_dims))
            r.replace(user, cast_to(r, tensor_of(r, part), user.result.type))
    r = Rewriter.before(view)
    r.erase(view) if view.is_unused else r.replace(view, tensor_of(r, buffer))
