"""Makes an op for each instruction of LLVM IR that neither is a phi nor ends a block."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pyopt.backend.importing.constants import as_attribute, element_address
from pyopt.backend.importing.tokens import FLAGS, TextValue, Tokens, name_of
from pyopt.dialects import llvm
from pyopt.dialects.llvm.attributes import CALLING_CONVENTION, ORDERING
from pyopt.ir import (
    I1,
    I32,
    OP_CLASSES,
    UNIT,
    ArrayAttr,
    DictAttr,
    Operation,
    Type,
    Value,
    VectorType,
    element_type,
    unquote,
    with_element_type,
)

_TYPE_SUFFIXES = re.compile(r"(\.(v\d+)?([ifp]\d+|bf16))+$")
_RESERVED_WORDS = ("and", "or", "xor", "false", "true")  # the dialect prefixes them
_HINTS = ("llvm.assume", "llvm.experimental.noalias.scope.decl", "llvm.lifetime.")


class Referents(NamedTuple):
    """What an instruction may refer to."""

    value_of: Callable[[TextValue], Value]
    rename: Callable[[str], str]
    functions: Mapping[str, llvm.FuncOp]  # by their names in the text


Read = Callable[[Referents, Tokens, str, list[str]], Operation | None]
_READERS: dict[str, Read] = {}


def read_instruction(scope: Referents, line: Tokens) -> Operation | None:
    """None for a mere hint."""
    opcode = line.take()
    if opcode in ("tail", "musttail", "notail"):
        line.expect("call")
    elif opcode == "ptrtoaddr":
        opcode = "ptrtoint"
    flags = line.words(FLAGS)
    op = _READERS.get(opcode, _arithmetic)(scope, line, opcode, flags)
    if flags and op is not None:
        _set_flags(op, flags)
    return op


def _set_flags(op: Operation, flags: Sequence[str]) -> None:
    if isinstance(op, llvm.HasFastMath):
        op.fastmath = llvm.FastMathAttr.from_body(",".join(flags))
    if isinstance(op, llvm.HasOverflowFlags):
        op.overflow = frozenset(flags)
    for flag in flags:
        if flag in op.schema.fields:
            setattr(op, flag, True)


def _reads(opcodes: str) -> Callable[[Read], Read]:
    def register(read: Read) -> Read:
        _READERS.update(dict.fromkeys(opcodes.split(), read))
        return read

    return register


def _operands(line: Tokens) -> list[TextValue]:
    terms = [line.typed()]
    while line.peek() == "," and line.peek(1) != "align" and not line.peek(1).isdigit():
        line.take()
        terms.append(line.typed())
    return terms


def _word(word: str) -> str:
    return f"_{word}" if word in _RESERVED_WORDS else word


def _arithmetic(scope: Referents, line: Tokens, opcode: str, _: list[str]) -> Operation:
    """Casts and comparisons too."""
    predicate = _word(line.take()) if opcode in ("icmp", "fcmp") else None
    terms = [line.typed()]
    type_ = line.type() if line.accept("to") else terms[0].type
    if line.accept(","):
        terms.append(line.term(type_))
    result = with_element_type(type_, I1) if predicate else type_
    op = OP_CLASSES[f"llvm.{opcode}"].create(map(scope.value_of, terms), [result])
    if predicate and isinstance(op, llvm.CompareInstruction):
        op.predicate = predicate
    return op


@_reads("select insertelement extractelement")
def _lanes(scope: Referents, line: Tokens, opcode: str, _: list[str]) -> Operation:
    terms = _operands(line)
    type_ = terms[opcode == "select"].type
    result = element_type(type_) if opcode == "extractelement" else type_
    return OP_CLASSES[f"llvm.{opcode}"].create(map(scope.value_of, terms), [result])


@_reads("shufflevector")
def _shuffle(scope: Referents, line: Tokens, opcode: str, _: list[str]) -> Operation:
    first, second, lanes = _operands(line)
    assert isinstance(lanes.type, VectorType)
    picks = lanes.members or [lanes]
    mask = [-1 if pick.kind in ("poison", "undef") else pick.number for pick in picks]
    return llvm.ShuffleVectorOp(
        first=scope.value_of(first),
        second=scope.value_of(second),
        mask=mask * (lanes.type.num_elements // len(mask)),
        result=lanes.type.with_element(element_type(first.type)),
    )


@_reads("extractvalue insertvalue")
def _member(scope: Referents, line: Tokens, opcode: str, _: list[str]) -> Operation:
    container, *inserted = map(scope.value_of, _operands(line))
    position, type_ = [], container.type
    while line.accept(","):
        position.append(int(line.take()))
    if inserted:
        return llvm.InsertValueOp(
            container=container, value=inserted[0], position=position, result=type_
        )
    result = llvm.member_type(type_, position)
    return llvm.ExtractValueOp(container=container, position=position, result=result)


# Memory


@_reads("alloca")
def _alloca(scope: Referents, line: Tokens, opcode: str, _: list[str]) -> Operation:
    type_ = line.type()
    line.expect(",")
    count = scope.value_of(
        line.typed() if line.starts_type() else TextValue(I32, "number", number=1)
    )
    return llvm.AllocaOp(count=count, elem_type=type_, alignment=line.alignment(), result=llvm.PTR)


@_reads("getelementptr")
def _address(scope: Referents, line: Tokens, opcode: str, flags: list[str]) -> Operation:
    element = line.type()
    line.expect(",")
    return element_address(element, _operands(line), scope.value_of, flags)


def _ordered(line: Tokens, *names: str) -> dict[str, object]:
    """The fields for a scope and for the orderings that follow it."""
    scope = unquote(line.bracketed(line.take)[0]) if line.accept("syncscope") else None
    return {"syncscope": scope, **dict(zip(names, line.words(ORDERING.words), strict=False))}


@_reads("load")
def _load(scope: Referents, line: Tokens, opcode: str, _: list[str]) -> Operation:
    type_ = line.type()
    line.expect(",")
    address, order = scope.value_of(line.typed()), _ordered(line, "ordering")
    return llvm.LoadOp.build(address=address, result=type_, alignment=line.alignment(), **order)


@_reads("store")
def _store(scope: Referents, line: Tokens, opcode: str, _: list[str]) -> Operation:
    value, address = map(scope.value_of, _operands(line))
    order = _ordered(line, "ordering")
    return llvm.StoreOp.build(value=value, address=address, alignment=line.alignment(), **order)


@_reads("atomicrmw")
def _atomic_update(scope: Referents, line: Tokens, opcode: str, _: list[str]) -> Operation:
    update = _word(line.take())
    address, value = map(scope.value_of, _operands(line))
    fields = _ordered(line, "ordering") | {"update": update, "alignment": line.alignment()}
    return llvm.AtomicRMWOp.build(address=address, value=value, result=value.type, **fields)


@_reads("cmpxchg")
def _compare_exchange(scope: Referents, line: Tokens, opcode: str, _: list[str]) -> Operation:
    address, expected, value = map(scope.value_of, _operands(line))
    fields = _ordered(line, "success_ordering", "failure_ordering")
    fields |= {"alignment": line.alignment(), "result": llvm.StructType((value.type, I1))}
    return llvm.CompareExchangeOp.build(address=address, expected=expected, value=value, **fields)


@_reads("fence")
def _fence(scope: Referents, line: Tokens, opcode: str, _: list[str]) -> Operation:
    return llvm.FenceOp.build(**_ordered(line, "ordering"))


@_reads("va_arg")
def _next_argument(scope: Referents, line: Tokens, opcode: str, _: list[str]) -> Operation:
    arguments = scope.value_of(line.typed())
    line.expect(",")
    return llvm.VaArgOp(arguments=arguments, result=line.type())


# Calls


def convention_of(line: Tokens) -> str:
    return next(iter(line.words(CALLING_CONVENTION.words)), "ccc")


def stated(dictionaries: Sequence[DictAttr]) -> Sequence[DictAttr] | None:
    return dictionaries if any(each.entries for each in dictionaries) else None


def results_of(type_: Type) -> tuple[Type, ...]:
    return () if type_ is llvm.VoidType() else (type_,)


def _arguments(line: Tokens) -> tuple[list[TextValue], Sequence[DictAttr] | None]:
    def argument() -> tuple[TextValue, DictAttr]:
        type_, traits = line.type(), line.traits(line.ends_traits)
        return line.term(type_), traits

    pairs = line.bracketed(argument)
    return [term for term, _ in pairs], stated([traits for _, traits in pairs])


@_reads("call tail musttail notail")
def _call(scope: Referents, line: Tokens, opcode: str, _: list[str]) -> Operation | None:
    convention, traits = convention_of(line), line.traits(line.starts_type)
    results, variadic = results_of(line.type()), None
    if line.peek() == "(":
        fixed = line.bracketed(lambda: None if line.accept("...") else line.type())
        variadic = llvm.PrototypeType(tuple(filter(None, fixed)), results, True)
    if line.accept("asm"):
        return _assembly(scope, line, results)
    callee = line.term(llvm.PTR)
    name = name_of(callee.text) if callee.kind == "@" else ""
    if name.startswith(_HINTS):
        return None
    terms, arg_attrs = _arguments(line)
    inputs = list(map(scope.value_of, terms))
    fields = {"inputs": inputs, "output": next(iter(results), None), "arg_attrs": arg_attrs}
    if name.startswith("llvm."):
        known = _own_intrinsic(name, terms, inputs, results)
        return known or llvm.CallIntrinsicOp.build(intrin=name, **fields)
    op = llvm.CallOp.build(res_attrs=stated([traits]), var_callee_type=variadic, **fields)
    op.convention, op.tail = convention, "none" if opcode == "call" else opcode
    prototype = variadic or llvm.PrototypeType(tuple(term.type for term in terms), results)
    if name in scope.functions and scope.functions[name].prototype is prototype:
        op.callee = scope.rename(name)
    else:  # the dialect lets only an indirect call differ from its callee's type
        op.inputs = [scope.value_of(callee), *inputs]
    return op


def _own_intrinsic(
    name: str, terms: Sequence[TextValue], inputs: Sequence[Value], results: Sequence[Type]
) -> Operation | None:
    """The op that the dialect has for it, if that can say all that the call does."""
    cls = OP_CLASSES.get(_TYPE_SUFFIXES.sub("", name).replace("llvm.", "llvm.intr.", 1))
    if cls is None or not issubclass(cls, llvm.Intrinsic) or ".masked." in name:
        return None
    count = len(terms) - len(cls.immediates)
    immediates = zip(cls.immediates, terms[count:], strict=True)
    attributes = {key: as_attribute(term) or UNIT for key, term in immediates}
    return cls.create(inputs[:count], results, attributes)


def _assembly(scope: Referents, line: Tokens, results: Sequence[Type]) -> Operation:
    flags = line.words(("sideeffect", "alignstack", "inteldialect"))
    text, _, constraints = line.take(), line.take(), line.take()
    terms, traits = _arguments(line)
    types = (each.get("llvm.elementtype") for each in traits or ())
    operand_attrs = tuple(DictAttr.of({"elementtype": each} if each else {}) for each in types)
    return llvm.InlineAsmOp(
        inputs=map(scope.value_of, terms),
        # mlir-translate counts `operand_attrs` from after a result, even where there is none.
        output=next(iter(results), llvm.VoidType() if operand_attrs else None),
        asm_string=unquote(text),
        constraints=unquote(constraints),
        has_side_effects="sideeffect" in flags,
        is_align_stack="alignstack" in flags,
        asm_dialect="intel" if "inteldialect" in flags else "att",
        operand_attrs=ArrayAttr(operand_attrs) if operand_attrs else None,
    )
