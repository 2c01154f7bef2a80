"""Custom syntax of the linalg dialect."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import arith, linalg
from pyopt.dialects.linalg.generic import MEMOIZED_MAPS, IteratorTypeAttr
from pyopt.dialects.linalg.named import HasStatedMaps
from pyopt.dialects.linalg.structured import empty_body, tensor_types
from pyopt.ir import (
    I64_ARRAY,
    ArrayAttr,
    Attribute,
    Block,
    DictAttr,
    Operation,
    Region,
    StringAttr,
    Type,
    Value,
    find_op_class,
)
from pyopt.syntax import (
    Argument,
    Attrs,
    Printer,
    Reader,
    argument_names,
    op_format,
    result_names,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.parsing.errors import unknown_op
from pyopt.syntax.registry import needs_generic_form
from pyopt.syntax.rules.core import TYPED_OPERANDS

# The inputs, the outputs, the list of dimensions and the other attributes.
Operands = tuple[list[Value], list[Value], Attrs, Attrs]

_TRAITS = ("doc", "indexing_maps", "iterator_types", "library_call")
_RESULT_NAMES: dict[type[Operation], str] = {
    linalg.MapOp: "mapped",
    linalg.ReduceOp: "reduced",
    linalg.TransposeOp: "transposed",
    linalg.BroadcastOp: "broadcasted",
    linalg.PackOp: "pack",
    linalg.UnPackOp: "unpack",
}


@result_names(*_RESULT_NAMES)
def name_result(op: Operation) -> list[str]:
    return [_RESULT_NAMES[type(op)]][: len(op.results)]


@argument_names(linalg.GenericOp, linalg.MapOp, linalg.ReduceOp)
def name_elements(op: linalg.StructuredOp, block: Block) -> list[str]:
    output = "out" if isinstance(op, linalg.GenericOp) else "init"
    return ["in" if argument.index < op.num_inputs else output for argument in block.arguments]


def _ins_and_outs(op: linalg.StructuredOp, p: Printer) -> str:
    groups = (("ins", op.inputs), ("outs", op.outputs))
    return "".join(f" {word}({p.typed_values(values)})" for word, values in groups if values)


def _integers(values: Sequence[int]) -> str:
    return f"[{', '.join(map(str, values))}]"


@rule
def linalg_generic_op(
    r: Reader,
    _: type,
    traits: Attribute,
    inputs: list[Value],
    outputs: list[Value] | None,
    attrs: Attrs,
    body: Region,
    results: list[Type],
) -> Operation:
    if not isinstance(traits, DictAttr):
        raise ValueError(f"expected a dictionary of attributes, but found '{traits}'")
    attrs = dict(traits.entries) | attrs
    if not isinstance(iterators := attrs.get("iterator_types"), ArrayAttr):
        raise ValueError("expected 'iterator_types' array attribute")
    attrs["iterator_types"] = ArrayAttr(
        tuple(
            IteratorTypeAttr(word.value) if isinstance(word, StringAttr) else word
            for word in iterators.elements
        )
    )
    op = linalg.GenericOp.build(ins=inputs, outs=outputs, result_tensors=results, region=body)
    return with_attrs(op, attrs | op.attributes)


@shape("LINALG_GENERIC_OP", linalg.GenericOp)
def print_generic(op: linalg.GenericOp, p: Printer) -> str:
    traits = {key: op.attributes[key] for key in _TRAITS if key in op.attributes}
    traits["iterator_types"] = ArrayAttr(tuple(map(StringAttr, op.iterator_types)))
    text = p.dictionary(list(traits.items())) + _ins_and_outs(op, p)
    if others := p.attrs(op, *_TRAITS):
        text += f" attrs = {others}"
    return f"{text} {p.region(op.region)}{p.arrow_types(op.result_types)}"


@rule
def linalg_named_op(
    r: Reader,
    cls: type[linalg.NamedOp],
    kind: Attribute | None,
    maps: Attribute | None,
    attrs: Attrs,
    inputs: list[Value],
    outputs: list[Value],
    more_attrs: Attrs,
    results: list[Type],
) -> Operation:
    attrs = attrs | more_attrs
    for key, value in (("kind", kind), ("indexing_maps", maps)):
        if value is not None:
            if key not in cls.schema.inherent:
                raise ValueError(f"'{cls.name}' takes no '{key}'")
            attrs[key] = value
    return cls.from_parts(inputs, outputs, results, attrs)


@shape("LINALG_NAMED_OP", linalg.NamedOp)
def print_named(op: linalg.NamedOp, p: Printer) -> str:
    text, elided = "", [MEMOIZED_MAPS]
    if isinstance(op, linalg.ElementwiseOp):
        text += f" kind={p.attribute(op.attributes['kind'])}"
        elided.append("kind")
    if isinstance(op, HasStatedMaps):
        if tuple(op.indexing_maps) != tuple(op.default_maps):
            text += f" indexing_maps = {p.attribute(op.attributes['indexing_maps'])}"
        elided.append("indexing_maps")
    return text + p.attrs(op, *elided) + _ins_and_outs(op, p) + p.arrow_types(op.result_types)


needs_generic_form.add(linalg.NamedOp, lambda op: not op.implies_a_body)


@rule
def linalg_dimension_list(r: Reader, dimensions: list[int]) -> Attrs:
    return {"dimensions": I64_ARRAY.encode(tuple(dimensions))}


@rule
def linalg_permutation(r: Reader, order: list[int]) -> Attrs:
    return {"permutation": I64_ARRAY.encode(tuple(order))}


@rule
def linalg_arguments(r: Reader, arguments: list[Argument]) -> None:
    r.declare_entry(arguments)


@rule
def linalg_long_op(
    r: Reader, cls: type[Operation], operands: Operands, _: None, body: Region
) -> Operation:
    inputs, outputs, dimensions, attrs = operands
    if dimensions.keys() != cls.schema.inherent:
        expected = " ".join(f"'{key} = [...]'" for key in cls.schema.inherent)
        raise ValueError(f"expected {expected or 'no list of dimensions'}")
    if len(outputs) != (len(inputs) if cls is linalg.ReduceOp else 1):
        raise ValueError(f"'{cls.name}' cannot have {len(outputs)} output(s) for these inputs")
    return cls.create([*inputs, *outputs], tensor_types(outputs), attrs | dimensions, [body])


def _payload_operands(cls: type[Operation], body: Block) -> list[Value]:
    """A reduction's op takes the total first; a map's does not take the output's element."""
    *elements, last = body.arguments
    return [last, *elements] if cls is linalg.ReduceOp else [*elements]


