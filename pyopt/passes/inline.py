"""The inline pass."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Annotated

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.memory.call_graph import callees_first
from pyopt.dialects import cf, func, memref, scf
from pyopt.ir import (
    ANY_MEMREF,
    MAX_REGION_NESTING,
    AffineScope,
    BranchLike,
    Builder,
    CompileError,
    LoopLike,
    Operation,
    Region,
    Rewriter,
    Symbols,
    Value,
    symbol_references,
    verify,
)
from pyopt.ir.declarations.loops import PINNED
from pyopt.ir.nesting import nesting_below
from pyopt.passes.options import CompileOptions
from pyopt.passes.pipeline import Nested, Pipeline, parse_pipeline, run_pipeline
from pyopt.passes.registry import register_pass
from pyopt.passes.symbol_dce import unreachable_symbols

# Sizes in ops. The first keeps a chain of calls from growing exponentially.
_LARGEST_COPIED = 10_000
_LARGEST_WORTH_COPYING = 60
_LARGEST_WORTH_COPYING_INTO_LOOP = 300  # which a call would keep from vectors


@register_pass("inline")
def inline(
    root: Operation,
    options: CompileOptions,
    *,
    default_pipeline: Annotated[str, "what simplifies each function"] = "canonicalize",
    max_iterations: Annotated[int, "most rounds, as simplifying can reveal callees"] = 4,
    op_pipelines: Annotated[str, "`func.func(...)` replaces the default pipeline"] = "",
    inlining_threshold: Annotated[
        int, "largest callee, in percent of its caller's ops; -1 for no limit"
    ] = -1,
    only_profitable: Annotated[bool, "keep the calls that inlining would not speed up"] = False,
) -> None:
    """Replace calls by their callees' bodies, and erase the private functions left unused."""
    if not root.find(func.CallOp) and not root.find(func.CallIndirectOp) and only_profitable:
        return
    pipeline = parse_pipeline(default_pipeline)
    for nested in parse_pipeline(op_pipelines):
        if isinstance(nested, Nested) and nested.anchor == func.FuncOp.name:
            pipeline = nested.steps
    for _ in range(max_iterations):
        had_indirect_calls = bool(root.find(func.CallIndirectOp))
        _Inliner(root, only_profitable, inlining_threshold).run(pipeline, options)
        if not had_indirect_calls:
            break
    for function in unreachable_symbols(root, _is_function_definition):
        function.erase()


def _is_function_definition(op: Operation) -> bool:
    return isinstance(op, func.FuncOp) and not op.is_declaration


class _Inliner:
    def __init__(self, root: Operation, only_profitable: bool, threshold: int) -> None:
        self._root = root
        self._only_profitable = only_profitable
        self._threshold = threshold
        self._symbols = Symbols()
        self._recursive: set[func.FuncOp] = set()
        self._references = Counter(
            self._symbols.lookup(op, name) for op in root.walk() for name in symbol_references(op)
        )

    def run(self, pipeline: Pipeline, options: CompileOptions) -> None:
        for function in self._callees_first():
            largest = self._largest_callee(function)
            # From the last call, so that splitting a block at each one moves few ops.
            for call, callee in reversed(list(self._calls(function))):
                if self._should_inline(call, callee, largest) and not inline_call(call, callee):
                    self._inline_without_affine(call, callee, options)
            if not self._only_profitable or self._may_change_a_choice(function):
                run_pipeline(function, pipeline, options)

    def _may_change_a_choice(self, function: func.FuncOp) -> bool:
        """Whether simplifying it now may, by its size or by revealing a callee."""
        is_chosen_by_size = self._references[function] > (not function.is_public)
        return is_chosen_by_size or bool(function.find(func.CallIndirectOp))

    def _inline_without_affine(
        self, call: func.CallOp, callee: func.FuncOp, options: CompileOptions
    ) -> None:
        """A call would keep a loop from vectors, and the passes read scf as well as affine."""
        has_schedule = any(PINNED in op.attributes for op in callee.walk())
        if self._only_profitable and call.enclosing(LoopLike) and not has_schedule:
            plain = Builder.before(callee).clone(callee)
            run_pipeline(plain, "lower-affine", options)
            inline_call(call, plain)
            plain.erase()

    def _largest_callee(self, caller: func.FuncOp) -> float:
        return math.inf if self._threshold < 0 else len(caller.walk()) * self._threshold / 100

    def _calls(self, function: func.FuncOp) -> Iterator[tuple[func.CallOp, func.FuncOp]]:
        for call in function.find(func.CallOp):
            callee = self._symbols.lookup(call, call.callee)
            if isinstance(callee, func.FuncOp) and not callee.is_declaration:
                yield call, callee

    def _callees_first(self) -> list[func.FuncOp]:
        """Also notes a function of each cycle of calls as recursive."""
        order, closing = callees_first(
            self._root.find(func.FuncOp), lambda caller: (c for _, c in self._calls(caller))
        )
        self._recursive.update(function for pair in closing for function in pair)
        return [function for function in order if self._root.contains(function)]

    def _should_inline(self, call: func.CallOp, callee: func.FuncOp, largest: float) -> bool:
        if call.no_inline or callee.no_inline or callee in self._recursive:
            return False
        # A derivative rule, or a mark of inactivity, applies to calls.
        if any(key.startswith("enzyme.") for key in (*callee.attributes, *call.attributes)):
            return False
        is_only_use = not callee.is_public and self._references[callee] == 1
        if (size := len(callee.walk())) > largest:
            return False
        if not self._only_profitable:
            return is_only_use or size <= _LARGEST_COPIED
        is_in_loop = call.enclosing(LoopLike) or call.enclosing(scf.WhileOp)
        worth = _LARGEST_WORTH_COPYING_INTO_LOOP if is_in_loop else _LARGEST_WORTH_COPYING
        return (is_only_use or size <= worth) and not _loses_noalias(call, callee)


