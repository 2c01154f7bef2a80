"""Makes ops for the constants of LLVM IR."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.backend.importing.tokens import TextValue, name_of
from pyopt.dialects import llvm
from pyopt.dialects.llvm.arithmetic import nested_shape
from pyopt.ir import (
    I8,
    I32,
    OP_CLASSES,
    Attribute,
    Builder,
    DenseElementsAttr,
    FloatAttr,
    FloatType,
    IntegerAttr,
    IntegerType,
    Operation,
    StringAttr,
    TensorType,
    Type,
    Value,
    VectorType,
    unquote,
)
from pyopt.ir.attributes.packed import PackedElements

_PLACEHOLDERS = {"undef": llvm.UndefOp, "poison": llvm.PoisonOp}
_LONGEST_STRING = 1024  # beyond which bytes are more likely data, and shorter in hexadecimal


def as_attribute(term: TextValue) -> Attribute | None:
    """If it is a number, a string, or a vector or array of numbers."""
    type_ = term.type
    if term.kind == "number":
        return _scalar(type_, term.number)
    if term.kind == "bytes" and len(term.text) <= _LONGEST_STRING:
        return StringAttr(unquote(term.text))
    if term.kind == "bytes":
        # Python's own escapes are decoded many times faster.
        escaped = term.text[1:-1].replace("\\\\", "\\5C").replace("\\", "\\x")
        data = escaped.encode().decode("unicode_escape").encode("latin-1")
        return DenseElementsAttr(TensorType((len(data),), I8), PackedElements(data, "b"))
    shape, element = nested_shape(type_)
    if (
        term.kind != "members"
        or len(shape) != 1
        or not isinstance(element, IntegerType | FloatType)
    ):
        return None
    if any(member.kind not in ("number", *_PLACEHOLDERS) for member in term.members):
        return None
    shaped = type_ if isinstance(type_, VectorType) else TensorType(tuple(shape), element)
    return DenseElementsAttr.of(shaped, (_scalar(element, m.number) for m in term.members))


def _scalar(type_: Type, raw: int) -> IntegerAttr | FloatAttr:
    assert isinstance(type_, IntegerType | FloatType)
    return FloatAttr(type_, raw) if isinstance(type_, FloatType) else IntegerAttr(type_, raw)


def element_address(
    element: Type,
    operands: Sequence[TextValue],
    value_of: Callable[[TextValue], Value],
    flags: Sequence[str] = (),
) -> Operation:
    base, *indices = operands
    static = [
        i.number if i.kind == "number" and abs(i.number) < 2**28 else llvm.DYNAMIC_INDEX
        for i in indices
    ]
    row = next((term.type for term in operands if isinstance(term.type, VectorType)), None)
    is_scalar = not isinstance(base.type, VectorType)
    return llvm.GetElementPtrOp(
        base=value_of(base),
        dynamic_indices=[
            value_of(index)
            for index, mark in zip(indices, static, strict=True)
            if mark == llvm.DYNAMIC_INDEX
        ],
        static_indices=static,
        elem_type=element,
        no_wrap={*flags, *["nusw"] * ("inbounds" in flags)},
        result=row.with_element(base.type) if row and is_scalar else base.type,
    )


class ConstantPool:
    """Makes each constant once, at the place of `builder`. `rename` gives a symbol its name."""

    def __init__(self, builder: Builder, rename: Callable[[str], str]) -> None:
        self._builder = builder
        self._rename = rename
        self._values: dict[TextValue, Value] = {}

    def __call__(self, term: TextValue) -> Value:
        if term not in self._values:
            self._values[term] = self._make(term)
        return self._values[term]

    def _make(self, term: TextValue) -> Value:
        type_, insert = term.type, self._builder.value
        if (value := as_attribute(term)) is not None:
            return insert(llvm.ConstantOp(value=value, result=type_))
        if term.kind == "@":
            return insert(
                llvm.AddressOfOp(global_name=self._rename(name_of(term.text)), result=type_)
            )
        if term.kind == "members":
            return self._aggregate(term)
        if term.element is not None:
            return insert(element_address(term.element, term.members, self))
        if term.members:
            return insert(OP_CLASSES[f"llvm.{term.kind}"].create(map(self, term.members), [type_]))
        return insert(_PLACEHOLDERS.get(term.kind, llvm.ZeroOp)(result=type_))

    def _aggregate(self, term: TextValue) -> Value:
        type_, members = term.type, term.members
        whole = self(TextValue(type_, "undef"))
        if isinstance(type_, VectorType):
            members *= type_.num_elements // len(members)  # a splat has one
        for position, member in enumerate(map(self, members)):
            op: Operation
            if isinstance(type_, VectorType):
                lane = self(TextValue(I32, "number", number=position))
                op = llvm.InsertElementOp.create([whole, member, lane], [type_])
            else:
                op = llvm.InsertValueOp(
                    container=whole, value=member, position=[position], result=type_
                )
            whole = self._builder.value(op)
        return whole
