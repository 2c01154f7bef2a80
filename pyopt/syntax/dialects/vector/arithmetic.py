"""Custom syntax of vector products and reductions."""

from __future__ import annotations

from pyopt.dialects import vector
from pyopt.ir import ArrayAttr, Attribute, DictAttr, Operation, StringAttr, Type
from pyopt.syntax import Attrs, Printer, Reader, Token, op_format, rule, shape, with_attrs
from pyopt.syntax.dialects.arith import FLAGS
from pyopt.syntax.dialects.vector.operands import expect_vector, optional_use

_CONTRACTION_TRAITS = ("indexing_maps", "iterator_types", "kind")


@rule
def vector_kind_attr(r: Reader, kind: Attribute) -> str:
    if not isinstance(kind, vector.CombiningKindAttr):
        raise ValueError(f"expected a combining kind, but found '{kind}'")
    return kind.value


op_format(
    "VECTOR_REDUCTION_OP",
    vector.ReductionOp,
    " <$kind>, $vector{, $acc}$flags$attrs : type($vector) into type($result)",
    flags=FLAGS,
    acc="result",
)
op_format(
    "VECTOR_MULTI_REDUCTION_OP",
    vector.MultiDimReductionOp,
    " <$kind>, $source, $acc$attrs [$reduction_dims] : type($source) to type($acc)",
    result="acc",
)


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
    accumulator = optional_use(
        r, acc, vector.OuterProductOp.product_type(expect_vector(left), right)
    )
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
