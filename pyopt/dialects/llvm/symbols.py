"""Functions, globals, and what else stands in a module."""

from __future__ import annotations

from pyopt.dialects.llvm.arithmetic import is_constant_of
from pyopt.dialects.llvm.attributes import (
    CALLING_CONVENTION,
    LINKAGE,
    HasParameterAttributes,
    Keywords,
)
from pyopt.dialects.llvm.memory import VALUE_TYPE
from pyopt.dialects.llvm.types import POINTER, VALUE, PointerType, PrototypeType
from pyopt.ir import (
    ALIGNMENT,
    ANY_ATTR,
    I32_ATTR,
    STRING_ATTR,
    SYMBOL_NAME,
    AffineScope,
    AllocationScope,
    Attr,
    Flag,
    FunctionType,
    HasParent,
    IsolatedFromAbove,
    NestedRegion,
    NoTerminator,
    Operation,
    OptionalAttr,
    OptionalOperand,
    Pure,
    Result,
    ReturnLike,
    Symbol,
    Symbols,
    SymbolTable,
    SymbolUser,
    Type,
    array_of,
    instance_of,
)

_VISIBILITY = Keywords.numbered("default hidden protected")
_UNNAMED_ADDRESS = Keywords.numbered("none local_unnamed_addr unnamed_addr")


class LinkedSymbol(Symbol, IsolatedFromAbove):
    """Its linkage, and not its `sym_visibility`, says whether other objects see it."""

    linkage = Attr(LINKAGE, default="external")
    visibility = Attr(_VISIBILITY, "visibility_", default="default")
    unnamed_addr = Attr(_UNNAMED_ADDRESS, default="none", stored=False)
    dso_local = Flag()
    body = NestedRegion()

    @property
    def is_declaration(self) -> bool:
        return not self.body.blocks

    @property
    def is_local(self) -> bool:
        return self.linkage in ("private", "internal")

    @property
    def result_types_of_body(self) -> tuple[Type, ...]:
        raise NotImplementedError


class _Placed(LinkedSymbol):
    alignment = OptionalAttr(ALIGNMENT)
    section = OptionalAttr(STRING_ATTR)
    comdat = OptionalAttr(ANY_ATTR)


class FuncOp(_Placed, HasParameterAttributes, AffineScope, AllocationScope, name="llvm.func"):
    """A function with C's calling convention, or the declaration of one."""

    prototype = Attr(instance_of(PrototypeType), "function_type")
    convention = Attr(CALLING_CONVENTION, "CConv", default="ccc")
    passthrough = OptionalAttr(ANY_ATTR)
    memory_effects = OptionalAttr(ANY_ATTR)
    frame_pointer = OptionalAttr(ANY_ATTR)
    uwtable_kind = OptionalAttr(ANY_ATTR)
    target_cpu = OptionalAttr(STRING_ATTR)
    target_features = OptionalAttr(ANY_ATTR)
    no_inline = Flag()
    always_inline = Flag()
    no_unwind = Flag()
    will_return = Flag()

    @property
    def function_type(self) -> FunctionType:
        """Without the variadic part."""
        return FunctionType(self.prototype.inputs, self.prototype.results)

    @property
    def result_types_of_body(self) -> tuple[Type, ...]:
        return self.prototype.results

    def verify(self) -> None:
        inputs, results = self.prototype.inputs, self.prototype.results
        for attrs, types in ((self.arg_attrs, inputs), (self.res_attrs, results)):
            if attrs is not None and len(attrs) != len(types):
                raise self.error("needs one dictionary of attributes for each argument or result")
        if self.no_inline and self.always_inline:
            raise self.error("no_inline and always_inline attributes are incompatible")
        if self.linkage in ("common", "appending"):
            raise self.error(f"functions cannot have '{self.linkage}' linkage")
        if self.is_declaration and self.linkage not in ("external", "extern_weak"):
            raise self.error("external functions must have 'external' or 'extern_weak' linkage")
        if not self.is_declaration and self.body.entry.argument_types != inputs:
            raise self.error("entry block must have the arguments of the function's signature")


