"""Places the tests and the buffers of the functions that the translator has written."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyopt.analysis.index import IndexReader
from pyopt.analysis.memory.aliasing import Aliases, is_memref
from pyopt.dialects import func, memref, scf
from pyopt.frontend.arrays.structured import raise_to_linalg
from pyopt.frontend.writer import Writer
from pyopt.ir import Block, MemRefType, Operation, Rewriter, Terminator, verify
from pyopt.memory.bounds.insertion import hoist_assertions
from pyopt.memory.bounds.levels import outermost_loop
from pyopt.memory.deallocate.passes import deallocate
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.passes.dead_ops import erase_dead_ops

_MOST_ON_STACK = 256  # elements of one array


def finish(w: Writer, functions: Sequence[func.FuncOp]) -> None:
    erase_dead_ops(module := w.module)
    for assertion, accesses in w.spare_tests.items():
        if assertion.parent and any(_runs_with(op, assertion.parent) for op in accesses):
            assertion.erase()
    reader, aliases = IndexReader(), Aliases()
    for loop in w.array_loops:
        # In a loop of the program's, the tape planner and the scheduler do better without views.
        if loop.parent is not None and outermost_loop(loop) is None:
            raise_to_linalg(loop, reader, aliases)
    for function in functions:
        hoist_assertions(function)
        erase_dead_ops(function)
        _move_to_stack(function)
        if function.find(memref.AllocaOp):
            run_pipeline(function, "affine-scalrep", CompileOptions())
    makers = (
        op for f in functions for op in f.walk() if isinstance(op, memref.AllocOp | func.CallOp)
    )
    buffers = [result for op in makers for result in op.results if is_memref(result)]
    returned = {
        function: [
            n for n, value in enumerate(function.body.entry.terminator.operands) if is_memref(value)
        ]
        for function in functions
    }
    deallocate(module, buffers, returned)
    run_pipeline(module, "symbol-dce", CompileOptions())  # of attempts that were dropped
    verify(module)


def _runs_with(op: Operation, block: Block) -> bool:
    while op.parent is not block and isinstance(op.parent_op, scf.ForOp):
        op = op.parent_op
    return op.parent is block


def _move_to_stack(function: func.FuncOp) -> None:
    aliases, small = Aliases(), []
    for op in function.find(memref.AllocOp):
        shape = op.result.type_as(MemRefType).shape
        if math.prod(math.inf if size is None else size for size in shape) <= _MOST_ON_STACK:
            users = (user for view in aliases.views(op.result) for user in view.users)
            if not any(isinstance(user, Terminator) for user in users):
                small.append(op)
    for op in small:
        on_stack = memref.AllocaOp(op.result.type)
        on_stack.result.name = op.result.name
        Rewriter.before(op).replace(op, on_stack)
