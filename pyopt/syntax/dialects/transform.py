"""Custom syntax of the transform dialect."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pyopt.dialects import transform
from pyopt.dialects.transform.handles import MATCHED_INTERFACES
from pyopt.ir import (
    I32,
    I64,
    ArrayAttr,
    Attribute,
    DictAttr,
    FunctionType,
    IntegerAttr,
    IntegerType,
    Mixed,
    Operation,
    Region,
    Terminator,
    Type,
    Value,
    quote,
    split_mixed,
)
from pyopt.syntax import (
    Attrs,
    Printer,
    Reader,
    Token,
    op_format,
    print_cast,
    result_names,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.func import print_func
from pyopt.syntax.registry import RULES

Tail = tuple[Attrs, FunctionType]
Sizes = list[int | Token]
Filter = tuple[str, Attribute]

shape("FUNC_OP", transform.NamedSequenceOp)(print_func)
shape("CAST_OP", transform.CastOp)(print_cast)

_TAIL = "$attrs : type($op)"

op_format("TYPED_OPERANDS_OP", transform.YieldOp, " $operands$attrs{ : type($operands)}")
op_format(
    "TRANSFORM_UNARY_OP",
    (
        transform.GetParentOp,
        transform.SplitHandleOp,
        transform.GeneralizeOp,
        transform.VectorizeChildrenOp,
        transform.LowerPackOp,
        transform.LowerUnPackOp,
        transform.HoistTransfersOp,
    ),
    " $operand" + _TAIL,
)
op_format(
    "TRANSFORM_NUMBERED_OP",
    (transform.GetProducerOfOperandOp, transform.GetConsumersOfResultOp),
    " $target[$number]" + _TAIL,
)
op_format(
    "TRANSFORM_MERGE_OP", transform.MergeHandlesOp, "{ $deduplicate} $handles$attrs : type($result)"
)
op_format(
    "TRANSFORM_INCLUDE_OP",
    transform.IncludeOp,
    " $target failures($failure_propagation_mode) ($arguments)" + _TAIL,
)
op_format("TRANSFORM_PARAM_OP", transform.ParamConstantOp, " $value$attrs -> type($result)")
op_format(
    "TRANSFORM_APPLY_OP",
    (
        transform.ApplyCommonSubexpressionEliminationOp,
        transform.ApplyDeadCodeEliminationOp,
        transform.ApplyLoopInvariantCodeMotionOp,
    ),
    " to $target$attrs : type($target)",
)
op_format(
    "TRANSFORM_PATTERNS_OP",
    transform.ApplyPatternsOp,
    " to $target $patterns$attrs : type($target)",
)
op_format(
    "TRANSFORM_FORALL_OP",
    transform.TileUsingForallOp,
    " $target{ num_threads [mixed($num_threads)]}{ tile_sizes [mixed($tile_sizes)]}"
    "{(mapping = $mapping)}" + _TAIL,
)
op_format(
    "TRANSFORM_FUSE_OP",
    transform.FuseOp,
    " $target{ tile_sizes [mixed($tile_sizes)]}{ interchange [$static_tile_interchange]}" + _TAIL,
)
op_format(
    "TRANSFORM_INTO_OP", transform.FuseIntoContainingOp, " $target into $containing_op" + _TAIL
)
op_format("TRANSFORM_CONSUMER_OP", transform.FuseConsumerOp, " $target into($loops)" + _TAIL)
op_format("UNARY_OP", transform.HoistSubsetsOp, " $target$attrs : type($target)")
op_format("TRANSFORM_NAME_OP", transform.MatchNameOp, " $target $op_names$attrs : type($target)")
op_format("TRANSFORM_COLLECT_OP", transform.CollectMatchingOp, " $matcher in $root" + _TAIL)
op_format(
    "TRANSFORM_VECTORIZE_OP",
    transform.VectorizeOp,
    " $target{ vector_sizes [mixed($vector_sizes)]}$attrs : type($operands)",
)
op_format(
    "TRANSFORM_PAD_OP",
    transform.PadOp,
    " $target{ pad_to_multiple_of [mixed($pad_to_multiple_of)]}" + _TAIL,
)


@result_names(
    transform.PadOp,
    transform.LowerPackOp,
    transform.LowerUnPackOp,
    transform.TileUsingForOp,
    transform.TileUsingForallOp,
    transform.FuseOp,
    transform.FuseIntoContainingOp,
    transform.FuseConsumerOp,
)
def name_results_as_declared(op: Operation) -> Sequence[str]:
    return [group.name for group in op.schema.results if group.values(op)]


def _step(
    r: Reader, cls: type[Operation], names: list[Token], tail: Tail, **fields: object
) -> Operation:
    """The op with these operands and attribute fields."""
    attrs, type_ = tail
    op = cls.create(r.uses(names, type_.inputs), type_.results)
    for name, value in fields.items():
        setattr(op, name, value)
    return with_attrs(op, attrs)


def _tail(op: Operation, p: Printer, *elided: str) -> str:
    return f"{p.attrs(op, *elided)} : {p.functional_type(op)}"


@rule
def transform_foreach_op(
    r: Reader,
    cls: type[Operation],
    names: list[Token],
    shortest: bool,
    types: list[Type],
    results: list[Type],
    body: Region,
    attrs: Attrs,
) -> Operation:
    for block in body.blocks:
        if not isinstance(block.last, Terminator):
            block.insert(transform.YieldOp())
    targets = r.uses(names, types)
    op = cls.build(targets=targets, with_zip_shortest=shortest, outputs=results, body=body)
    return with_attrs(op, attrs)


@shape("TRANSFORM_FOREACH_OP", transform.ForeachOp)
def print_foreach(op: transform.ForeachOp, p: Printer) -> str:
    head = f" {p.values(op.targets)}{' with_zip_shortest' * op.with_zip_shortest}"
    types = p.types_of(op.targets) + (f" -> {p.types_of(op.outputs)}" if op.outputs else "")
    body = p.region(op.body, terminators=bool(op.outputs or op.body.entry.terminator.attributes))
    return f"{head} : {types} {body}{p.attrs(op, 'with_zip_shortest')}"


@rule
def transform_filter_ops(r: Reader, names: Attribute) -> Filter:
    return "ops", names


@rule
def transform_filter_interface(r: Reader, name: str) -> Filter:
    if name not in MATCHED_INTERFACES:
        raise ValueError(f"expected one of {', '.join(MATCHED_INTERFACES)}, not '{name}'")
    return "interface", IntegerAttr(I32, MATCHED_INTERFACES.index(name))


@rule
def transform_filter_attributes(r: Reader, attrs: Attrs) -> Filter:
    return "op_attrs", DictAttr.of(attrs)


@rule
def transform_filter_result(r: Reader, type_: Attribute) -> Filter:
    return "filter_result_type", type_


@rule
def transform_filter_operands(r: Reader, types: Attribute) -> Filter:
    return "filter_operand_types", types


@rule
def transform_match_op(
    r: Reader, cls: type[Operation], filters: list[Filter], target: Token, tail: Tail
) -> Operation:
    if len(dict(filters)) < len(filters):
        raise ValueError("expected each kind of filter at most once")
    return with_attrs(_step(r, cls, [target], tail), dict(filters))


@shape("TRANSFORM_MATCH_OP", transform.MatchOp)
def print_match(op: transform.MatchOp, p: Printer) -> str:
    text = "" if op.ops is None else f" ops{{{p.attribute(op.attributes['ops'])}}}"
    text += "" if op.interface is None else f" interface{{{op.interface}}}"
    text += "" if op.op_attrs is None else f" attributes {p.attribute(op.op_attrs)}"
    for key in ("filter_result_type", "filter_operand_types"):
        text += f" {key} = {p.attribute(op.attributes[key])}" if key in op.attributes else ""
    return f"{text} in {p.value(op.target)}{_tail(op, p, *op.schema.inherent)}"


@rule
def transform_param_op(
    r: Reader, cls: type[Operation], number: int, type_: Type | None, attrs: Attrs, result: Type
) -> Operation:
    if not isinstance(type_, IntegerType | None):
        raise ValueError("expected an integer type")
    return with_attrs(cls.build(value=IntegerAttr(type_ or I64, number), result=result), attrs)


@rule
def transform_pass_op(
    r: Reader, cls: type[Operation], name: str, options: Attrs, target: Token, tail: Tail
) -> Operation:
    return _step(r, cls, [target], tail, pass_name=name, options=DictAttr.of(options))


@shape("TRANSFORM_PASS_OP", transform.ApplyRegisteredPassOp)
def print_pass(op: transform.ApplyRegisteredPassOp, p: Printer) -> str:
    def spell(value: Attribute) -> str:
        if isinstance(value, ArrayAttr):
            return f"[{', '.join(map(spell, value.elements))}]"
        return p.attribute(value)

    entries = ", ".join(f"{quote(key)} = {spell(value)}" for key, value in op.options.entries)
    options = f" with options = {{{entries}}}" if entries else ""
    target = f"{p.value(op.target)}{_tail(op, p, 'pass_name', 'options')}"
    return f" {quote(op.pass_name)}{options} to {target}"


def _names_and_numbers(sizes: Sizes) -> tuple[list[Token], tuple[int | None, ...]]:
    names = [size for size in sizes if isinstance(size, Token)]
    return names, tuple(size if isinstance(size, int) else None for size in sizes)


def _resolve_sizes(
    r: Reader, target: Token, type_: FunctionType, *lists: Sizes
) -> tuple[Value, list[list[Mixed]]]:
    """The target, and each list with its handles resolved by the op's type."""
    names = [entry for entries in lists for entry in entries if isinstance(entry, Token)]
    handles = iter(r.uses([target, *names], type_.inputs))
    resolved = next(handles)
    return resolved, [[e if isinstance(e, int) else next(handles) for e in es] for es in lists]


