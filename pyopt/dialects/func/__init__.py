"""The func dialect: functions, calls and returns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.dialects.func import libm
from pyopt.ir import (
    ANY_MEMREF,
    DICTIONARIES,
    SYMBOL_NAME,
    AffineScope,
    AllocationScope,
    Attr,
    Block,
    CallLike,
    ConstantLike,
    Effect,
    Flag,
    FunctionLike,
    FunctionType,
    HasParent,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    Pure,
    Region,
    Result,
    Results,
    ReturnLike,
    SymbolRefAttr,
    Symbols,
    SymbolTable,
    SymbolUser,
    Type,
    Value,
    did_you_mean,
    of_class,
    symbol_name,
)


class FuncOp(FunctionLike, AffineScope, AllocationScope, name="func.func"):
    """A function, or the declaration of one that is defined elsewhere."""

    # Marks a private one that only reads and writes the elements of its memref arguments.
    KERNEL = "pyopt.kernel"
    REPEAT = "pyopt.repeat"  # code that its caller has several times, and gets back once scheduled

    default_dialect = "func"
    no_inline = Flag()

    def __init__(
        self, name: str, type_: FunctionType, body: Region | None = None, private: bool = False
    ) -> None:
        """Without `body` it gets an empty entry block; `Region()` makes it a declaration."""
        super().__init__(
            sym_name=name,
            function_type=type_,
            body=body or Region(Block(type_.inputs)),
            sym_visibility="private" if private else None,
        )

    @property
    def is_kernel(self) -> bool:
        has_memref = any(isinstance(type_, ANY_MEMREF) for type_ in self.function_type.results)
        return self.KERNEL in self.attributes and not (self.is_public or has_memref)

    def verify(self) -> None:
        if self.is_declaration and self.is_public:
            raise self.error("symbol declaration cannot have public visibility")
        if not self.is_declaration and len(self.body.entry.arguments) > len(self.arguments):
            raise self.error("entry block has more arguments than the function signature")


class ReturnOp(ReturnLike, Pure, HasParent, name="func.return"):
    """Leaves the function with its results."""

    parents = ("func.func",)
    values = Operands()

    def __init__(self, values: Iterable[Value] = ()) -> None:
        super().__init__(values=values)

    def verify(self) -> None:
        function = self.parent_op
        assert isinstance(function, FuncOp)
        expected = function.function_type.results
        if len(self.values) != len(expected):
            raise self.error(
                f"has {len(self.values)} operands, but enclosing function "
                f"(@{function.sym_name}) returns {len(expected)}"
            )
        for index, (given, wanted) in enumerate(zip(self.operand_types, expected, strict=True)):
            if given is not wanted:
                raise self.error(
                    f"type of return operand {index} ('{given}') doesn't match function result "
                    f"type ('{wanted}') in function @{function.sym_name}"
                )


class _Call(CallLike):
    arg_attrs = OptionalAttr(DICTIONARIES)
    res_attrs = OptionalAttr(DICTIONARIES)

    def check_signature(self, callee: FunctionType) -> None:
        arguments = [value.type for value in self.call_arguments]
        for what, given, wanted in (
            ("operand", arguments, callee.inputs),
            ("result", self.result_types, callee.results),
        ):
            if len(given) != len(wanted):
                raise self.error(f"incorrect number of {what}s for callee")
            for index, (found, expected) in enumerate(zip(given, wanted, strict=True)):
                if found is not expected:
                    raise self.error(
                        f"{what} type mismatch: expected {what} type '{expected}', "
                        f"but provided '{found}' for {what} number {index}"
                    )


class CallOp(_Call, SymbolUser, name="func.call"):
    """Calls a function by name."""

    callee = Attr(SYMBOL_NAME)
    arguments = Operands()
    outputs = Results()
    no_inline = Flag()

    def __init__(self, callee: str, arguments: Iterable[Value], results: Iterable[Type]) -> None:
        super().__init__(callee=callee, arguments=arguments, outputs=results)

    @property
    def called(self) -> SymbolRefAttr:
        return SymbolRefAttr(self.callee)

    @property
    def libm_function(self) -> str | None:
        """The function of libm that it calls, if any, by its name for doubles."""
        table = self.enclosing(SymbolTable) if self.callee in libm.SYMBOLS else None
        if table is None:
            return None
        # From both ends, where declarations stand, so that a long module is not read for each call.
        first, last = table.regions[0].entry.first, table.regions[0].entry.last
        while first is not None and last is not None:
            for op in (first, last):
                if isinstance(op, FuncOp) and op.sym_name == self.callee:
                    return libm.declared_by(op)
            first, last = first.next, last.prev
        return None

    def effects(self) -> Sequence[Effect]:
        return () if self.libm_function else super().effects()

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        self.check_signature(find_function(self, self.callee, symbols).function_type)


class CallIndirectOp(_Call, name="func.call_indirect"):
    """Calls a function value."""

    callee = Operand(of_class("function type", FunctionType))
    arguments = Operands()
    outputs = Results()

    def __init__(self, callee: Value, arguments: Iterable[Value]) -> None:
        results = callee.type_as(FunctionType).results
        super().__init__(callee=callee, arguments=arguments, outputs=results)

    @property
    def called(self) -> Value:
        return self.callee

    @property
    def call_arguments(self) -> Sequence[Value]:
        return self.arguments

    def verify(self) -> None:
        self.check_signature(self.callee.type_as(FunctionType))


class ConstantOp(ConstantLike, SymbolUser, name="func.constant"):
    """A function as a value."""

    value = Attr(SYMBOL_NAME)
    result = Result()

    def __init__(self, name: str, type_: Type) -> None:
        super().__init__(value=name, result=type_)

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        if find_function(self, self.value, symbols).function_type is not self.result.type:
            raise self.error("reference to function with mismatched type")


def private_copy(function: FuncOp, prefix: str, symbols: Symbols) -> FuncOp:
    """Adds one to its module, for a pass to change."""
    copy, module = function.clone(), function.enclosing(SymbolTable)
    assert module is not None
    copy.sym_name, copy.sym_visibility = prefix + function.sym_name, "private"
    copy.attributes.pop("llvm.emit_c_interface", None)
    symbols.add(module, copy)
    return copy


def find_function(user: Operation, name: str, symbols: Symbols) -> FuncOp:
    """The function that `user` names; an error at `user` if there is none."""
    function = symbols.lookup(user, name)
    if not isinstance(function, FuncOp):
        *_, root = user, *user.ancestors()
        names = filter(None, map(symbol_name, root.find(FuncOp)))  # some may be invalid too
        suggestion = did_you_mean(name, names, "@")
        raise user.error(f"'{name}' does not reference a valid function{suggestion}")
    return function
