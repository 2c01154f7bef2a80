"""Custom syntax of the vector dialect."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import vector
from pyopt.ir import (
    INDEX,
    AffineMap,
    ArrayAttr,
    Attribute,
    DictAttr,
    Mixed,
    Operation,
    ShapedType,
    StringAttr,
    Type,
    Value,
    VectorType,
    quote,
    split_mixed,
)
from pyopt.syntax import (
    Attrs,
    Printer,
    Reader,
    Token,
    expect_type,
    print_cast,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.arith import checked_flags, print_flags_and_attrs

_CONTRACTION_TRAITS = ("indexing_maps", "iterator_types", "kind")
_MOST_RESULTS = 2**20

shape("CAST_OP", vector.Conversion, vector.ExtractStridedSliceOp)(print_cast)


def _vector(type_: Type) -> VectorType:
    return expect_type(type_, VectorType, "vector type")


def _optional(r: Reader, name: Token | None, type_: Type) -> Value | None:
    return None if name is None else r.use(name, type_)


@rule
def vector_extract_op(
    r: Reader, _: type, source: Token, position: list[Mixed], attrs: Attrs, part: Type, whole: Type
) -> Operation:
    static, dynamic = split_mixed(position)
    op = vector.ExtractOp.build(
        source=r.use(source, whole), dynamic_position=dynamic, static_position=static, result=part
    )
    return with_attrs(op, attrs)


@shape("VECTOR_EXTRACT_OP", vector.ExtractOp)
def print_extract(op: vector.ExtractOp, p: Printer) -> str:
    head = f" {p.value(op.source)}[{p.mixed(op.position)}]{p.attrs(op, 'static_position')}"
    return f"{head} : {p.type_of(op.result)} from {p.type_of(op.source)}"


@rule
def vector_insert_op(
    r: Reader,
    _: type,
    value: Token,
    dest: Token,
    position: list[Mixed],
    attrs: Attrs,
    part: Type,
    whole: Type,
) -> Operation:
    return with_attrs(vector.InsertOp(r.use(value, part), r.use(dest, whole), position), attrs)


@shape("VECTOR_INSERT_OP", vector.InsertOp)
def print_insert(op: vector.InsertOp, p: Printer) -> str:
    head = f" {p.values(op.operands[:2])} [{p.mixed(op.position)}]{p.attrs(op, 'static_position')}"
    return f"{head} : {p.type_of(op.value_to_store)} into {p.type_of(op.dest)}"


@rule
def vector_insert_slice_op(
    r: Reader,
    cls: type[Operation],
    value: Token,
    dest: Token,
    attrs: Attrs,
    part: Type,
    whole: Type,
) -> Operation:
    return cls.create(r.uses([value, dest], [part, whole]), [whole], attrs)


@shape("VECTOR_INSERT_SLICE_OP", vector.InsertStridedSliceOp)
def print_insert_slice(op: vector.InsertStridedSliceOp, p: Printer) -> str:
    head = f" {p.values(op.operands)}{p.attrs(op)}"
    return f"{head} : {p.type_of(op.value_to_store)} into {p.type_of(op.dest)}"


@rule
def vector_from_elements_op(
    r: Reader, cls: type[Operation], elements: list[Token], attrs: Attrs, type_: Type
) -> Operation:
    return cls.create(r.uses(elements, _vector(type_).element), [type_], attrs)


@rule
def vector_from_indices_op(
    r: Reader, cls: type[Operation], bounds: list[Token], attrs: Attrs, type_: Type
) -> Operation:
    return cls.create(r.uses(bounds, INDEX), [type_], attrs)


@shape("VECTOR_FROM_ELEMENTS_OP", vector.FromElementsOp)
@shape("VECTOR_FROM_INDICES_OP", vector.CreateMaskOp, vector.StepOp)
def print_from_scalars(op: Operation, p: Printer) -> str:
    operands = f" {p.values(op.operands)}" if op.operands else ""
    return f"{operands}{p.attrs(op)} : {p.type_of(op.result)}"


@rule
def vector_to_elements_op(
    r: Reader, _: type, source: Token, attrs: Attrs, type_: Type
) -> Operation:
    if _vector(type_).num_elements > _MOST_RESULTS:
        raise ValueError(f"cannot split a vector of more than {_MOST_RESULTS} elements")
    return with_attrs(vector.ToElementsOp(r.use(source, type_)), attrs)


@shape("VECTOR_TO_ELEMENTS_OP", vector.ToElementsOp)
def print_to_elements(op: vector.ToElementsOp, p: Printer) -> str:
    return f" {p.value(op.source)}{p.attrs(op)} : {p.type_of(op.source)}"


@rule
def vector_shuffle_op(
    r: Reader,
    _: type,
    v1: Token,
    v2: Token,
    mask: list[int],
    attrs: Attrs,
    first: Type,
    second: Type,
) -> Operation:
    if not mask:
        raise ValueError("'vector.shuffle' op invalid mask length")
    return with_attrs(vector.ShuffleOp(r.use(v1, _vector(first)), r.use(v2, second), mask), attrs)


@shape("VECTOR_SHUFFLE_OP", vector.ShuffleOp)
def print_shuffle(op: vector.ShuffleOp, p: Printer) -> str:
    head = f" {p.values(op.operands)} [{p.mixed(op.mask)}]{p.attrs(op, 'mask')}"
    return f"{head} : {p.types_of(op.operands)}"


@rule
def vector_transpose_op(
    r: Reader,
    cls: type[Operation],
    value: Token,
    order: list[int],
    attrs: Attrs,
    source: Type,
    target: Type,
) -> Operation:
    return with_attrs(
        cls.build(vector=r.use(value, source), permutation=order, result=target), attrs
    )


@shape("VECTOR_TRANSPOSE_OP", vector.TransposeOp)
def print_transpose(op: vector.TransposeOp, p: Printer) -> str:
    head = f" {p.value(op.vector)}, [{p.mixed(op.permutation)}]{p.attrs(op, 'permutation')}"
    return f"{head} : {p.type_of(op.vector)} to {p.type_of(op.result)}"


@rule
def vector_constant_mask_op(
    r: Reader, _: type, sizes: list[int], attrs: Attrs, type_: Type
) -> Operation:
    return with_attrs(vector.ConstantMaskOp(type_, sizes), attrs)


@shape("VECTOR_CONSTANT_MASK_OP", vector.ConstantMaskOp)
def print_constant_mask(op: vector.ConstantMaskOp, p: Printer) -> str:
    return (
        f" [{p.mixed(op.mask_dim_sizes)}]{p.attrs(op, 'mask_dim_sizes')} : {p.type_of(op.result)}"
    )


@rule
def vector_kind_attr(r: Reader, kind: Attribute) -> str:
    if not isinstance(kind, vector.CombiningKindAttr):
        raise ValueError(f"expected a combining kind, but found '{kind}'")
    return kind.value


@rule
def vector_reduction_op(
    r: Reader,
    cls: type[Operation],
    kind: str,
    value: Token,
    acc: Token | None,
    flags: Attrs,
    attrs: Attrs,
    source: Type,
    target: Type,
) -> Operation:
    op = cls.build(
        kind=kind, vector=r.use(value, source), acc=_optional(r, acc, target), result=target
    )
    return with_attrs(op, attrs | checked_flags(cls, flags))


@shape("VECTOR_REDUCTION_OP", vector.ReductionOp)
def print_reduction(op: vector.ReductionOp, p: Printer) -> str:
    head = f" <{op.kind}>, {p.values(op.operands)}{print_flags_and_attrs(op, p, 'kind')}"
    return f"{head} : {p.type_of(op.vector)} into {p.type_of(op.result)}"


@rule
def vector_multi_reduction_op(
    r: Reader,
    _: type,
    kind: str,
    value: Token,
    acc: Token,
    attrs: Attrs,
    dims: list[int],
    source: Type,
    target: Type,
) -> Operation:
    return with_attrs(
        vector.MultiDimReductionOp(kind, r.use(value, source), r.use(acc, target), dims), attrs
    )


@shape("VECTOR_MULTI_REDUCTION_OP", vector.MultiDimReductionOp)
def print_multi_reduction(op: vector.MultiDimReductionOp, p: Printer) -> str:
    head = f" <{op.kind}>, {p.values(op.operands)}{p.attrs(op, 'kind', 'reduction_dims')}"
    return f"{head} [{p.mixed(op.reduction_dims)}] : {p.type_of(op.source)} to {p.type_of(op.acc)}"


@rule
def vector_outer_product_op(
    r: Reader,
    _: type,
    lhs: Token,
    rhs: Token,
    acc: Token | None,
    attrs: Attrs,
    left: Type,
    right: Type,
) -> Operation:
    accumulator = _optional(r, acc, vector.OuterProductOp.product_type(_vector(left), right))
    return with_attrs(
        vector.OuterProductOp(r.use(lhs, left), r.use(rhs, right), accumulator), attrs
    )


@shape("VECTOR_OUTER_PRODUCT_OP", vector.OuterProductOp)
def print_outer_product(op: vector.OuterProductOp, p: Printer) -> str:
    attrs = p.attrs(op, "kind") if op.acc is None else p.dictionary(sorted(op.attributes.items()))
    return f" {p.values(op.operands)}{attrs} : {p.types_of(op.operands[:2])}"


@rule
def vector_aliased_traits(r: Reader, traits: Attribute) -> Attrs:
    if not isinstance(traits, DictAttr):
        raise ValueError(f"expected a dictionary, but found '{traits}'")
    return dict(traits.entries)


@rule
def vector_contract_op(
    r: Reader,
    cls: type[Operation],
    traits: Attrs,
    lhs: Token,
    rhs: Token,
    acc: Token,
    attrs: Attrs,
    factors: list[Type],
    result: Type,
) -> Operation:
    attrs = traits | attrs
    if isinstance(words := attrs.get("iterator_types"), ArrayAttr):
        kinds = (
            vector.IteratorTypeAttr(w.value) if isinstance(w, StringAttr) else w
            for w in words.elements
        )
        attrs["iterator_types"] = ArrayAttr(tuple(kinds))
    return cls.create(r.uses([lhs, rhs, acc], [*factors[:2], result]), [result], attrs)


@shape("VECTOR_CONTRACT_OP", vector.ContractionOp)
def print_contract(op: vector.ContractionOp, p: Printer) -> str:
    traits = {key: op.attributes[key] for key in _CONTRACTION_TRAITS}
    traits["iterator_types"] = ArrayAttr(tuple(map(StringAttr, op.iterator_types)))
    head = f"{p.dictionary(list(traits.items()))} {p.values(op.operands)}{p.attrs(op, *traits)}"
    return f"{head} : {p.types_of(op.operands[:2])} into {p.type_of(op.result)}"


def _print_position(base: Value, indices: Sequence[Value], p: Printer) -> str:
    return f"{p.value(base)}[{p.values(indices)}]"


@rule
def vector_load_op(
    r: Reader, _: type, base: Token, indices: list[Value], attrs: Attrs, memref: Type, type_: Type
) -> Operation:
    return with_attrs(vector.LoadOp(type_, r.use(base, memref), indices), attrs)


@shape("VECTOR_LOAD_OP", vector.LoadOp)
def print_load(op: vector.LoadOp, p: Printer) -> str:
    head = f" {_print_position(op.base, op.indices, p)}{p.attrs(op)}"
    return f"{head} : {p.types_of([op.base, op.result])}"


@rule
def vector_store_op(
    r: Reader,
    _: type,
    value: Token,
    base: Token,
    indices: list[Value],
    attrs: Attrs,
    memref: Type,
    type_: Type,
) -> Operation:
    return with_attrs(vector.StoreOp(r.use(value, type_), r.use(base, memref), indices), attrs)


@shape("VECTOR_STORE_OP", vector.StoreOp)
def print_store(op: vector.StoreOp, p: Printer) -> str:
    head = f" {p.value(op.value_to_store)}, {_print_position(op.base, op.indices, p)}{p.attrs(op)}"
    return f"{head} : {p.types_of([op.base, op.value_to_store])}"


@rule
def vector_masked(
    r: Reader,
    base: Token,
    indices: list[Value],
    positions: Token | None,
    mask: Token,
    data: Token,
    attrs: Attrs,
    types: list[Type],
) -> tuple[list[Value], Attrs]:
    memory, *vectors = r.uses([name for name in (base, positions, mask, data) if name], types)
    return [memory, *indices, *vectors], attrs


@rule
def vector_masked_op(
    r: Reader, cls: type[Operation], parts: tuple[list[Value], Attrs], result: Type | None
) -> Operation:
    operands, attrs = parts
    return cls.create(operands, [result] if result else [], attrs)


@shape("VECTOR_MASKED_READ_OP", vector.MaskedLoadOp, vector.GatherOp)
@shape("VECTOR_MASKED_WRITE_OP", vector.MaskedStoreOp, vector.ScatterOp)
def print_masked(op: vector.Masked, p: Printer) -> str:
    base, *indices, mask, data = op.operands
    positions = [indices.pop()] if isinstance(op, vector.ScatteredAccess) else []
    head = _print_position(base, indices, p) + "".join(f" [{p.value(v)}]" for v in positions)
    text = f" {head}, {p.values([mask, data])}{p.attrs(op)}"
    text += f" : {p.types_of([base, *positions, mask, data])}"
    joint = "into" if isinstance(op, vector.Reading) else "->"
    return f"{text} {joint} {p.type_of(op.result)}" if op.results else text


def _finish_transfer(
    r: Reader, op: vector.TransferOp, mask: Token | None, attrs: Attrs
) -> Operation:
    """Applies the stated permutation, on which the mask's type and the default bounds depend."""
    if isinstance(permutation := attrs.get("permutation_map"), AffineMap):
        op.permutation_map, op.in_bounds = permutation, (False,) * len(permutation.results)
    op.mask = _optional(r, mask, vector.transfer_mask_type(op.vector_type, op.permutation_map))
    return with_attrs(op, attrs)