class GlobalOp(_Placed, name="llvm.mlir.global"):
    """A variable or constant. Its first value is an attribute, or what its region returns."""

    global_type = Attr(VALUE_TYPE)
    value = OptionalAttr(ANY_ATTR)
    constant = Flag()
    thread_local = Flag("thread_local_")
    externally_initialized = Flag()
    addr_space = Attr(I32_ATTR, default=0)

    @property
    def is_declaration(self) -> bool:
        is_unset = self.value is None and not self.body.blocks
        return is_unset and self.linkage in ("external", "extern_weak")

    @property
    def result_types_of_body(self) -> tuple[Type, ...]:
        return (self.global_type,)

    def verify(self) -> None:
        if self.value is not None and self.body.blocks:
            raise self.error("cannot have both initializer value and region")
        if self.value is not None and not is_constant_of(self.value, self.global_type):
            raise self.error(f"has a value that does not fit type '{self.global_type}'")
        _check_initializer(self)


class AliasOp(LinkedSymbol, name="llvm.mlir.alias"):
    """Another name for the address that its region returns."""

    alias_type = Attr(instance_of(Type))

    @property
    def result_types_of_body(self) -> tuple[Type, ...]:
        return (PointerType(),)

    def verify(self) -> None:
        if not self.body.blocks:
            raise self.error("needs a region that returns an address")
        _check_initializer(self)


def _check_initializer(symbol: LinkedSymbol) -> None:
    if len(symbol.body.blocks) > 1 or any(block.arguments for block in symbol.body.blocks):
        raise symbol.error("must have an initializer of one block without arguments")
    for op in symbol.body.walk():
        if op.effects():
            raise op.error("has side effects, which are not allowed in global initializers")


class ReturnOp(ReturnLike, Pure, name="llvm.return"):
    """Leaves a function, or gives a global its first value."""

    value = OptionalOperand(VALUE)

    def verify(self) -> None:
        owner = self.parent_op
        if isinstance(owner, LinkedSymbol) and self.operand_types != owner.result_types_of_body:
            wanted = ", ".join(f"'{type_}'" for type_ in owner.result_types_of_body) or "nothing"
            raise self.error(f"must return {wanted} from @{owner.sym_name}")


class AddressOfOp(SymbolUser, Pure, name="llvm.mlir.addressof"):
    """The address of a global or of a function."""

    global_name = Attr(SYMBOL_NAME)
    result = Result(POINTER)

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        target = symbols.lookup(self, self.global_name)
        if not isinstance(target, LinkedSymbol):
            raise self.error(
                "must reference a global defined by 'llvm.mlir.global', 'llvm.mlir.alias' "
                "or 'llvm.func'"
            )
        space = target.addr_space if isinstance(target, GlobalOp) else 0
        if self.result.type is not PointerType(space):
            raise self.error("pointer address space must match that of the referenced global")


class ProcessHooks(SymbolUser):
    """Functions that run by themselves, in the order of their priorities."""

    functions = Attr(array_of(SYMBOL_NAME))
    priorities = Attr(array_of(I32_ATTR))
    data = Attr(array_of(ANY_ATTR))

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        if not len(self.functions) == len(self.priorities) == len(self.data):
            raise self.error("needs a priority and data for each function")
        for name in self.functions:
            function = symbols.lookup(self, name)
            if not isinstance(function, FuncOp) or function.is_declaration:
                raise self.error(f"'{name}' does not reference a defined LLVM function")


class ConstructorsOp(ProcessHooks, name="llvm.mlir.global_ctors"):
    """The functions to call before `main`."""

    functions = Attr(array_of(SYMBOL_NAME), "ctors")


class DestructorsOp(ProcessHooks, name="llvm.mlir.global_dtors"):
    """The functions to call after `main`."""

    functions = Attr(array_of(SYMBOL_NAME), "dtors")


class ModuleFlagsOp(Operation, name="llvm.module_flags"):
    """How a front end was told to compile. They are kept, but not used."""

    flags = Attr(ANY_ATTR)


class ComdatOp(Symbol, SymbolTable, NoTerminator, name="llvm.comdat"):
    """Holds the groups of which a linker keeps one copy."""

    body = NestedRegion("one")


class ComdatSelectorOp(Symbol, HasParent, name="llvm.comdat_selector"):
    """One such group, and how the copy is chosen."""

    parents = ("llvm.comdat",)
    comdat = Attr(Keywords.numbered("any exactmatch largest nodeduplicate samesize"))
