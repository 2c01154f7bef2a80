"""The C types that stand for MLIR's in a header."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.backend.abi.conventions import AbiName, MemrefField, memref_fields
from pyopt.backend.llvm.types import UntranslatableError, size_of
from pyopt.ir import (
    F32,
    F64,
    I1,
    ComplexType,
    FloatType,
    FunctionType,
    IndexType,
    IntegerType,
    MemRefType,
    Type,
    UnrankedMemRefType,
)

_FLOATS = {"f16": "_Float16", "bf16": "__bf16", "f32": "float", "f64": "double"}
_COMPLEX: dict[Type, str] = {
    ComplexType(F32): "float _Complex",
    ComplexType(F64): "double _Complex",
}
POINTER_ROLES = ("allocated", "aligned", "data")


def declarator(type_: str, name: str) -> str:
    return type_ + name if type_.endswith("*") else f"{type_} {name}"


def field_name(field: MemrefField) -> str:
    return f"{field.role}{field.dim}" if field.role in ("size", "stride") else field.role


def element_c_type(element: Type) -> str:
    """What a pointer into a memref points at."""
    if element is I1:
        return "bool"
    if isinstance(element, IndexType):
        return "int64_t"
    if isinstance(element, FloatType):  # not every compiler has the 16-bit types
        return "uint16_t" if element.width == 16 else _FLOATS[element.name]
    if isinstance(element, IntegerType) and size_of(element) <= 8:
        bits = 8 * size_of(element)
        return f"{'u' * (element.sign == 'u' or bits != element.width)}int{bits}_t"
    return _COMPLEX.get(element, "void")


class CTypes:
    """Spells types, and collects the definitions that they need."""

    def __init__(self, abi: AbiName) -> None:
        self.abi: AbiName = abi
        self.definitions: dict[str, str] = {}

    def of(self, type_: Type) -> str:
        """A memref is its descriptor."""
        match type_:
            case MemRefType():
                return self._descriptor(type_)
            case UnrankedMemRefType():
                return self.struct("pyopt_unranked_memref", ["int64_t rank", "void *descriptor"])
            case FunctionType():
                return self._define("pyopt_function", "typedef void (*pyopt_function)(void);")
            case _ if type_.is_scalar:  # !llvm.ptr
                return "void *"
            case FloatType():
                return _FLOATS[type_.name]
            case ComplexType() if type_ in _COMPLEX:
                return _COMPLEX[type_]
            case IntegerType(width, sign) if 1 < width <= 64:
                return f"{'u' * (sign == 'u')}int{8 * size_of(type_)}_t"
            case IntegerType(128, sign):
                return f"__{'u' * (sign == 'u')}int128_t"
            case IntegerType(1) | IndexType():
                return "bool" if isinstance(type_, IntegerType) else "int64_t"
        raise UntranslatableError(f"C has no type for {type_}")

    def struct(self, name: str, members: Iterable[str]) -> str:
        body = "".join(f"  {member};\n" for member in members)
        return self._define(name, f"typedef struct {{\n{body}}} {name};")

    def _define(self, name: str, definition: str) -> str:
        """The guard lets a program include the headers of several modules."""
        guard = f"PYOPT_DEFINED_{name}"
        self.definitions.setdefault(name, f"#ifndef {guard}\n#define {guard}\n{definition}\n#endif")
        return name

    def _descriptor(self, type_: MemRefType) -> str:
        element, fields = element_c_type(type_.element), memref_fields(self.abi, type_)
        suffix = element.removesuffix("_t").replace(" _C", "_c")
        members = [
            f"{element} *{field.role}"
            if field.role in POINTER_ROLES
            else f"int64_t {field_name(field)}"
            for field in fields
            if self.abi == "bare" or field.role not in ("size", "stride")
        ]
        if self.abi == "bare":
            return self.struct(
                "_".join(["pyopt_bare", suffix, *map(field_name, fields[1:])]), members
            )
        if type_.rank:
            members += [f"int64_t sizes[{type_.rank}]", f"int64_t strides[{type_.rank}]"]
        kind = "memref" if self.abi == "mlir" else "compact"
        return self.struct(f"pyopt_{kind}_{type_.rank}d_{suffix}", members)
