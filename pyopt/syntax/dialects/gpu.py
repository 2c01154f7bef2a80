"""Custom syntax of the gpu dialect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt.dialects import gpu
from pyopt.ir import (
    I32,
    I32_ATTR,
    INDEX,
    BlockArgument,
    DictAttr,
    Operation,
    Region,
    SymbolRefAttr,
    Type,
    Value,
)
from pyopt.syntax import (
    SIGNATURE_ATTRS,
    Argument,
    Attrs,
    Clause,
    Printer,
    Reader,
    Signature,
    Token,
    op_format,
    print_signature,
    print_yield,
    result_names,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.rules.core import UNARY
from pyopt.syntax.rules.regions import with_regions
from pyopt.syntax.rules.signatures import ParsedParameter

Fields = dict[str, Any]
# The names of the positions, and of each extent with its operand.
Level = tuple[list[Token], list[tuple[Token, Token]]]

_KERNEL_ATTRS = ("gpu.kernel", "workgroup_attrib_attrs", "private_attrib_attrs")
_CLUSTER_KEYS = ("cluster_size", "cluster_stride")
_WORKGROUP_COUNT = "workgroup_attributions"

shape("YIELD_OP", gpu.ReturnOp, gpu.YieldOp)(print_yield)
op_format("BARE_OP", (gpu.BarrierOp, gpu.TerminatorOp), "$attrs")
op_format("UNARY_OP", (gpu.HostRegisterOp, gpu.HostUnregisterOp), UNARY)
op_format("GPU_AXIS_OP", gpu.AxisOp, "  $dimension{ upper_bound $upper_bound}$attrs")
op_format("GPU_LANE_ID_OP", gpu.LaneIdOp, "{ upper_bound $upper_bound}$attrs")
op_format(
    "GPU_SUBGROUP_OP",
    (gpu.SubgroupIdOp, gpu.SubgroupSizeOp, gpu.NumSubgroupsOp),
    "{ upper_bound $upper_bound}$attrs : type($result)",
)
op_format("GPU_SHARED_MEMORY_OP", gpu.DynamicSharedMemoryOp, "$attrs : type($result)")
op_format("GPU_SHUFFLE_OP", gpu.ShuffleOp, "  $mode $value, $offset, $width$attrs : type($value)")
op_format(
    "GPU_ALL_REDUCE_OP", gpu.AllReduceOp, "  {$kind }$value{ $uniform} $body$attrs : type($op)"
)
op_format("GPU_PRINTF_OP", gpu.PrintfOp, " $format$attrs{, $args : type($args)}")
op_format(
    "GPU_MODULE_OP",
    gpu.ModuleOp,
    " symbol($sym_name){ <$offloading_handler>}{ $targets}$keyword_attrs $body_region",
)

result_names.add(gpu.AxisOp, lambda op: [f"{op.name.removeprefix('gpu.')}_{op.dimension}"])
result_names.add(gpu.AllocOp, lambda op: ["memref", "asyncToken"][: len(op.results)])
result_names.add(gpu.ShuffleOp, lambda op: ["shuffleResult", "valid"])


@rule
def gpu_lane_cluster(r: Reader, size: int | None, stride: int | None) -> Attrs:
    stated = zip(_CLUSTER_KEYS, (size, 1 if stride is None else stride), strict=True)
    return {key: I32_ATTR.encode(number) for key, number in stated if number is not None}


def _print_lane_cluster(op: gpu.SubgroupReduceOp) -> str:
    stride = f", stride = {op.cluster_stride}" * (op.cluster_stride != 1)
    return "" if op.cluster_size is None else f" cluster(size = {op.cluster_size}{stride})"


op_format(
    "GPU_SUBGROUP_REDUCE_OP",
    gpu.SubgroupReduceOp,
    "  $kind $value{ $uniform}$cluster$attrs : type($op)",
    cluster=Clause(_CLUSTER_KEYS, lambda _, attrs: attrs, _print_lane_cluster),
)


@rule
def gpu_async(r: Reader, is_async: bool, dependencies: list[Token]) -> Fields:
    return {
        "async_dependencies": r.uses(dependencies, gpu.TOKEN),
        "async_token": gpu.TOKEN if is_async else None,
    }


def _print_async(op: gpu.AsyncOp, p: Printer) -> str:
    parts = ["async"] if op.token else []
    parts += [f"[{p.values(op.async_dependencies)}]"] if op.async_dependencies else []
    return f" {' '.join(parts)}"


@rule
def gpu_wait_op(r: Reader, _: type, order: Fields, attrs: Attrs) -> Operation:
    return with_attrs(gpu.WaitOp.build(**order), attrs)


@shape("GPU_WAIT_OP", gpu.WaitOp)
def print_wait(op: gpu.WaitOp, p: Printer) -> str:
    return _print_async(op, p) + p.attrs(op)


@rule
def gpu_alloc_op(
    r: Reader,
    _: type,
    order: Fields,
    host_shared: bool,
    sizes: list[Token],
    symbols: list[Value] | None,
    attrs: Attrs,
    type_: Type,
) -> Operation:
    op = gpu.AllocOp.build(
        **order,
        host_shared=host_shared,
        dynamic_sizes=r.uses(sizes, INDEX),
        symbol_operands=symbols,
        memref=type_,
    )
    return with_attrs(op, attrs)


@shape("GPU_ALLOC_OP", gpu.AllocOp)
def print_alloc(op: gpu.AllocOp, p: Printer) -> str:
    text = f"{_print_async(op, p)}{' host_shared' * op.host_shared} ({p.values(op.dynamic_sizes)})"
    text += f"[{p.values(op.symbol_operands)}]" if op.symbol_operands else ""
    return f"{text}{p.attrs(op, 'hostShared')} : {p.type_of(op.memref)}"


@rule
def gpu_dealloc_op(
    r: Reader, _: type, order: Fields, memref: Token, attrs: Attrs, type_: Type
) -> Operation:
    return with_attrs(gpu.DeallocOp.build(**order, memref=r.use(memref, type_)), attrs)


@shape("GPU_DEALLOC_OP", gpu.DeallocOp)
def print_dealloc(op: gpu.DeallocOp, p: Printer) -> str:
    return f"{_print_async(op, p)} {p.value(op.memref)}{p.attrs(op)} : {p.type_of(op.memref)}"


@rule
def gpu_write_op(
    r: Reader, cls: type[Operation], order: Fields, values: list[Value], attrs: Attrs
) -> Operation:
    if len(values) != 2:
        raise ValueError(f"expected 2 operands, but found {len(values)}")
    token = [gpu.TOKEN] if order["async_token"] else []
    return cls.create([*order["async_dependencies"], *values], token, attrs)


@shape("GPU_WRITE_OP", gpu.MemcpyOp, gpu.MemsetOp)
def print_write(op: gpu.AsyncOp, p: Printer) -> str:
    return f"{_print_async(op, p)} {p.typed_values(op.operands[-2:])}{p.attrs(op)}"


@rule
def gpu_body_op(r: Reader, op: Operation, body: Region, attrs: Attrs | None = None) -> Operation:
    return with_attrs(with_regions(op, body), attrs or {})


def _buffer_attrs(buffers: Sequence[ParsedParameter]) -> list[DictAttr] | None:
    has_any = any(buffer.attrs for buffer in buffers)
    return [DictAttr.of(buffer.attrs) for buffer in buffers] if has_any else None


def _print_buffers(
    keyword: str,
    buffers: Sequence[BlockArgument],
    p: Printer,
    attrs: Sequence[DictAttr] | None = None,
) -> str:
    listed = [f"{p.value(buffer)} : {p.type_of(buffer)}" for buffer in buffers]
    for index, entry in enumerate((attrs or ())[: len(listed)]):
        listed[index] += p.dictionary(entry.entries)
    return f" {keyword}({', '.join(listed)})" if listed else ""


@rule
def gpu_func_head(
    r: Reader,
    _: type,
    name: str,
    signature: Signature,
    workgroup: list[ParsedParameter],
    private: list[ParsedParameter],
    is_kernel: bool,
    attrs: Attrs,
) -> Operation:
    if len(signature.arguments) != len(signature.function_type.inputs):
        raise ValueError("gpu.func requires named arguments")
    buffers = [buffer.argument for buffer in workgroup + private if buffer.argument]
    r.declare_entry(signature.arguments + buffers)
    op = gpu.FuncOp.build(
        sym_name=name,
        is_kernel=is_kernel,
        workgroup_count=len(workgroup),
        workgroup_attrib_attrs=_buffer_attrs(workgroup),
        private_attrib_attrs=_buffer_attrs(private),
        **signature.fields,
    )
    return with_attrs(op, attrs)


@shape("GPU_FUNC_OP", gpu.FuncOp)
def print_func(op: gpu.FuncOp, p: Printer) -> str:
    text = f" {p.symbol(op.sym_name)}{print_signature(op, p)}"
    text += _print_buffers("workgroup", op.workgroup_buffers, p, op.workgroup_attrib_attrs)
    text += _print_buffers("private", op.private_buffers, p, op.private_attrib_attrs)
    text += " kernel" * op.is_kernel
    elided = [key for key in SIGNATURE_ATTRS if key != "sym_visibility"]
    text += p.attrs(op, *elided, *_KERNEL_ATTRS, _WORKGROUP_COUNT, keyword=True)
    return f"{text} {p.region(op.body, entry_arguments=False)}"


def _three(names: Sequence[Token]) -> Sequence[Token]:
    if len(names) != len(gpu.AXES):
        raise ValueError(f"expected a value for each of x, y and z, but found {len(names)}")
    return names


@rule
def gpu_launch_head(
    r: Reader,
    _: type,
    order: Fields,
    clusters: Level | None,
    blocks: Level,
    threads: Level,
    shared_size: Token | None,
    module: str | None,
    function: str | None,
    workgroup: list[ParsedParameter],
    private: list[ParsedParameter],
) -> Operation:
    names: list[Token] = []
    for levels in ([blocks, threads], [clusters] if clusters else []):
        names += (name for positions, _ in levels for name in _three(positions))
        names += (name for _, extents in levels for name, _ in extents)
    buffers = [buffer.argument for buffer in workgroup + private if buffer.argument]
    r.declare_entry([*(Argument(name, INDEX) for name in names), *buffers])
    sizes = {
        group: r.uses(_three([size for _, size in level[1]]), INDEX)
        for group, level in (("grid", blocks), ("block", threads), ("cluster", clusters))
        if level
    }
    return gpu.LaunchOp.build(
        **order,
        **gpu.LaunchOp.extents(**sizes),
        dynamic_shared_memory_size=shared_size and r.use(shared_size, I32),
        module=module,
        function=function,
        workgroup_count=len(workgroup),
    )


def _print_shared_size(op: gpu.LaunchLike, p: Printer) -> str:
    size = op.dynamic_shared_memory_size
    return "" if size is None else f" dynamic_shared_memory_size {p.value(size)}"


@shape("GPU_LAUNCH_OP", gpu.LaunchOp)
def print_launch(op: gpu.LaunchOp, p: Printer) -> str:
    text = _print_async(op, p).rstrip()
    for keyword, positions, extents, sizes in (
        ("clusters", op.entry.arguments[12:15], op.entry.arguments[15:18], op.cluster_size),
        ("blocks", op.block_ids, op.grid_dims, op.grid_size),
        ("threads", op.thread_ids, op.block_dims, op.block_size),
    ):
        if sizes:
            text += f" {keyword}({p.values(positions)}) in ({p.assignments(extents, sizes)})"
    text += _print_shared_size(op, p)
    for keyword, name in (("module", op.module), ("function", op.function)):
        text += "" if name is None else f" {keyword}({p.symbol(name)})"
    text += _print_buffers("workgroup", op.workgroup_buffers, p)
    text += _print_buffers("private", op.private_buffers, p)
    text += f" {p.region(op.body, entry_arguments=False)}"
    return text + p.attrs(op, "module", "function", _WORKGROUP_COUNT)


@rule
def gpu_typed_value(r: Reader, name: Token, type_: Type) -> Value:
    return r.use(name, type_)


@rule
def gpu_launch_func_op(
    r: Reader,
    _: type,
    order: Fields,
    stream: Value | None,
    kernel: SymbolRefAttr,
    clusters: list[Token],
    blocks: list[Token],
    threads: list[Token],
    size_type: Type | None,
    shared_size: Token | None,
    arguments: list[Value],
    attrs: Attrs,
) -> Operation:
    groups = {"grid": blocks, "block": threads} | ({"cluster": clusters} if clusters else {})
    sizes = {group: r.uses(_three(names), size_type or INDEX) for group, names in groups.items()}
    op = gpu.LaunchFuncOp.build(
        **order,
        **gpu.LaunchFuncOp.extents(**sizes),
        dynamic_shared_memory_size=shared_size and r.use(shared_size, I32),
        kernel=kernel,
        kernel_operands=arguments,
        async_object=stream,
    )
    return with_attrs(op, attrs)


@shape("GPU_LAUNCH_FUNC_OP", gpu.LaunchFuncOp)
def print_launch_func(op: gpu.LaunchFuncOp, p: Printer) -> str:
    text = _print_async(op, p)
    text += f"<{p.typed_values([op.async_object])}>" if op.async_object else ""
    text += f" {p.attribute(op.kernel)}"
    text += f" clusters in ({p.values(op.cluster_size)})" if op.cluster_size else ""
    text += f" blocks in ({p.values(op.grid_size)}) threads in ({p.values(op.block_size)}) "
    text += "" if op.grid_size_x.type is INDEX else f": {p.type_of(op.grid_size_x)}"
    arguments = ", ".join(p.typed_values([value]) for value in op.kernel_operands)
    text += f"{_print_shared_size(op, p)} " + (f"args({arguments})" if arguments else "")
    return text + p.attrs(op, "kernel")