def _loses_noalias(call: func.CallOp, callee: func.FuncOp) -> bool:
    """Whether the callee's loops know buffers to be distinct that the caller does not."""
    if not callee.find(LoopLike):
        return False
    aliases = Aliases()
    pairs = zip(callee.arguments, call.arguments, strict=True)
    buffers = [pair for pair in pairs if isinstance(pair[0].type, ANY_MEMREF)]
    return any(
        aliases.may_alias(outer, other_outer) and not aliases.may_alias(inner, other_inner)
        for (inner, outer), (other_inner, other_outer) in combinations(buffers, 2)
    )


def inline_call(call: func.CallOp, callee: func.FuncOp) -> bool:
    """Replaces `call` by a copy of the body of `callee`, unless that would be invalid."""
    ends = [block.terminator for block in callee.body.blocks]
    if not all(isinstance(end, func.ReturnOp | BranchLike) for end in ends):
        return False
    if nesting_below(callee) + len(list(call.ancestors())) > MAX_REGION_NESTING:
        return False
    is_at_top = isinstance(call.parent_op, AffineScope)
    in_cycle = call.block.parent is not None and len(call.block.parent.blocks) > 1
    # Stack allocations must still end with each call, or a loop would pile them up.
    has_stack = any(op.name in ("memref.alloca", "llvm.alloca") for op in callee.walk())
    needs_scope = has_stack and (in_cycle or not is_at_top)
    if len(ends) > 1 and isinstance(call.parent_op, func.FuncOp) and not needs_scope:
        _inline_blocks(call, callee)
        return True
    previous = call.prev
    results = _copy_body(Builder.before(call), callee, call.arguments, needs_scope)
    copies = []
    op = call.block.first if previous is None else previous.next
    while op is not call and op is not None:
        copies.append(op)
        op = op.next
    if (len(ends) > 1 or needs_scope or not is_at_top) and not _are_valid(copies):
        for copy in reversed(copies):
            copy.erase()
        return False
    Rewriter.before(call).replace(call, results)
    return True


def _copy_body(
    builder: Builder, callee: func.FuncOp, arguments: Sequence[Value], in_scope: bool
) -> Sequence[Value]:
    """The callee as structured ops, which can stand in any block."""
    result_types = callee.function_type.results
    if in_scope:
        scope = builder.insert(memref.AllocaScopeOp(result_types))
        inner = builder.at(scope.body)
        inner.insert(memref.AllocaScopeReturnOp(_copy_body(inner, callee, arguments, False)))
        return scope.results
    if len(callee.body.blocks) == 1:
        return builder.clone_body(
            callee.body.entry, dict(zip(callee.arguments, arguments, strict=True))
        )
    body = bound_copy(callee.body, arguments)
    for end in _returns(body):
        Rewriter.before(end).replace(end, scf.YieldOp(end.operands))
    return builder.insert(scf.ExecuteRegionOp.create((), result_types, regions=[body])).results


def _inline_blocks(call: func.CallOp, callee: func.FuncOp) -> None:
    head, region = call.block, call.block.parent
    assert region is not None
    body = bound_copy(callee.body, call.arguments)
    tail = Rewriter.before(call).split_block(call)
    for end in _returns(body):
        Rewriter.before(end).replace(end, cf.BranchOp(tail, end.operands))
    Builder(head, loc=call.loc).insert(cf.BranchOp(body.entry))
    for index, block in enumerate(body.blocks, region.blocks.index(tail)):
        region.add(block, index)
    Rewriter.before(call).replace(call, [tail.add_argument(t) for t in call.result_types])


def bound_copy(region: Region, arguments: Sequence[Value]) -> Region:
    """A copy in which `arguments` stand for those of the entry block."""
    body = region.clone()
    for parameter, argument in zip(body.entry.arguments, arguments, strict=True):
        parameter.replace_uses_with(argument)
    body.entry.erase_arguments(range(len(arguments)))
    return body


def _returns(body: Region) -> list[func.ReturnOp]:
    return [block.last for block in body.blocks if isinstance(block.last, func.ReturnOp)]


def _are_valid(ops: Sequence[Operation]) -> bool:
    """Below the top of a function, a value may no longer be a valid affine symbol."""
    try:
        for op in ops:
            if any(nested.dialect == "affine" for nested in op.walk()):
                verify(op)
    except CompileError:
        return False
    return True
