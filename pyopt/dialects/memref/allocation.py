"""The ops that make and free buffers: on the heap, on the stack and as globals."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from pyopt.dialects.memref.layouts import has_identity_layout, layout_map
from pyopt.ir import (
    ALIGNMENT,
    ALLOCATE,
    ANY_ATTR,
    FREE,
    INDEX,
    MEMREF,
    MEMREF_OF_ANY_RANK,
    READ,
    SYMBOL_NAME,
    UNIT,
    WRITE,
    AllocationScope,
    Attr,
    Attribute,
    Block,
    DenseElementsAttr,
    Flag,
    Flow,
    ForwardsValues,
    HasParent,
    MemRefType,
    Mixed,
    NestedRegion,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    OptionalOperand,
    Pure,
    RecursiveEffects,
    Region,
    Result,
    Results,
    ReturnLike,
    ShapedType,
    Symbol,
    Symbols,
    SymbolUser,
    Type,
    TypeConstraint,
    TypedAttr,
    Value,
    instance_of,
    join_mixed,
)

_FLAT = TypeConstraint(
    "1D memref with the identity layout",
    lambda t: isinstance(t, MemRefType) and t.rank == 1 and has_identity_layout(t),
)
_STATIC = TypeConstraint(
    "statically shaped memref", lambda t: isinstance(t, MemRefType) and t.is_static
)


class AllocLikeOp(Operation):
    dynamic_sizes = Operands(INDEX)
    symbol_operands = Operands(INDEX)
    alignment = OptionalAttr(ALIGNMENT)
    memref = Result(MEMREF, ALLOCATE)

    def __init__(
        self,
        type_: Type,
        dynamic_sizes: Iterable[Value] = (),
        symbol_operands: Iterable[Value] = (),
        alignment: int | None = None,
    ) -> None:
        super().__init__(
            memref=type_,
            dynamic_sizes=dynamic_sizes,
            symbol_operands=symbol_operands,
            alignment=alignment,
        )

    @property
    def mixed_sizes(self) -> list[Mixed]:
        return join_mixed(self.memref.type_as(MemRefType).shape, self.dynamic_sizes)

    def verify(self) -> None:
        verify_allocation(self, self.dynamic_sizes, self.symbol_operands)


def verify_allocation(op: Operation, sizes: Sequence[Value], symbols: Sequence[Value]) -> None:
    type_ = op.result.type_as(MemRefType)
    if len(sizes) != (expected := len(type_.dynamic_dims)):
        raise op.error(f"incorrect number of dynamic sizes, has {len(sizes)}, expected {expected}")
    if len(symbols) != (expected := layout_map(type_).num_symbols):
        raise op.error(
            "symbol operand count does not equal memref symbol count: "
            f"expected {expected}, got {len(symbols)}"
        )


class AllocOp(AllocLikeOp, name="memref.alloc"):
    """An uninitialized buffer on the heap."""

    # Marks one that only the `dealloc` in its block frees, and that may be kept for the next call.
    WORKSPACE = "pyopt.workspace"


class AllocaOp(AllocLikeOp, name="memref.alloca"):
    """An uninitialized buffer on the stack."""

    def verify(self) -> None:
        if self.enclosing(AllocationScope) is None:
            raise self.error("requires an ancestor op with AutomaticAllocationScope trait")


class ReallocOp(Operation, name="memref.realloc"):
    """Moves a heap buffer's contents to one of another size."""

    source = Operand(_FLAT, READ, FREE)
    dynamic_result_size = OptionalOperand(INDEX)
    alignment = OptionalAttr(ALIGNMENT)
    result = Result(_FLAT, ALLOCATE, WRITE)

    def __init__(
        self, source: Value, type_: Type, size: Value | None = None, alignment: int | None = None
    ) -> None:
        super().__init__(source=source, result=type_, dynamic_result_size=size, alignment=alignment)

    def verify(self) -> None:
        source, result = self.source.type_as(MemRefType), self.result.type_as(MemRefType)
        if (source.element, source.memory_space) != (result.element, result.memory_space):
            raise self.error(
                f"different element types or memory spaces specified for '{source}' and '{result}'"
            )
        if result.is_static != (self.dynamic_result_size is None):
            fault = "unnecessary" if result.is_static else "missing"
            raise self.error(f"{fault} dimension operand for result type '{result}'")


class DeallocOp(Operation, name="memref.dealloc"):
    """Frees a heap buffer."""

    memref = Operand(MEMREF_OF_ANY_RANK, FREE)

    def __init__(self, memref: Value) -> None:
        super().__init__(memref=memref)


