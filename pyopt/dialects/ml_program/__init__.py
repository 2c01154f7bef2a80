"""The globals of the ml_program dialect, in which exported models keep state such as a seed."""

from __future__ import annotations

from pyopt.ir import (
    ANY_ATTR,
    SYMBOL_NAME,
    Attr,
    Flag,
    Operand,
    OptionalAttr,
    Pure,
    Result,
    Symbol,
    Symbols,
    SymbolUser,
    Type,
    instance_of,
)


class GlobalOp(Symbol, name="ml_program.global"):
    """A tensor or a number that lasts as long as the program."""

    type = Attr(instance_of(Type))
    is_mutable = Flag()
    value = OptionalAttr(ANY_ATTR)

    def verify(self) -> None:
        if self.value is None and not self.is_mutable:
            raise self.error("needs an initial value, since it is not mutable")


class GlobalAccess(SymbolUser):
    global_name = Attr(SYMBOL_NAME, "global")

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        found = symbols.lookup(self, self.global_name)
        if not isinstance(found, GlobalOp):
            raise self.error(f"refers to '@{self.global_name}', which is no ml_program.global")
        if (moved := (*self.operand_types, *self.result_types)[0]) is not found.type:
            raise self.error(f"has the type '{moved}', but its global has '{found.type}'")
        if isinstance(self, GlobalLoadConstOp if found.is_mutable else GlobalStoreOp):
            raise self.error(f"needs a global that is {'not ' * found.is_mutable}mutable")


class GlobalLoadOp(GlobalAccess, name="ml_program.global_load"):
    """What a global holds now."""

    result = Result()


class GlobalLoadConstOp(GlobalAccess, Pure, name="ml_program.global_load_const"):
    """What a global that is not mutable holds."""

    result = Result()


class GlobalStoreOp(GlobalAccess, name="ml_program.global_store"):
    """Replaces what a global holds."""

    value = Operand()