@rule
def transform_for_op(
    r: Reader, cls: type[Operation], target: Token, sizes: Sizes, order: list[int], tail: Tail
) -> Operation:
    names, static = _names_and_numbers(sizes)
    fields = {"static_sizes": static, "interchange": order, "scalable_sizes": [0] * len(sizes)}
    return _step(r, cls, [target, *names], tail, **fields)


@shape("TRANSFORM_FOR_OP", transform.TileUsingForOp)
def print_tile_using_for(op: transform.TileUsingForOp, p: Printer) -> str:
    order = f" interchange = [{p.mixed(op.interchange)}]" if op.interchange else ""
    sizes = f"tile_sizes [{p.mixed(op.mixed_sizes)}]{order}"
    return f" {p.value(op.target)} {sizes}{_tail(op, p, *op.schema.inherent)}"


@rule
def transform_forall_op(
    r: Reader,
    cls: type[Operation],
    name: Token,
    threads: Sizes,
    sizes: Sizes,
    mapping: Attribute | None,
    tail: Tail,
) -> Operation:
    attrs, type_ = tail
    if len(type_.results) != 2:
        raise ValueError("expected two results: the tiled op and the loop")
    target, lists = _resolve_sizes(r, name, type_, threads, sizes)
    (static_num_threads, num_threads), (static_tile_sizes, tile_sizes) = map(split_mixed, lists)
    op = cls.build(
        target=target,
        num_threads=num_threads,
        tile_sizes=tile_sizes,
        static_num_threads=static_num_threads,
        static_tile_sizes=static_tile_sizes,
        mapping=mapping,
        tiled_op=type_.results[0],
        forall_op=type_.results[1],
    )
    return with_attrs(op, attrs)