def _print_transfer_tail(op: vector.TransferOp, p: Printer) -> str:
    elided = ["permutation_map"] * op.is_minor_identity + ["in_bounds"] * (not any(op.in_bounds))
    return ("" if op.mask is None else f", {p.value(op.mask)}") + p.attrs(op, *elided)


@rule
def vector_transfer_read_op(
    r: Reader,
    _: type,
    base: Token,
    indices: list[Value],
    padding: Token,
    mask: Token | None,
    attrs: Attrs,
    source: Type,
    target: Type,
) -> Operation:
    element = expect_type(source, ShapedType, "memref or ranked tensor type").element
    op = vector.TransferReadOp(
        _vector(target), r.use(base, source), indices, r.use(padding, element)
    )
    return _finish_transfer(r, op, mask, attrs)


@shape("VECTOR_TRANSFER_READ_OP", vector.TransferReadOp)
def print_transfer_read(op: vector.TransferReadOp, p: Printer) -> str:
    head = f" {_print_position(op.base, op.indices, p)}, {p.value(op.padding)}"
    return f"{head}{_print_transfer_tail(op, p)} : {p.types_of([op.base, op.result])}"


@rule
def vector_transfer_write_op(
    r: Reader,
    _: type,
    value: Token,
    base: Token,
    indices: list[Value],
    mask: Token | None,
    attrs: Attrs,
    source: Type,
    target: Type,
) -> Operation:
    expect_type(target, ShapedType, "memref or ranked tensor type")
    op = vector.TransferWriteOp(r.use(value, _vector(source)), r.use(base, target), indices)
    return _finish_transfer(r, op, mask, attrs)


