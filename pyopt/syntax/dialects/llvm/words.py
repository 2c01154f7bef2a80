"""Attributes that the llvm dialect states as bare words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pyopt.dialects import llvm
from pyopt.ir import UNIT, Attribute, Flag, Operation, StringAttr
from pyopt.ir.declarations.schema import AttrField
from pyopt.syntax import Attrs, Clause, Reader, rule

Word = str | StringAttr  # the latter is a `syncscope`
_KEYS = {
    "exact": "isExact",
    "disjoint": "isDisjoint",
    "nneg": "nonNeg",
    "volatile": "volatile_",
    "thread_local": "thread_local_",
    "invariant_group": "invariantGroup",
    "visibility": "visibility_",
    "convention": "CConv",
    "tail": "TailCallKind",
    "update": "bin_op",
}


@rule
def llvm_scope(r: Reader, name: str) -> StringAttr:
    return StringAttr(name)


def _meaning(field: AttrField, word: Word) -> Attribute | None:
    if isinstance(word, StringAttr):
        return word if field.name == "syncscope" else None
    if isinstance(field.kind, llvm.Keywords) and word in field.kind.words:
        return field.kind.encode(word)
    return UNIT if isinstance(field, Flag) and word == field.name else None


def words(names: str) -> Clause:
    """For those of these fields that an op has. `atomic` only announces the words after it."""

    def fields(cls: type[Operation]) -> Iterator[AttrField]:
        found = (cls.schema.fields.get(name) for name in names.split())
        return (field for field in found if isinstance(field, AttrField))

    def read(cls: type[Operation], given: Sequence[Word]) -> Attrs:
        attrs: Attrs = {}
        for word in given:
            for field in fields(cls):
                if field.key not in attrs and (value := _meaning(field, word)) is not None:
                    attrs[field.key] = value
                    break
            else:
                if word != "atomic" or word not in names:
                    raise ValueError(f"did not expect '{word}' here")
        return attrs

    def spell(op: Operation) -> str:
        text = " atomic" * ("atomic" in names and op.attributes["ordering"] is not _NOT_ATOMIC)
        for field in fields(type(op)):
            value = op.attributes.get(field.key, field.default)
            if value is None or (value is field.default and not _is_always_stated(op, field)):
                continue
            if field.name == "syncscope":
                text += f" syncscope({value})"
            else:
                text += f" {field.name if value is UNIT else field.kind.decode(value)}"
        return text

    return Clause([_KEYS.get(name, name) for name in names.split()], read, spell)


def _is_always_stated(op: Operation, field: AttrField) -> bool:
    return field.name == "linkage" and not isinstance(op, llvm.FuncOp)


_NOT_ATOMIC = llvm.LoadOp.schema.defaults["ordering"]
