"""A function type under a calling convention: its parameters, and how its results come back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pyopt.backend.abi.conventions import (
    AbiName,
    field_types,
    from_fields,
    is_signed_in_c,
    to_fields,
)
from pyopt.backend.abi.struct_returns import StructReturn, c_struct_return, llvm_returns_as_c
from pyopt.backend.llvm.code import MANY_FIELDS, Code, Parts
from pyopt.backend.llvm.types import part_types
from pyopt.backend.llvm.values import Val, struct_of
from pyopt.ir import FunctionType, IntegerType, Type, VectorType


def extension(type_: Type) -> str:
    """C expects a narrow integer to fill its register."""
    if not isinstance(type_, IntegerType) or type_.width == 32 or type_.width >= 64:
        return ""
    return "signext" if is_signed_in_c(type_) else "zeroext"


def split(values: Parts, lengths: Sequence[int]) -> Iterator[Parts]:
    start = 0
    for length in lengths:
        yield values[start : start + length]
        start += length


class NativeSignature:
    """Values cross as flat lists of fields. Several result fields come back in a struct."""

    def __init__(self, type_: FunctionType, abi: AbiName, architecture: str) -> None:
        self.type = type_
        self.abi: AbiName = abi
        self.input_fields = [field_types(abi, input_) for input_ in type_.inputs]
        self._passed = [
            # AAPCS64 puts upstream's array of rows either in registers or on the stack, never both.
            [f"[{len(fields)} x {fields[0]}]"]
            if (abi, architecture) == ("mlir", "aarch64")
            and isinstance(input_, VectorType)
            and len(fields) > 1
            else fields
            for input_, fields in zip(type_.inputs, self.input_fields, strict=True)
        ]
        self.output_fields = [field_types(abi, result) for result in type_.results]
        self.outputs = [field for fields in self.output_fields for field in fields]
        # Upstream leaves a struct to LLVM, whose way is not always that of C.
        self.struct_return: StructReturn | None = None
        if len(self.outputs) > 1:
            self.struct_return = StructReturn(struct_of(self.outputs), "fields")
            is_long = len(self.outputs) > MANY_FIELDS
            if abi != "mlir" or (is_long and llvm_returns_as_c(architecture, self.outputs)):
                self.struct_return = c_struct_return(architecture, self.outputs)

    @property
    def returns_in_memory(self) -> bool:
        return self.struct_return is not None and self.struct_return.way == "memory"

    @property
    def result_type(self) -> str:
        if self.struct_return is not None:
            return "void" if self.returns_in_memory else self.struct_return.type
        return self.outputs[0] if self.outputs else "void"

    @property
    def result_extension(self) -> str:
        return extension(self.type.results[0]) if len(self.outputs) == 1 else ""

    @property
    def parameter_types(self) -> list[str]:
        hidden = [self._result_pointer] if self.returns_in_memory else []
        return [*hidden, *(field for fields in self._passed for field in fields)]

    @property
    def _result_pointer(self) -> str:
        return f"ptr sret({struct_of(self.outputs)})"

    def encode(self, code: Code, types: Sequence[Type], parts: Parts) -> list[Parts]:
        """The fields of each value."""
        values = zip(types, split(parts, [len(part_types(t)) for t in types]), strict=True)
        return [to_fields(code, self.abi, type_, value) for type_, value in values]

    def decode(self, code: Code, types: Sequence[Type], fields: Parts) -> list[Parts]:
        """The parts of each value."""
        lengths = [len(field_types(self.abi, type_)) for type_ in types]
        values = zip(types, split(fields, lengths), strict=True)
        return [from_fields(code, self.abi, type_, value) for type_, value in values]

    def arguments(self, code: Code, position: int, fields: Parts) -> list[str]:
        """What a call passes for one input."""
        if len(passed := self._passed[position]) < len(fields):
            fields = [code.pack(fields, passed[0])]
        return [f"{v.type} {extension(self.type.inputs[position])} {v.ref}" for v in fields]

    def parameters(self, code: Code, position: int) -> tuple[list[Val], list[Val]]:
        """What a definition takes for one input, and its fields."""
        taken, types = list(map(code.register, self._passed[position])), self.input_fields[position]
        return taken, code.unpack(taken[0], types) if len(taken) < len(types) else taken

    def call(self, code: Code, callee: Val, inputs: Sequence[Parts], tail: str = "") -> Parts:
        """From the fields of each input to all the fields of the results."""
        arguments = [a for pair in enumerate(inputs) for a in self.arguments(code, *pair)]
        if self.returns_in_memory:
            slot = code.stack_slot(struct_of(self.outputs))
            code.call("void", callee, f"{self._result_pointer} {slot.ref}", *arguments, tail=tail)
            return code.load_fields(self.outputs, slot)
        return self.fields_of(code, code.call(self.result_type, callee, *arguments, tail=tail))

    def fields_of(self, code: Code, result: Val) -> Parts:
        """Of the results that came back in registers."""
        if self.struct_return is None:
            return [result] if self.outputs else []
        if self.struct_return.way == "fields":
            return code.unpack(result, self.outputs)
        slot = _register_pair(code)
        code.store(result, slot)
        return code.load_fields(self.outputs, slot)

    def receive(self, code: Code) -> tuple[list[str], list[list[Val]], list[list[Val]]]:
        """For a definition: any hidden parameter, each input's parameters, and its fields."""
        hidden = [f"{self._result_pointer} {_RESULTS.ref}"] if self.returns_in_memory else []
        pairs = [self.parameters(code, position) for position in range(len(self.input_fields))]
        return hidden, [taken for taken, _ in pairs], [fields for _, fields in pairs]

    def give_back(self, code: Code, outputs: Parts) -> None:
        """Returns all the fields of the results."""
        if self.returns_in_memory:
            code.store_fields(outputs, _RESULTS)
            code.emit("ret void")
        elif self.struct_return is None:
            code.emit(f"ret {outputs[0] if outputs else 'void'}")
        elif self.struct_return.way == "fields":
            code.emit(f"ret {code.pack(outputs)}")
        else:
            slot = _register_pair(code)
            code.store_fields(outputs, slot)
            code.emit(f"ret {code.load(self.result_type, slot)}")


_RESULTS = Val("ptr", "%results")


def _register_pair(code: Code) -> Val:
    """Memory through which a small struct is read as whole registers."""
    slot = code.stack_slot("i128", 16)
    code.store(Val("i128", "0"), slot)
    return slot
