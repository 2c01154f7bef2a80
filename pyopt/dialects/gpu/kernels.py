"""Kernels, the modules that hold them, and their launches."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from pyopt.dialects import builtin, memref
from pyopt.dialects.gpu.asynchronous import AsyncOp
from pyopt.dialects.gpu.attributes import (
    PRIVATE,
    TOKEN,
    WORKGROUP,
    AddressSpaceAttr,
    is_workgroup_memory,
)
from pyopt.dialects.gpu.device import AxisOp, CollectiveOp, DynamicSharedMemoryOp, WarpQueryOp
from pyopt.ir import (
    ANY_ATTR,
    DICTIONARIES,
    I32,
    I32_ARRAY,
    I64,
    I64_ATTR,
    INDEX,
    SYMBOL_NAME,
    AffineScope,
    AllocationScope,
    Attr,
    AttrKind,
    Block,
    BlockArgument,
    Concurrent,
    Flag,
    FunctionLike,
    FunctionType,
    GraphRegions,
    HasParent,
    IsolatedFromAbove,
    MemRefType,
    NestedRegion,
    NoTerminator,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    OptionalOperand,
    OptionalResult,
    Pure,
    RecursiveEffects,
    Region,
    ReturnLike,
    Rewriter,
    Symbol,
    SymbolRefAttr,
    Symbols,
    SymbolTable,
    SymbolUser,
    Terminator,
    Type,
    TypeConstraint,
    Value,
    array_of,
    instance_of,
)

# The attribute of a module whose `gpu.launch_func` ops name kernels inside it.
CONTAINER_MODULE = "gpu.container_module"

_EXTENT = TypeConstraint("index, i32 or i64", lambda type_: type_ in (INDEX, I32, I64))
_THREE_EXTENTS: AttrKind[tuple[int, ...]] = AttrKind(
    f"{I32_ARRAY.description} with 3 elements",
    lambda a: I32_ARRAY.accepts(a) and len(I32_ARRAY.decode(a)) == 3,
    I32_ARRAY.decode,
    I32_ARRAY.encode,
)


def depends_on_thread(op: Operation) -> bool:
    """Whether it asks which thread runs it, or meets other threads or their memory."""
    if isinstance(op, memref.GetGlobalOp):
        return is_workgroup_memory(op.result.type)
    return isinstance(op, AxisOp | WarpQueryOp | CollectiveOp | DynamicSharedMemoryOp)


class DeviceCode(Concurrent, AffineScope, AllocationScope):
    """Many threads run its region, whose last arguments are their workgroup and private buffers."""

    workgroup_count = OptionalAttr(I64_ATTR, "workgroup_attributions")

    @property
    def entry(self) -> Block:
        return self.regions[0].entry

    @property
    def first_attribution(self) -> int:
        raise NotImplementedError

    @property
    def workgroup_buffers(self) -> list[BlockArgument]:
        return self.entry.arguments[self.first_attribution :][: self.workgroup_count or 0]

    @property
    def private_buffers(self) -> list[BlockArgument]:
        return self.entry.arguments[self.first_attribution + (self.workgroup_count or 0) :]

    def add_workgroup_buffer(self, type_: Type) -> Value:
        count = self.workgroup_count or 0
        self.workgroup_count = count + 1
        return self.entry.add_argument(type_, self.loc, self.first_attribution + count)

    def localize_workgroup_globals(self) -> None:
        """Each block has its own, also while the host runs several launches at once."""
        buffers: dict[str, Value] = {}
        for op in self.find(memref.GetGlobalOp):
            if is_workgroup_memory(op.result.type):
                if op.global_name not in buffers:
                    buffers[op.global_name] = self.add_workgroup_buffer(op.result.type)
                Rewriter.before(op).replace(op, buffers[op.global_name])

    @property
    def is_concurrent(self) -> bool:
        return True

    def verify(self) -> None:
        if not self.regions[0].blocks:
            raise self.error("expected body with at least one block")
        count = self.workgroup_count or 0
        if count < 0 or len(self.entry.arguments) < self.first_attribution + count:
            raise self.error("unexpected number of region arguments")
        for buffers, space in (
            (self.workgroup_buffers, WORKGROUP),
            (self.private_buffers, PRIVATE),
        ):
            for type_ in (buffer.type for buffer in buffers):
                if not isinstance(type_, MemRefType):
                    raise self.error("expected memref type in attribution")
                given = type_.memory_space
                if isinstance(given, AddressSpaceAttr) and given is not space:
                    raise self.error(f"expected memory space {space.value} in attribution")


class ModuleOp(
    Symbol, SymbolTable, IsolatedFromAbove, NoTerminator, GraphRegions, name="gpu.module"
):
    """Kernels and what they use, compiled together for a device."""

    targets = OptionalAttr(array_of(ANY_ATTR))
    offloading_handler = OptionalAttr(ANY_ATTR, "offloadingHandler")
    body_region = NestedRegion("one")

    def __init__(self, name: str) -> None:
        super().__init__(sym_name=name, body_region=Region(Block()))

    @property
    def body(self) -> Block:
        return self.body_region.entry

    def verify(self) -> None:
        if self.body.arguments:
            raise self.error("region should have no arguments")


class FuncOp(FunctionLike, DeviceCode, HasParent, name="gpu.func"):
    """A function that runs on the device; the host can launch one that is marked `kernel`."""

    parents = ("gpu.module",)
    is_kernel = Flag("gpu.kernel")
    workgroup_attrib_attrs = OptionalAttr(DICTIONARIES)
    private_attrib_attrs = OptionalAttr(DICTIONARIES)
    known_block_size = OptionalAttr(_THREE_EXTENTS)
    known_grid_size = OptionalAttr(_THREE_EXTENTS)
    known_cluster_size = OptionalAttr(_THREE_EXTENTS)

    def __init__(self, name: str, type_: FunctionType) -> None:
        """A kernel with an empty entry block."""
        super().__init__(
            sym_name=name,
            function_type=type_,
            body=Region(Block(type_.inputs)),
            is_kernel=True,
            workgroup_count=0,
        )

    @property
    def first_attribution(self) -> int:
        return len(self.function_type.inputs)

    def verify(self) -> None:
        if self.is_kernel and self.function_type.results:
            raise self.error("expected void return type for kernel function")


class ReturnOp(ReturnLike, Pure, HasParent, name="gpu.return"):
    """Leaves a `gpu.func` with its results."""

    parents = ("gpu.func",)
    values = Operands()

    def __init__(self, values: Iterable[Value] = ()) -> None:
        super().__init__(values=values)

    def verify(self) -> None:
        function = self.parent_op
        assert isinstance(function, FuncOp)
        if self.operand_types != (expected := function.function_type.results):
            error = self.error(f"expected result operands ({', '.join(map(str, expected))})")
            raise error.with_note(function.loc, "return type declared here")


class LaunchLike(AsyncOp):
    """Runs a kernel on a grid of blocks of threads."""

    grid_size_x = Operand(_EXTENT)
    grid_size_y = Operand(_EXTENT)
    grid_size_z = Operand(_EXTENT)
    block_size_x = Operand(_EXTENT)
    block_size_y = Operand(_EXTENT)
    block_size_z = Operand(_EXTENT)
    cluster_size_x = OptionalOperand(_EXTENT)
    cluster_size_y = OptionalOperand(_EXTENT)
    cluster_size_z = OptionalOperand(_EXTENT)
    dynamic_shared_memory_size = OptionalOperand(I32)
    async_token = OptionalResult(TOKEN)

    @staticmethod
    def extents(**groups: Sequence[Value]) -> dict[str, Any]:
        """The fields for `grid=`, `block=` and `cluster=`."""
        return {
            f"{group}_size_{axis}": value
            for group, values in groups.items()
            for axis, value in zip("xyz", values, strict=False)
        }

    @property
    def grid_size(self) -> list[Value]:
        return [self.grid_size_x, self.grid_size_y, self.grid_size_z]

    @property
    def block_size(self) -> list[Value]:
        return [self.block_size_x, self.block_size_y, self.block_size_z]

    @property
    def cluster_size(self) -> list[Value]:
        sizes = (self.cluster_size_x, self.cluster_size_y, self.cluster_size_z)
        return [size for size in sizes if size is not None]

    def verify(self) -> None:
        if len(self.cluster_size) not in (0, 3):
            raise self.error("cluster size must be all present")
        if len({size.type for size in (*self.grid_size, *self.block_size, *self.cluster_size)}) > 1:
            raise self.error("expects all grid, block and cluster sizes to have the same type")


class LaunchOp(DeviceCode, LaunchLike, RecursiveEffects, name="gpu.launch"):
    """Runs its body once for each thread of a grid."""

    module = OptionalAttr(SYMBOL_NAME)
    function = OptionalAttr(SYMBOL_NAME)
    body = NestedRegion()

    def __init__(
        self, grid: Sequence[Value], block: Sequence[Value], after: Value | None = None
    ) -> None:
        body = Region(Block([INDEX] * 12))
        super().__init__(
            **self.extents(grid=grid, block=block),
            **self.after(after),
            body=body,
            workgroup_count=0,
        )

    @property
    def first_attribution(self) -> int:
        return 18 if self.cluster_size else 12

    @property
    def block_ids(self) -> list[BlockArgument]:
        return self.entry.arguments[0:3]

    @property
    def thread_ids(self) -> list[BlockArgument]:
        return self.entry.arguments[3:6]

    @property
    def grid_dims(self) -> list[BlockArgument]:
        return self.entry.arguments[6:9]

    @property
    def block_dims(self) -> list[BlockArgument]:
        return self.entry.arguments[9:12]

    def verify(self) -> None:
        positions = self.entry.argument_types[: self.first_attribution]
        if any(type_ is not INDEX for type_ in (self.grid_size_x.type, *positions)):
            raise self.error("expects its sizes and positions to be of type index")
        for end in (block.terminator for block in self.body.blocks):
            if not end.successors and not isinstance(end, TerminatorOp):
                error = end.error("expected 'gpu.terminator' or a terminator with successors")
                raise error.with_note(self.loc, "in 'gpu.launch' body region")


class TerminatorOp(Terminator, Pure, HasParent, name="gpu.terminator"):
    """Ends a thread of a `gpu.launch`."""

    parents = ("gpu.launch",)


class LaunchFuncOp(LaunchLike, SymbolUser, name="gpu.launch_func"):
    """Runs a kernel of a `gpu.module` once for each thread of a grid."""

    kernel = Attr(instance_of(SymbolRefAttr))
    kernel_operands = Operands()
    async_object = OptionalOperand()

    def verify(self) -> None:
        module = self.enclosing(builtin.ModuleOp)
        if module is None or CONTAINER_MODULE not in module.attributes:
            raise self.error(
                f"expected the closest module to have the '{CONTAINER_MODULE}' attribute"
            )

    def find_kernel(self, symbols: Symbols) -> FunctionLike:
        if not isinstance(symbols.lookup(self, self.kernel.root), ModuleOp):
            raise self.error(f"kernel module '{self.kernel.root}' is undefined")
        kernel = symbols.lookup(self, self.kernel)
        if not isinstance(kernel, FunctionLike):
            raise self.error(f"kernel function '{self.kernel}' is undefined")
        return kernel

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        kernel = self.find_kernel(symbols)
        if "gpu.kernel" not in kernel.attributes:
            raise self.error("kernel function is missing the 'gpu.kernel' attribute")
        given, wanted = self.kernel_operands, kernel.function_type.inputs
        if len(given) != len(wanted):
            raise self.error(f"got {len(given)} kernel operands but expected {len(wanted)}")
        for index, (value, type_) in enumerate(zip(given, wanted, strict=True)):
            if value.type is not type_:
                raise self.error(f"type of function argument {index} does not match")


def _keep_outside_properties(cls: type[Operation], *keys: str) -> None:
    """MLIR's generic form shows these among the discardable attributes."""
    cls.schema.inherent.difference_update(keys)


_keep_outside_properties(
    FuncOp, "sym_name", "sym_visibility", "gpu.kernel", "workgroup_attributions"
)
_keep_outside_properties(LaunchOp, "workgroup_attributions")
_keep_outside_properties(ModuleOp, "sym_visibility")
