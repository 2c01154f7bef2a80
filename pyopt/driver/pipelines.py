"""The standard pipelines: what `-O1` to `-O3` run, and what native code needs at any level."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from pyopt.dialects import arith, func
from pyopt.ir import ANY_TENSOR, CallLike, FunctionLike, LoopLike, Operation, Type, element_type
from pyopt.ir.attributes.types import is_small_float
from pyopt.ir.declarations.loops import is_plugin_loop
from pyopt.ir.nesting import nested_ops
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.passes.pipeline import (
    PassInvocation,
    StepRunner,
    has_masks,
    may_steer_derivatives,
)


class _Contents:
    """What a module holds, until the next pass runs. Each list is made when first asked for."""

    def __init__(self, module: Operation) -> None:
        self._module = module

    @cached_property
    def ops(self) -> list[Operation]:
        return self._module.walk()

    @cached_property
    def dialects(self) -> set[str]:
        return {name.partition(".")[0] for name in {op.name for op in self.ops}}

    @cached_property
    def has_tensors(self) -> bool:
        return any(isinstance(type_, ANY_TENSOR) for type_ in self.types())

    def types(self) -> Iterator[Type]:
        for op in self.ops:
            if isinstance(op, FunctionLike):
                yield from (*op.function_type.inputs, *op.function_type.results)
            for value in op.operands + op.results:
                yield value.type


Condition = Callable[[_Contents, CompileOptions], bool]


def _uses(*dialects: str) -> Condition:
    return lambda held, _: not held.dialects.isdisjoint(dialects)


def _runs_on(gpu_target: str) -> Condition:
    return lambda held, options: options.gpu_target == gpu_target and _uses("gpu")(held, options)


def _has_plugin_loops(held: _Contents, options: CompileOptions) -> bool:
    return any(map(is_plugin_loop, held.ops))


def _has_tensors(held: _Contents, options: CompileOptions) -> bool:
    return held.has_tensors


def _has_small_floats(held: _Contents, options: CompileOptions) -> bool:
    return any(is_small_float(element_type(type_)) for type_ in set(held.types()))


def _copies_in_loops(held: _Contents, options: CompileOptions) -> bool:
    return any(op.name == "memref.copy" and op.enclosing(LoopLike) for op in held.ops)


def _has_small_buffers(held: _Contents, options: CompileOptions) -> bool:
    from pyopt.memory.small_buffers import is_promotable

    return any(map(is_promotable, held.ops))


def _may_have_zero_guards(held: _Contents, options: CompileOptions) -> bool:
    return any(isinstance(op, arith.CmpFOp) and op.predicate == "uno" for op in held.ops)


def _may_lose_sizes(held: _Contents, options: CompileOptions) -> bool:
    """Differentiation and inlining simplify, and in that they take sizes to agree."""
    return options.asserts_in_bounds and any(
        isinstance(op, CallLike) or op.dialect == "enzyme" for op in held.ops
    )


def _may_plan_memory(held: _Contents, options: CompileOptions) -> bool:
    """The sanitizer, and a copy to a GPU, know a buffer by its allocation."""
    if options.opt_level < 2 or options.sanitize or _uses("gpu")(held, options):
        return False
    return sum(op.name == "memref.dealloc" for op in held.ops) > 1


def _may_share_layers(held: _Contents, options: CompileOptions) -> bool:
    """Calls would hide dead stores, which code on tensors does not have, and each layer's lines."""
    has_lines = options.debug_info or options.sanitize or options.remarks or options.print_schedule
    return options.opt_level >= 3 and held.has_tensors and not has_lines


def _has_repeats(held: _Contents, options: CompileOptions) -> bool:
    return any(func.FuncOp.REPEAT in op.attributes for op in held.ops)


class Stage(NamedTuple):
    """Passes that run from an optimization level up, if the program has anything for them."""

    passes: str
    level: int | None = None  # None if no level asks for them
    native: bool = False  # whether native code needs them at every level
    applies: Condition = lambda held, options: True
    native_passes: str = ""  # which take the place of `passes` on the way to native code
    skips_kernels: bool = False


_SIMPLIFY = "canonicalize,cse"
_FOLD_VIEWS = f"fold-memref-alias-ops{{only-linear}},{_SIMPLIFY}"
# Lowering makes float ops out of ones that carry no flags.
_RESTAMP = Stage("stamp-fast-math", 2, native=True, applies=lambda _, options: options.fast_math)