@rule
def linalg_short_op(
    r: Reader, cls: type[Operation], payload: tuple[str, Attrs], operands: Operands
) -> Operation:
    name, attrs = payload
    if (payload_class := find_op_class(name)) is None:
        raise ValueError(unknown_op(name, is_custom=True))
    body = empty_body([*operands[0], *operands[1]])
    block = body.entry
    op = payload_class.create(_payload_operands(cls, block), block.argument_types[-1:], attrs)
    block.insert(op)
    block.insert(linalg.YieldOp(op.results))
    return linalg_long_op(r, cls, operands, None, body)


def _short_form(op: linalg.StructuredOp, p: Printer) -> str:
    payload, *rest = op.body.ops
    if len(rest) != 1 or len(payload.results) != 1 or payload.regions or not payload.operands:
        return ""
    is_plain = list(payload.operands) == _payload_operands(type(op), op.body)
    if not is_plain or rest[0].operands != payload.results:
        return ""
    shown = [entry for entry in payload.attributes.items() if entry[1] is not arith.FastMathAttr()]
    return f" {{ {payload.name}{p.dictionary(sorted(shown))} }}"


def _operands_and_dimensions(op: linalg.StructuredOp, p: Printer) -> str:
    keys = op.schema.inherent
    lists = "".join(f" {key} = {_integers(I64_ARRAY.decode(op.attributes[key]))} " for key in keys)
    return _ins_and_outs(op, p) + lists + p.attrs(op, *keys)


@shape("LINALG_BODY_OP", linalg.MapOp, linalg.ReduceOp)
def print_map_or_reduce(op: linalg.StructuredOp, p: Printer) -> str:
    short = _short_form(op, p)
    text = short + _operands_and_dimensions(op, p)
    if short:
        return text
    outer, p.newline = p.newline, p.newline + "  "
    text += f"{p.newline}({', '.join(map(p.argument, op.body.arguments))}) "
    text += p.region(op.region, entry_arguments=False)
    p.newline = outer
    return text


@rule
def linalg_rearrange_op(
    r: Reader, cls: type[Operation], attrs: Attrs, operands: Operands
) -> Operation:
    body = empty_body([*operands[0], *operands[1]])
    body.entry.insert(linalg.YieldOp(body.entry.arguments[:1]))
    return with_attrs(linalg_long_op(r, cls, operands, None, body), attrs)


shape("LINALG_REARRANGE_OP", linalg.TransposeOp, linalg.BroadcastOp)(_operands_and_dimensions)


_RELAYOUT = (
    "{ outer_dims_perm = [$outer_dims_perm]} inner_dims_pos = [$inner_dims_pos]"
    " inner_tiles = [mixed($inner_tiles)] into $dest$attrs : type($source) -> type($dest)"
)

op_format("TYPED_OPERANDS_OP", linalg.YieldOp, TYPED_OPERANDS)
op_format("LINALG_INDEX_OP", linalg.IndexOp, " $dim$attrs : type($result)")
op_format(
    "LINALG_SOFTMAX_OP",
    linalg.SoftmaxOp,
    "$attrs dimension($dimension) ins($input : type($input)) outs($output : type($output))"
    "arrow($result_tensors)",
)
op_format(
    "LINALG_PACK_OP",
    linalg.PackOp,
    " $source{ padding_value($padding_value : type($padding_value))}" + _RELAYOUT,
    result="dest",
)
op_format("LINALG_UNPACK_OP", linalg.UnPackOp, " $source" + _RELAYOUT, result="dest")