class AllocaScopeOp(AllocationScope, RecursiveEffects, ForwardsValues, name="memref.alloca_scope"):
    """Runs its body, and then releases what that put on the stack."""

    outputs = Results()
    body_region = NestedRegion("one")

    def __init__(self, result_types: Iterable[Type] = ()) -> None:
        super().__init__(outputs=result_types, body_region=Region(Block()))

    @property
    def body(self) -> Block:
        return self.body_region.entry

    def flows(self) -> Iterator[Flow]:
        return zip(self.body.terminator.operands, self.results, strict=True)

    def verify(self) -> None:
        if self.body.arguments:
            raise self.error("region should have no arguments")
        if not isinstance(self.body.terminator, AllocaScopeReturnOp):
            raise self.error("expects regions to end with 'memref.alloca_scope.return'")
        if self.body.terminator.operand_types != self.result_types:
            raise self.error("expects its body to return values of its result types")


class AllocaScopeReturnOp(ReturnLike, Pure, HasParent, name="memref.alloca_scope.return"):
    """Ends an `alloca_scope` with its results."""

    parents = ("memref.alloca_scope",)
    values = Operands()

    def __init__(self, values: Iterable[Value] = ()) -> None:
        super().__init__(values=values)


class GlobalOp(Symbol, name="memref.global"):
    """A buffer that lasts as long as the program."""

    type = Attr(instance_of(MemRefType))
    # Absent if the buffer is defined elsewhere, and a unit if it is uninitialized.
    initial_value = OptionalAttr(ANY_ATTR)
    constant = Flag()
    alignment = OptionalAttr(ALIGNMENT)

    def __init__(
        self,
        name: str,
        type_: MemRefType,
        initial_value: Attribute | None = UNIT,
        constant: bool = False,
        private: bool = True,
        alignment: int | None = None,
    ) -> None:
        super().__init__(
            sym_name=name,
            sym_visibility="private" if private else None,
            type=type_,
            initial_value=initial_value,
            constant=constant,
            alignment=alignment,
        )

    @property
    def is_declaration(self) -> bool:
        return self.initial_value is None

    def storage(self) -> tuple[MemRefType, Attribute | None]:
        """The type and the initial value of the contiguous buffer that holds the elements."""
        layout, value = self.type.strided_layout, self.initial_value
        if self.type.layout is None:
            return self.type, value
        if layout is None or layout.offset is None or None in layout.strides:
            raise self.error(f"needs a layout of known strides and offset, not '{self.type}'")
        steps = zip(self.type.static_shape, layout.strides, strict=True)
        spans = [max(size - 1, 0) * (stride or 0) for size, stride in steps]
        if layout.offset + sum(min(span, 0) for span in spans) < 0:
            raise self.error(f"has the type '{self.type}', which reaches before its buffer")
        shape = (layout.offset + sum(max(span, 0) for span in spans) + 1,)
        if isinstance(value, DenseElementsAttr) and value.is_splat:
            value = DenseElementsAttr(value.type.replace(shape=shape), value.data)
        elif isinstance(value, TypedAttr):
            # Its shape is that of the view, yet upstream takes it for the buffer's contents.
            raise self.error("has a layout, so its initial value must be a splat")
        return self.type.replace(shape=shape, layout=None), value

    def verify(self) -> None:
        if not self.type.is_static:
            raise self.error(f"type should be static shaped memref, but got '{self.type}'")
        value = self.initial_value
        if value is None or value is UNIT:
            return
        if not isinstance(value, TypedAttr) or not isinstance(value.type, ShapedType):
            raise self.error(f"initial value should be a unit or elements attribute: {value}")
        if (value.type.shape, value.type.element) != (self.type.shape, self.type.element):
            raise self.error(f"initial value of type '{value.type}' does not fit '{self.type}'")


class GetGlobalOp(Pure, SymbolUser, name="memref.get_global"):
    """The buffer of a global."""

    global_name = Attr(SYMBOL_NAME, "name")
    result = Result(_STATIC)

    def __init__(self, name: str, type_: Type) -> None:
        super().__init__(global_name=name, result=type_)

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        found = symbols.lookup(self, self.global_name)
        if not isinstance(found, GlobalOp):
            raise self.error(f"'{self.global_name}' does not reference a valid global memref")
        if found.type is not self.result.type:
            raise self.error(
                f"result type '{self.result.type}' does not match type '{found.type}' "
                f"of the global memref @{self.global_name}"
            )