STAGES = (
    Stage("drop-transform-scripts", native=True, applies=_uses("transform")),
    Stage("lower-producer-ops", 1, native=True, applies=_uses("ml_program", "tm_tensor")),
    Stage("raise-llvm-arithmetic", native=True, applies=_uses("llvm")),
    Stage("assert-in-bounds{only-sizes}", native=True, applies=_may_lose_sizes),
    Stage("enzyme", 1, native=True, applies=_uses("enzyme")),
    Stage(
        "drop-inactive-marks,drop-checkpoint-requests",
        native=True,
        applies=lambda held, _: may_steer_derivatives(held.ops),
    ),
    Stage("inline{only-profitable},symbol-dce", 1),
    Stage("assert-in-bounds", native=True, applies=lambda _, options: options.asserts_in_bounds),
    Stage("shorten-zero-guards", native=True, applies=_may_have_zero_guards),
    Stage(_SIMPLIFY, 1),
    Stage("lower-plugin-loops", 2, native=True, applies=_has_plugin_loops),
    # Tensors
    Stage("convert-elementwise-to-linalg,linalg-decompose", 2, native=True, applies=_has_tensors),
    Stage("stamp-fast-math", 2, applies=lambda held, o: o.fast_math and _has_tensors(held, o)),
    Stage("linalg-fold-data-movement,cse", 2, applies=_has_tensors),
    Stage(f"linalg-fuse-elementwise-ops{{only-profitable}},{_SIMPLIFY}", 2, applies=_has_tensors),
    Stage("tile-and-fuse{only-profitable}", 3, applies=_has_tensors),
    Stage(_SIMPLIFY, 3, applies=lambda *given: _has_tensors(*given) and _uses("scf")(*given)),
    Stage("linalg-fuse-siblings,linalg-pack-weights,cse", 3, applies=_has_tensors),
    Stage("lower-tensors,outline-repeats", native=True, applies=_may_share_layers),
    Stage("lower-tensors", 2, native=True, applies=_has_tensors),
    Stage("convert-bufferization-to-memref", 2, native=True, applies=_uses("bufferization")),
    # Loops
    Stage("linalg-collapse-loops", 3, applies=_uses("linalg")),
    Stage("convert-linalg-to-affine-loops", 2, native=True, applies=_uses("linalg")),
    Stage(f"{_FOLD_VIEWS},convert-scratch-copies-to-loops", 3, applies=_copies_in_loops),
    _RESTAMP,
    Stage(f"{_FOLD_VIEWS},affine-scalrep,eliminate-dead-stores", 2),
    Stage(f"promote-small-buffers,{_SIMPLIFY},affine-scalrep", 3, applies=_has_small_buffers),
    Stage("delinearize-memrefs", 3, applies=_uses("affine", "scf")),
    Stage(f"split-complex,{_SIMPLIFY}", 3, applies=_uses("complex")),
    Stage("vectorize-items{only-profitable}", 3, applies=_uses("affine", "scf")),
    Stage(
        "schedule-loops", 3, applies=_uses("affine", "scf"), native_passes="schedule-loops{outline}"
    ),
    Stage("inline-repeats", native=True, applies=_has_repeats),
    Stage("convert-complex-to-standard", 2, native=True, applies=_uses("complex")),
    Stage(f"loop-invariant-code-motion,{_SIMPLIFY}", 2, skips_kernels=True),
    Stage("plan-memory", native=True, applies=_may_plan_memory),
    # What the backend does not translate
    Stage("lower-vector-ops", native=True, applies=_uses("vector")),
    Stage("lower-small-floats", native=True, applies=_has_small_floats),
    Stage(
        "gpu-kernel-outlining,gpu-expand-ops,gpu-lower-host-copies,gpu-stage-host-buffers",
        native=True,
        applies=_runs_on("cuda"),
    ),
    Stage("convert-gpu-to-host", native=True, applies=_runs_on("host")),
    _RESTAMP._replace(level=None),
)


def run_standard_pipeline(
    module: Operation, options: CompileOptions, native: bool, run: StepRunner = PassInvocation.run
) -> None:
    """Optimizes at `options.opt_level`; with `native`, also leaves only what the backend takes."""
    held, is_plain = _Contents(module), False

    def run_step(step: PassInvocation, root: Operation, options: CompileOptions) -> None:
        run(step._replace(is_careful=not is_plain), root, options)

    for stage in STAGES:
        is_asked_for = stage.level is not None and options.opt_level >= stage.level
        if (is_asked_for or (native and stage.native)) and stage.applies(held, options):
            is_plain = is_plain or _is_plain(held)
            passes = (native and stage.native_passes) or stage.passes
            for root in _all_but_kernels(module) if stage.skips_kernels else [module]:
                run_pipeline(root, passes, options, run_step)
            held = _Contents(module)


def _is_plain(held: _Contents) -> bool:
    """Whether it has no marks and no masks, and no stage will add any."""
    return not ("enzyme" in held.dialects or may_steer_derivatives(held.ops) or has_masks(held.ops))


def _all_but_kernels(module: Operation) -> list[Operation]:
    members = [op for op in nested_ops(module) if op.regions]
    others = [op for op in members if not (isinstance(op, func.FuncOp) and op.is_kernel)]
    return others if len(others) < len(members) else [module]
