"""The tokens of one line of LLVM IR, and the types, constants and attributes that they spell."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Container, Mapping
from typing import NamedTuple, TypeVar

from pyopt.dialects import llvm
from pyopt.ir import (
    BF16,
    F16,
    F32,
    F64,
    I64,
    UNIT,
    Attribute,
    DictAttr,
    FloatType,
    IntegerAttr,
    IntegerType,
    Type,
    VectorType,
    unquote,
)

T = TypeVar("T")

_TOKEN = re.compile(r'[c%@]?"[^"]*"|[%@!#]?[-+\w.$]+|\S')
_SCALARS: dict[str, Type] = {
    "half": F16,
    "bfloat": BF16,
    "float": F32,
    "double": F64,
    "void": llvm.VoidType(),
}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_PLAIN_VALUES = {"undef", "poison", "null", "zeroinitializer"}
CASTS = {"trunc", "ptrtoint", "inttoptr", "bitcast", "addrspacecast"}
_EXPRESSIONS = {*CASTS, "getelementptr", "add", "sub", "xor"}
_VALUE_WORDS = {"true", "false", "splat", *_PLAIN_VALUES, *_EXPRESSIONS}
FLAGS = {
    *("nsw", "nuw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds"),
    *("atomic", "volatile", "weak", "fast", *llvm.FastMathAttr.cases),
}


class TextValue(NamedTuple):
    """An operand. `kind` is its sigil, `number`, `bytes`, `members`, a word or an opcode."""

    type: Type
    kind: str
    text: str = ""
    number: int = 0  # or a float's bits
    members: tuple[TextValue, ...] = ()
    element: Type | None = None  # that a `getelementptr` steps over


def name_of(token: str) -> str:
    """Without its sigil and its quotes."""
    return unquote(token[1:]) if token[1] == '"' else token[1:]


class Tokens:
    def __init__(self, line: str, structs: Mapping[str, str]) -> None:
        self._tokens = [*_TOKEN.findall(line), ""]
        self._at = 0
        self._structs = structs  # the text of each named one

    def peek(self, ahead: int = 0) -> str:
        return self._tokens[self._at + ahead]

    def take(self) -> str:
        self._at += 1
        return self._tokens[self._at - 1]

    def accept(self, token: str) -> bool:
        is_next = self._tokens[self._at] == token
        self._at += is_next
        return is_next

    def expect(self, token: str) -> None:
        found = self.take()
        assert found == token, f"expected '{token}', not '{found}', in {' '.join(self._tokens)}"

    def words(self, wanted: Container[str]) -> list[str]:
        start = self._at
        while self._tokens[self._at] in wanted:
            self._at += 1
        return self._tokens[start : self._at]

    def bracketed(self, read: Callable[[], T]) -> list[T]:
        """The items between any kind of brackets."""
        closer, items = _CLOSERS[self.take()], []
        while not self.accept(closer):
            items.append(read())
            self.accept(",")
        return items

    def skip(self) -> None:
        """One token, or all in a pair of brackets."""
        if self.peek() in _CLOSERS:
            self.bracketed(self.skip)
        else:
            self.take()

    def after(self, word: str) -> str | None:
        """The token that follows `word` in the rest of the line."""
        rest = self._tokens[self._at :]
        return rest[rest.index(word) + 1] if word in rest else None

    def alignment(self) -> int | None:
        stated = self.after("align")
        return None if stated is None else int(stated)

    def address_space(self) -> int:
        return int(self.bracketed(self.take)[0]) if self.accept("addrspace") else 0

    def starts_type(self) -> bool:
        token = self.peek()
        is_integer = token[0] == "i" and token[1:].isdigit()
        return is_integer or token in _SCALARS or token == "ptr" or token[0] in "%[{<"

    def type(self) -> Type:
        if self.peek() == "{":
            return llvm.StructType(tuple(self.bracketed(self.type)))
        token = self.take()
        if token in _SCALARS:
            return _SCALARS[token]
        if token == "ptr":
            return llvm.PointerType(self.address_space())
        if token[0] == "i":
            return IntegerType(int(token[1:]))
        if token[0] == "%":
            return Tokens(self._structs[token], self._structs).type()
        type_: Type
        if self.peek() == "{":
            type_ = llvm.StructType(tuple(self.bracketed(self.type)), True)
        else:
            length, _, element = int(self.take()), self.take(), self.type()
            is_vector = token == "<"
            type_ = VectorType((length,), element) if is_vector else llvm.ArrayType(length, element)
        self.expect(_CLOSERS[token])
        return type_

    def traits(self, until: Callable[[], bool]) -> DictAttr:
        """The attributes of a parameter or result that the backend passes on."""
        found: dict[str, Attribute] = {}
        while not until():
            name, value = self.take(), UNIT
            if name == "align":
                found["llvm.align"] = IntegerAttr(I64, int(self.take()))
            elif name in ("byval", "byref", "sret", "elementtype"):
                found[f"llvm.{name}"] = self.bracketed(self.type)[0]
            elif self.peek() == "(":
                self.skip()
            elif name in llvm.PARAMETER_TRAITS:
                found[f"llvm.{name}"] = value
        return DictAttr.of(found)

    def ends_traits(self) -> bool:
        token = self.peek()
        return not token[0].isalpha() or token[-1] == '"' or token in _VALUE_WORDS

    def typed(self) -> TextValue:
        return self.term(self.type())

    def term(self, type_: Type) -> TextValue:
        if self.peek() in _CLOSERS:
            is_packed = (
                self.peek(1) == "{" and isinstance(type_, llvm.StructType) and type_.is_packed
            )
            self._at += is_packed
            members = self.bracketed(self.typed)
            self._at += is_packed
            return TextValue(type_, "members", members=tuple(members))
        token = self.take()
        if token[0] in "%@":
            return TextValue(type_, token[0], token)
        if token in _PLAIN_VALUES:
            return TextValue(type_, token)
        if token[-1] == '"':
            return TextValue(type_, "bytes", token[1:])
        if token == "splat":
            return TextValue(type_, "members", members=tuple(self.bracketed(self.typed)))
        if token in _EXPRESSIONS:
            return self._expression(type_, token)
        if isinstance(type_, FloatType):
            return TextValue(type_, "number", number=_bits(type_, token))
        return TextValue(type_, "number", number=int({"true": "1", "false": "0"}.get(token, token)))

    def _expression(self, type_: Type, opcode: str) -> TextValue:
        self.words(FLAGS)
        self.expect("(")
        element = self.type() if opcode == "getelementptr" else None
        operands = []
        while not self.accept(")"):
            if self.accept("to"):
                self.type()
            else:
                self.accept(",")
                operands.append(self.typed())
        return TextValue(type_, opcode, members=tuple(operands), element=element)


def _bits(type_: FloatType, token: str) -> int:
    if token.startswith(("0xH", "0xR")):
        return int(token[3:], 16)
    if not token.startswith("0x"):
        return type_.format.encode(float(token))
    bits = int(token, 16)
    if type_ is F64:
        return bits
    if F64.format.is_finite(bits):
        return type_.format.encode(struct.unpack(">d", bits.to_bytes(8))[0])
    return (bits >> 63) << 31 | 0xFF << 23 | bits >> 29 & 0x7FFFFF  # keeps a NaN's payload