@shape("VECTOR_TRANSFER_WRITE_OP", vector.TransferWriteOp)
def print_transfer_write(op: vector.TransferWriteOp, p: Printer) -> str:
    head = f" {p.value(op.value_to_store)}, {_print_position(op.base, op.indices, p)}"
    return f"{head}{_print_transfer_tail(op, p)} : {p.types_of(op.operands[:2])}"


@rule
def vector_printed(r: Reader, name: Token | None, type_: Type) -> Value | None:
    return _optional(r, name, type_)


@rule
def vector_print_string(r: Reader, clauses: Attrs, text: str) -> Attrs:
    return clauses | {"stringLiteral": StringAttr(text)}


@rule
def vector_print_punctuation(r: Reader, clauses: Attrs, word: str) -> Attrs:
    return clauses | {"punctuation": vector.PunctuationAttr(word)}


@rule
def vector_print_op(
    r: Reader, _: type, source: Value | None, clauses: Attrs, attrs: Attrs
) -> Operation:
    return with_attrs(vector.PrintOp(source), attrs | clauses)


@shape("VECTOR_PRINT_OP", vector.PrintOp)
def print_print(op: vector.PrintOp, p: Printer) -> str:
    text = f" {p.typed_values(op.operands)}" if op.operands else ""
    if op.string_literal is not None:
        text += f" str {quote(op.string_literal)}"
    if op.punctuation != "newline":
        text += f" punctuation <{op.punctuation}>"
    return text + p.attrs(op, "stringLiteral", "punctuation")