@rule
def transform_fuse_op(
    r: Reader, cls: type[Operation], name: Token, sizes: Sizes, order: list[int], tail: Tail
) -> Operation:
    attrs, type_ = tail
    if not type_.results:
        raise ValueError("expected a result for the tiled op")
    target, (mixed,) = _resolve_sizes(r, name, type_, sizes)
    static_tile_sizes, tile_sizes = split_mixed(mixed)
    op = cls.build(
        target=target,
        tile_sizes=tile_sizes,
        static_tile_sizes=static_tile_sizes,
        static_tile_interchange=order,
        transformed=type_.results[0],
        loops=type_.results[1:],
    )
    return with_attrs(op, attrs)


@rule
def transform_vectorize_op(
    r: Reader, cls: type[Operation], target: Token, sizes: Sizes, attrs: Attrs, types: list[Type]
) -> Operation:
    names, static = _names_and_numbers(sizes)
    fields = {"static_vector_sizes": static, "scalable_sizes": [0] * len(sizes)}
    return _step(r, cls, [target, *names], (attrs, FunctionType(tuple(types), ())), **fields)


@rule
def transform_pad_op(
    r: Reader, cls: type[Operation], target: Token, sizes: Sizes, tail: Tail
) -> Operation:
    names, static = _names_and_numbers(sizes)
    return _step(r, cls, [target, *names], tail, static_pad_to_multiple_of=static)


@rule
def transform_bufferize_op(
    r: Reader, cls: type[Operation], layout: str | None, target: Token, tail: Tail
) -> Operation:
    return _step(r, cls, [target], tail, layout=layout)


@shape("TRANSFORM_BUFFERIZE_OP", transform.OneShotBufferizeOp)
def print_bufferize(op: transform.OneShotBufferizeOp, p: Printer) -> str:
    layout = f" layout{{{op.layout}}}" if op.layout else ""
    return f"{layout} {p.value(op.target)}{_tail(op, p, 'function_boundary_type_conversion')}"


@rule
def transform_pattern_set_op(
    r: Reader, cls: type[Operation], settings: list[tuple[str, object]], attrs: Attrs
) -> Operation:
    op = cls.create((), ())
    for key, value in settings:
        if key not in cls.schema.inherent:
            raise ValueError(f"'{cls.name}' does not take '{key}'")
        setattr(op, key, value)
    return with_attrs(op, attrs)


@shape("TRANSFORM_PATTERN_SET_OP", transform.PatternSetOp)
def print_pattern_set(op: transform.PatternSetOp, p: Printer) -> str:
    settings = ((field.key, getattr(op, field.key)) for field in op.schema.attributes)
    text = "".join(f" {key} = {str(value).lower()}" for key, value in settings if value is not None)
    return text + p.attrs(op, *op.schema.inherent)


for _key in ("lowering_strategy", "avx2_lowering_strategy", "max_transfer_rank", "full_unroll"):
    RULES[f"transform_{_key}"] = partial(lambda key, r, value: (key, value), _key)
