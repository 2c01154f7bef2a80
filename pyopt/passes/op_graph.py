"""The view-op-graph pass."""

from __future__ import annotations

import sys
from itertools import pairwise
from typing import Annotated

from pyopt.ir import Block, Operation, Value
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass


@register_pass("view-op-graph")
def view_op_graph(
    root: Operation,
    options: CompileOptions,
    *,
    max_label_len: Annotated[int, "longest type or attribute shown"] = 20,
    print_attrs: Annotated[bool, "show attributes"] = True,
    print_result_types: Annotated[bool, "show result types"] = True,
    print_data_flow_edges: Annotated[bool, "draw an edge for each use"] = True,
    print_control_flow_edges: Annotated[bool, "draw dashed edges in execution order"] = False,
) -> None:
    """Write the op graph to standard error, for Graphviz."""
    ops = root.walk()
    nodes: dict[Operation | Value, str] = {op: f"v{number}" for number, op in enumerate(ops)}
    lines = ["digraph G {", "  compound = true;"]

    def short(item: object) -> str:
        text = str(item)
        return text if len(text) <= max_label_len else f"{text[:max_label_len]}..."

    def draw_op(op: Operation, indent: str) -> None:
        label = [op.name]
        if print_result_types and op.results:
            label[0] += f" : ({', '.join(map(short, op.result_types))})"
        if print_attrs:
            label += [f"{key}: {short(value)}" for key, value in sorted(op.attributes.items())]
        node = f"{nodes[op]} [label = {_quoted(label)}, shape = box];"
        if not op.regions:
            lines.append(indent + node)
            return
        lines.extend([f"{indent}subgraph cluster_{nodes[op]} {{", f"{indent}  {node}"])
        for number, block in enumerate(b for region in op.regions for b in region.blocks):
            draw_block(block, f"{nodes[op]}_{number}", indent + "  ")
        lines.append(f"{indent}}}")

    def draw_block(block: Block, name: str, indent: str) -> None:
        lines.append(f"{indent}subgraph cluster_{name} {{")
        for argument in block.arguments:
            nodes[argument] = f"{name}_{argument.index}"
            label = _quoted([f"arg{argument.index} : {short(argument.type)}"])
            lines.append(f"{indent}  {nodes[argument]} [label = {label}, shape = ellipse];")
        for op in block.ops:
            draw_op(op, indent + "  ")
        lines.append(f"{indent}}}")

    draw_op(root, "  ")
    for op in ops:
        if print_data_flow_edges:
            sources = (nodes.get(value.defining_op or value) for value in op.operands)
            lines += [f"  {source} -> {nodes[op]};" for source in sources if source]
        if print_control_flow_edges:
            steps = [p for region in op.regions for b in region.blocks for p in pairwise(b.ops)]
            steps += [(op, block.first) for block in op.successors if block.first]
            lines += [f"  {nodes[a]} -> {nodes[b]} [style = dashed];" for a, b in steps]
    print(*lines, "}", sep="\n", file=sys.stderr)


def _quoted(lines: list[str]) -> str:
    printable = (line.encode("unicode_escape").decode().replace('"', '\\"') for line in lines)
    return '"' + "\\n".join(printable) + '"'
