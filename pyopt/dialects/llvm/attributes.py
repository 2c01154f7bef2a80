"""The attributes of the llvm dialect, and the groups of them that several ops share."""

from __future__ import annotations

from collections.abc import Mapping

from pyopt.dialects import arith
from pyopt.ir import (
    ANY_ATTR,
    DICTIONARIES,
    I32,
    I64,
    Attr,
    Attribute,
    AttrKind,
    DialectAttr,
    EnumAttr,
    FlagsAttr,
    IntegerAttr,
    IntegerType,
    Operation,
    OptionalAttr,
    instance_of,
)


class FastMathAttr(FlagsAttr):
    mnemonic = "llvm.fastmath"
    cases = ("nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc")
    name_for_all = "fast"


class LinkageAttr(EnumAttr):
    mnemonic = "llvm.linkage"
    cases = (
        *("external", "private", "internal", "available_externally", "linkonce", "linkonce_odr"),
        *("weak", "weak_odr", "common", "appending", "extern_weak"),
    )


class CallingConventionAttr(EnumAttr):
    mnemonic = "llvm.cconv"
    cases = ("ccc", "fastcc", "coldcc", "tailcc", "preserve_mostcc", "preserve_allcc")


class TailCallAttr(EnumAttr):
    mnemonic = "llvm.tailcallkind"
    cases = ("none", "tail", "musttail", "notail")


class ZeroAttr(DialectAttr):
    mnemonic = "llvm.zero"


class UndefAttr(DialectAttr):
    mnemonic = "llvm.undef"


class Keywords(AttrKind[str]):
    """One of some words, which the custom form states bare."""

    def __init__(self, attributes: Mapping[str, Attribute]) -> None:
        self.words = attributes.keys()
        words = {attribute: word for word, attribute in attributes.items()}
        description = f"one of {', '.join(map(str, words))}"
        super().__init__(description, words.__contains__, words.__getitem__, attributes.__getitem__)

    @classmethod
    def of(cls, enum: type[EnumAttr]) -> Keywords:
        return cls({word: enum(word) for word in enum.cases})

    @classmethod
    def numbered(cls, words: str) -> Keywords:
        return cls({word: IntegerAttr(I64, number) for number, word in enumerate(words.split())})


def bit_set(type_: IntegerType, *words: str) -> AttrKind[frozenset[str]]:
    """Some of `words`, stored with a bit for each."""
    return AttrKind(
        f"{type_} attribute of the bits {', '.join(words)}",
        lambda a: isinstance(a, IntegerAttr) and a.type is type_ and not a.value >> len(words),
        lambda a: frozenset(word for bit, word in enumerate(words) if a.value >> bit & 1),
        lambda chosen: IntegerAttr(type_, sum(1 << words.index(word) for word in chosen)),
    )


LINKAGE = Keywords.of(LinkageAttr)
CALLING_CONVENTION = Keywords.of(CallingConventionAttr)
ORDERING = Keywords.numbered(
    "not_atomic unordered monotonic consume acquire release acq_rel seq_cst"
)
NO_FLAGS = frozenset[str]()
# What the backend passes on: all that changes a call's meaning, and the promises that gain most.
PARAMETER_TRAITS = (
    *("signext", "zeroext", "inreg", "nest", "byval", "byref", "sret", "elementtype"),
    *("align", "noalias", "nonnull", "noundef", "readonly"),
)
FUNCTION_TRAITS = (
    *("noreturn", "returns_twice", "naked", "convergent", "strictfp", "nobuiltin", "noinline"),
    *("cold", "hot", "optsize", "minsize"),
)


class HasFastMath(Operation):
    fastmath = Attr(instance_of(FastMathAttr), "fastmathFlags", default=FastMathAttr())


class HasOverflowFlags(Operation):
    overflow = Attr(bit_set(I32, *arith.OverflowAttr.cases), "overflowFlags", default=NO_FLAGS)


class HasAliasHints(Operation):
    """Promises about what an access may touch. They are kept, but not used."""

    access_groups = OptionalAttr(ANY_ATTR)
    alias_scopes = OptionalAttr(ANY_ATTR)
    noalias_scopes = OptionalAttr(ANY_ATTR)
    tbaa = OptionalAttr(ANY_ATTR)


class HasParameterAttributes(Operation):
    arg_attrs = OptionalAttr(DICTIONARIES)
    res_attrs = OptionalAttr(DICTIONARIES)
