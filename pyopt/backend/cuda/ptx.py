"""Compiles the kernels of `gpu.module` ops to PTX."""

from __future__ import annotations

import re
from functools import cache, cached_property
from typing import Any

from pyopt.backend.cuda.limits import check_limits
from pyopt.backend.llvm.machine import TargetMachine
from pyopt.backend.llvm.types import (
    UntranslatableError,
    alignment_of,
    located_at,
    part_types,
    storage_type,
)
from pyopt.backend.llvm.unit import Unit, global_ref
from pyopt.backend.llvm.values import Val
from pyopt.backend.translation.definitions import translate
from pyopt.backend.translation.program import Program
from pyopt.backend.translation.translator import Translator
from pyopt.backend.translation.views import dense_view
from pyopt.dialects import func, gpu
from pyopt.ir import (
    FunctionType,
    IntegerType,
    MemRefType,
    Operation,
    Symbol,
    Type,
    UnrankedMemRefType,
    VectorType,
    bit_width,
)
from pyopt.passes.options import CompileOptions
from pyopt.target.selection import TargetError, captured_stderr

# The driver compiles PTX for this chip to any later one.
_DEFAULT_ARCH = "sm_75"
_EARLY_CHIPS = ("sm_70", "sm_72", "sm_75", "sm_80", "sm_86", "sm_87", "sm_89")
_DEVICE_LIBRARY = ("vprintf", "malloc", "free")
_REGISTER_WIDTHS = (8, 16, 32, 64)


class _DeviceTarget(TargetMachine):
    is_device = True
    # As CUDA's own atomics: among the threads of the device, and with no fence.
    atomic_ordering = 'syncscope("device") monotonic'

    @cached_property
    def converts_half(self) -> bool:
        return True


@cache
def _device_target(arch: str) -> TargetMachine:
    number = re.fullmatch(r"sm_(\d+)[af]?", arch)
    if number and (arch in _EARLY_CHIPS or int(number[1]) >= 90):
        # Scopes on the stack need a later PTX than the early chips imply.
        features = "+ptx78" if arch in _EARLY_CHIPS else ""
        with captured_stderr() as complaints:
            target = _DeviceTarget("nvptx64-nvidia-cuda", arch, features, opt_level=3)
        if not any(complaints):
            return target
    raise TargetError(
        f"unknown GPU '{arch}': expected {', '.join(_EARLY_CHIPS)}, sm_90 or a later one"
    )


class _DeviceUnit(Unit):
    def library_function(self, name: str, result: str, parameters: str, traits: str = "") -> Val:
        if name not in _DEVICE_LIBRARY:
            raise UntranslatableError(
                f"needs the function '{name}', which a CUDA device does not have"
            )
        return super().library_function(name, result, parameters, traits)

    def workgroup_buffer(self, type_: MemRefType) -> Val:
        """The generic address of new memory that the threads of a block share."""
        symbol = self.local_symbol("workgroup")
        self.definitions[symbol] = (
            f"{symbol.ref} = internal addrspace(3) global "
            f"[{type_.num_elements} x {storage_type(type_.element)}] undef, "
            f"align {max(alignment_of(type_.element), 16)}"
        )
        return Val("ptr", f"addrspacecast (ptr addrspace(3) {symbol.ref} to ptr)")


class _DeviceProgram(Program):
    """The functions and globals that kernels use. None is visible from outside."""

    unit: _DeviceUnit

    def is_exported(self, symbol: Symbol) -> bool:
        return False

    def has_c_interface(self, function: func.FuncOp) -> bool:
        return False

    def address(self, symbol: Symbol) -> Val:
        if self.imported_name(symbol) is not None:
            raise UntranslatableError(f"uses '@{symbol.sym_name}', which the device code lacks")
        return super().address(symbol)


def kernel_names(module: gpu.ModuleOp) -> dict[Operation, str]:
    """What each kernel is called in PTX, which allows few characters and reserves some words."""
    container = module.parent_op or module
    names: dict[Operation, str] = {}
    for number, kernel in enumerate(container.find(gpu.FuncOp)):
        if kernel.parent_op is module:
            names[kernel] = f"k{number}_{re.sub(r'[^A-Za-z0-9_]', '_', kernel.sym_name)}"
    return names


def parameter_types(type_: Type) -> list[str]:
    """How a kernel takes the parts of an argument. An odd integer is widened."""
    is_packed = isinstance(type_, VectorType) and bit_width(type_.element) not in _REGISTER_WIDTHS
    if is_packed or isinstance(type_, UnrankedMemRefType | FunctionType) or type_ is gpu.TOKEN:
        raise UntranslatableError(f"cannot pass a value of type '{type_}' to a CUDA kernel")
    return [storage_type(type_)] if isinstance(type_, IntegerType) else list(part_types(type_))


def compile_to_ptx(modules: list[gpu.ModuleOp], options: CompileOptions) -> str:
    """One PTX module with all their kernels. Device code is optimized at every level."""
    target = _device_target(options.gpu_arch or _DEFAULT_ARCH)
    unit = _DeviceUnit(
        target, options._replace(opt_level=3, threads=1, memref_abi="mlir", debug_info=False)
    )
    for module in modules:
        program = _DeviceProgram(module, unit)
        for kernel, name in kernel_names(module).items():
            assert isinstance(kernel, gpu.FuncOp)
            with located_at(kernel):
                _define_kernel(program, kernel, name)
                check_limits(kernel)
        translate(program)
    return assemble(target.optimized(unit.text()), target)


def assemble(module: Any, target: TargetMachine) -> str:
    return str(target.machine.emit_assembly(module))


def _define_kernel(program: _DeviceProgram, kernel: gpu.FuncOp, name: str) -> None:
    t = Translator(program, kernel, name)
    # To LLVM, noalias also says that no other thread writes the buffer during a barrier.
    shares_memory = bool(kernel.find(gpu.BarrierOp))
    parameters: list[str] = []
    parts: list[Val] = []
    for position, type_ in enumerate(kernel.function_type.inputs):
        received = [t.register(parameter) for parameter in parameter_types(type_)]
        spelled = list(map(str, received))
        is_alone = kernel.argument_attributes(position).get("llvm.noalias") is not None
        if is_alone and not shares_memory and isinstance(type_, MemRefType):
            spelled[1] = f"ptr noalias {received[1].ref}"
        parameters += spelled
        pairs = zip(received, part_types(type_), strict=True)
        parts += (v if v.type == part else t.cast("trunc", v, part) for v, part in pairs)
    for buffer in kernel.workgroup_buffers:
        shared = buffer.type_as(MemRefType)
        address = program.unit.workgroup_buffer(shared)
        parts += dense_view(t, shared, address, address, t.each(shared.static_shape)).parts
    t.inline_region(kernel.body, parts, lambda _: t.emit("ret void"))
    sizes = kernel.known_block_size or (0,)
    bounds = f'"nvvm.maxntid"="{",".join(map(str, sizes))}"' if min(sizes) > 0 else ""
    t.finish(global_ref(name), "ptx_kernel void", parameters, f"convergent {bounds}")
