"""The transform-interpreter pass."""

from __future__ import annotations

from typing import Annotated

from pyopt.dialects import transform
from pyopt.ir import CompileError, Operation, StringAttr, did_you_mean
from pyopt.passes import CompileOptions, register_pass
from pyopt.tiling.scripts.interpreter import Interpreter


@register_pass("transform-interpreter")
def transform_interpreter(
    root: Operation,
    options: CompileOptions,
    *,
    entry_point: Annotated[str, "the sequence to run"] = "__transform_main",
    debug_payload_root_tag: Annotated[str, "start at the op with this transform.target_tag"] = "",
    debug_bind_trailing_args: Annotated[tuple[str, ...], "op names, for further arguments"] = (),
    disable_expensive_checks: Annotated[bool, "accepted; handles are always checked"] = False,
) -> None:
    """Run the transform script that the module holds."""
    sequences = root.find(transform.NamedSequenceOp)
    entry = next((op for op in sequences if op.sym_name == entry_point), None)
    if entry is None:
        hint = did_you_mean(entry_point, (op.sym_name for op in sequences), "@")
        message = f"could not find a nested named sequence with name: {entry_point}{hint}"
        raise CompileError(root.loc, message)
    payload = _tagged(root, debug_payload_root_tag) if debug_payload_root_tag else root
    trailing = [[op for op in payload.walk() if op.name == n] for n in debug_bind_trailing_args]
    if (count := len(entry.function_type.inputs)) != 1 + len(trailing):
        raise entry.error(f"takes {count} handles, but is given {1 + len(trailing)}")
    Interpreter(root, options).call(entry, [[payload], *trailing])


def _tagged(root: Operation, tag: str) -> Operation:
    found = [
        op for op in root.walk() if op.attributes.get("transform.target_tag") is StringAttr(tag)
    ]
    if len(found) != 1:
        raise CompileError(root.loc, f"expected one op with the tag '{tag}', found {len(found)}")
    return found[0]
