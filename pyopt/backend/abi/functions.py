"""Defines a function under its calling convention, with its C interface if it has one."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.backend.abi.conventions import C_INTERFACE_PREFIX
from pyopt.backend.abi.signatures import NativeSignature
from pyopt.backend.abi.unranked import move_to_heap
from pyopt.backend.llvm.code import Code, Parts
from pyopt.backend.llvm.unit import global_ref
from pyopt.backend.llvm.values import Val, struct_of
from pyopt.backend.translation.program import Program
from pyopt.backend.translation.splitting import plan_splits
from pyopt.backend.translation.translator import Translator
from pyopt.dialects import func
from pyopt.ir import ANY_MEMREF, IntegerAttr, MemRefType, Operation, UnrankedMemRefType, VectorType


def flattened(values: Iterable[Parts]) -> list[Val]:
    return [part for parts in values for part in parts]


def define_function(program: Program, function: func.FuncOp, is_inner_copy: bool = False) -> None:
    """An inner copy serves the calls inside the module, where the ABI would drop an offset."""
    outer = program.signature(function), program.address(function)
    signature, address = program.callee(function) if is_inner_copy else outer
    t = Translator(program, function, function.sym_name)
    t.unit.unique.add(address)
    if t.options.opt_level:
        plan_splits(t, function, address)
    parameters, taken, inputs = signature.receive(t)
    arguments = signature.decode(t, signature.type.inputs, flattened(inputs))
    for position, (type_, fields) in enumerate(zip(signature.type.inputs, taken, strict=True)):
        spelled = list(map(str, fields))
        facts = isinstance(type_, MemRefType) and _pointer_facts(function, position, is_inner_copy)
        if facts:
            accessed = 1 if signature.abi == "mlir" else 0
            spelled[accessed] = f"ptr {facts} {fields[accessed].ref}"
            arguments[position] = _based_on(t, fields[accessed], arguments[position])
        parameters += spelled

    def leave(terminator: Operation) -> None:
        if not isinstance(terminator, func.ReturnOp):
            t.translate(terminator)
            return
        t.debug_location = t.subprogram.location(terminator.loc)
        returned = [
            move_to_heap(t, t.values[v]) if isinstance(v.type, UnrankedMemRefType) else t.values[v]
            for v in terminator.operands
        ]
        outputs = signature.encode(t, signature.type.results, flattened(returned))
        signature.give_back(t, flattened(outputs))

    t.inline_region(function.body, flattened(arguments), leave)
    linkage = "" if program.is_exported(function) and not is_inner_copy else "internal"
    result = f"{linkage} {signature.result_extension} {signature.result_type}"
    t.finish(
        address, result, parameters, "nobuiltin noinline" if function.no_inline else "nobuiltin"
    )


def _pointer_facts(function: func.FuncOp, position: int, is_inner_copy: bool) -> str:
    attributes = function.argument_attributes(position)
    facts = ["noalias"] if attributes.get("llvm.noalias") is not None else []
    # An inner copy gets the base, but the promise is about the data pointer.
    if (alignment := attributes.get("llvm.align")) is not None and not is_inner_copy:
        value = alignment.value if isinstance(alignment, IntegerAttr) else 0
        if not 0 < value <= 2**32 or value.bit_count() != 1:
            raise function.error(f"'llvm.align' of argument {position} must be a power of two")
        facts.append(f"align {value}")
    return " ".join(facts)


def _based_on(code: Code, pointer: Val, view: Parts) -> Parts:
    """Derives the allocated pointer from a noalias one: freeing it counts as an access."""
    allocated, *rest = view
    distance = code.binary("sub", *(code.cast("ptrtoint", p, "i64") for p in (allocated, pointer)))
    return [code.advance(pointer, "i8", distance), *rest]


def returns_through_pointer(signature: NativeSignature) -> bool:
    """Whether the C interface takes the address of its results as its first parameter."""
    results = signature.type.results
    if signature.abi == "mlir" and len(results) == 1 and isinstance(results[0], VectorType):
        return False  # upstream does so only for a struct, and its rows are an array
    return len(signature.outputs) > 1 or any(isinstance(type_, ANY_MEMREF) for type_ in results)


def define_c_interface(program: Program, function: func.FuncOp) -> None:
    """`_mlir_ciface_NAME` takes each memref as the address of a descriptor, and calls NAME."""
    signature, code = program.signature(function), Code(program.unit)
    parameters = [code.register("ptr")] if returns_through_pointer(signature) else []
    inputs = []
    for position, type_ in enumerate(signature.type.inputs):
        if isinstance(type_, ANY_MEMREF):
            received = [code.register("ptr")]
            fields = code.load_fields(signature.input_fields[position], received[0])
        else:
            received, fields = signature.parameters(code, position)
        inputs.append(fields)
        parameters += received
    outputs = signature.call(code, program.address(function), inputs, "noinline")
    if returns_through_pointer(signature):
        code.store_fields(outputs, parameters[0])
        code.emit("ret void")
        result = "void"
    else:
        signature.give_back(code, outputs)
        result = f"{signature.result_extension} {signature.result_type}"
    code.define(global_ref(C_INTERFACE_PREFIX + function.sym_name), result, parameters)


def define_by_c_interface(program: Program, function: func.FuncOp) -> None:
    """Defines a declared function as a call of `_mlir_ciface_NAME`, which C provides."""
    signature, code = program.signature(function), Code(program.unit)
    hidden, taken, inputs = signature.receive(code)
    arguments: list[object] = []
    for position, (type_, fields) in enumerate(zip(signature.type.inputs, inputs, strict=True)):
        if isinstance(type_, ANY_MEMREF):
            arguments.append(code.spill(fields))
        else:
            arguments += signature.arguments(code, position, fields)
    callee = program.unit.library_function(C_INTERFACE_PREFIX + function.sym_name, "void", "...")
    if returns_through_pointer(signature):
        slot = code.stack_slot(struct_of(signature.outputs))
        code.call("void", callee, slot, *arguments)
        outputs: Parts = code.load_fields(signature.outputs, slot)
    else:
        outputs = signature.fields_of(code, code.call(signature.result_type, callee, *arguments))
    signature.give_back(code, outputs)
    result = f"internal {signature.result_type}"
    code.define(program.address(function), result, [*hidden, *flattened(taken)])
