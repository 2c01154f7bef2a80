"""mlir-opt's passes that lower to the llvm dialect. Together they ask for one conversion."""

from __future__ import annotations

from typing import Annotated, Any, Literal, NamedTuple

from pyopt.dialects import builtin, func
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.ir import UNIT, CompileError, Operation, Rewriter, StringAttr, fold, is_trivially_dead
from pyopt.passes import CompileOptions, register_pass, run_pipeline
from pyopt.passes.catalog import CONVERSIONS
from pyopt.passes.pipeline import PassInvocation, Pipeline, StepRunner, single_steps
from pyopt.passes.registry import Pass

IndexWidth = Annotated[Literal["0", "64"], "an index has 64 bits"]
Permission = Annotated[bool, "a permission that is not needed"]
Reassociation = Annotated[bool, "let vector reductions add and multiply in any order"]

# On a module whose functions were converted before a pass asked for that.
_CONVERTED_EARLY = "pyopt.converted_early"
_CONVERT_FUNCTIONS = ("convert-to-llvm", "convert-func-to-llvm", "test-lower-to-llvm")
# The conversion does their work, and the standard pipeline does better before it is done.
_SUBSUMED = (
    *("convert-scf-to-cf", "lower-affine", "convert-linalg-to-loops"),
    *("expand-strided-metadata", "convert-vector-to-scf"),
)
_DEBUG_SCOPES = "ensure-debug-info-scope-on-llvm-func"
_CLEANUPS = ("canonicalize", "cse", "reconcile-unrealized-casts", "llvm-request-c-wrappers")


class LLVMRequest(NamedTuple):
    """What the passes of one pipeline ask for."""

    arguments: dict[str, Any]
    takes_functions: bool = False

    def run(
        self,
        module: Operation,
        options: CompileOptions,
        run: StepRunner = PassInvocation.run,
        to_dialect: bool = True,
    ) -> CompileOptions:
        """Without `to_dialect` it stops before the backend, and gives the options for that."""
        if not isinstance(module, builtin.ModuleOp):
            raise module.error("is not a module, and only a whole one is converted to LLVM")
        options = self._configure(module, options)
        if self.takes_functions:
            module.attributes.pop(_CONVERTED_EARLY, None)
        elif module.find(func.FuncOp):
            module.attributes[_CONVERTED_EARLY] = UNIT
        is_converted = all(op.dialect == "llvm" for op in module.walk()[1:])
        if to_dialect and is_converted and not options.opt_level:
            return options
        run_standard_pipeline(module, options, True, run)
        if to_dialect:
            run(PassInvocation(Pass("convert-to-llvm", _translate, {}), "", {}), module, options)
        return options

    def _configure(self, module: Operation, options: CompileOptions) -> CompileOptions:
        if self.arguments.get("use_bare_ptr_memref_call_conv"):
            _refuse_if_converted(module, "use-bare-ptr-memref-call-conv")
            options = options._replace(memref_abi="bare")
        if self.arguments.get("reassociate_fp_reductions"):
            _reassociate_reductions(module)
        return options._replace(threads=self.arguments.get("num_threads", options.threads))


def _translate(module: Operation, options: CompileOptions) -> None:
    from pyopt.backend.llvm_dialect import convert_to_llvm_dialect

    convert_to_llvm_dialect(module, options)
    if options.debug_info:
        run_pipeline(module, _DEBUG_SCOPES, options)


def _refuse_if_converted(root: Operation, request: str) -> None:
    if _CONVERTED_EARLY in root.attributes:
        raise CompileError(
            root.loc,
            f"'{request}' comes too late: an earlier call of pyopt has converted the functions "
            "along with all else; pass it to that call",
        )


def _reassociate_reductions(module: Operation) -> None:
    from pyopt.dialects import arith, vector

    for op in module.find(vector.ReductionOp):
        op.fastmath = arith.FastMathAttr(op.fastmath.flags | {"reassoc"})


def run_converting(
    module: Operation, pipeline: Pipeline, options: CompileOptions, run: StepRunner, native: bool
) -> CompileOptions:
    """Converts where the last of these passes stands, right after the standard pipeline.

    Native code needs no dialect on its way, and so comes after all the other passes.
    """
    steps = list(single_steps(pipeline))
    members = {at: leaf for at, (leaf, _) in enumerate(steps) if leaf.pass_.name in CONVERSIONS}
    end = start = max(members) + 1
    while start and steps[start - 1][0].pass_.name in (*CONVERSIONS, *_SUBSUMED, *_CLEANUPS):
        start -= 1
    before = [
        step
        for at, (leaf, step) in enumerate(steps[:end])
        if at not in members and not (at >= start and leaf.pass_.name in _SUBSUMED)
    ]
    after = [step for _, step in steps[end:]]
    names, arguments = {leaf.pass_.name for leaf in members.values()}, dict[str, Any]()
    for leaf in members.values():
        arguments |= leaf.arguments
    if "convert-scf-to-openmp" in names:
        arguments.setdefault("num_threads", 0)
    everything = {leaf.pass_.name for leaf, _ in steps}
    if "llvm-request-c-wrappers" in everything:  # nested, it would find no function to object to
        _refuse_if_converted(module, "--llvm-request-c-wrappers")
    if _DEBUG_SCOPES in everything:
        options = options._replace(debug_info=True)  # which keeps the line of each op
    run_pipeline(module, before + after * native, options, run)
    conversion = LLVMRequest(arguments, not names.isdisjoint(_CONVERT_FUNCTIONS))
    options = conversion.run(module, options, run, to_dialect=not native)
    run_pipeline(module, [] if native else after, options, run)
    return options


@register_pass("convert-to-llvm")
def convert_to_llvm(root: Operation, options: CompileOptions) -> None:
    """Convert the whole module to the llvm dialect."""
    LLVMRequest({}, takes_functions=True).run(root, options)


@register_pass("test-lower-to-llvm")
def lower_to_llvm(
    root: Operation, options: CompileOptions, *, reassociate_fp_reductions: Reassociation = False
) -> None:
    """As `--convert-to-llvm`."""
    LLVMRequest({"reassociate_fp_reductions": reassociate_fp_reductions}, True).run(root, options)


@register_pass("convert-func-to-llvm")
def convert_functions(
    root: Operation,
    options: CompileOptions,
    *,
    use_bare_ptr_memref_call_conv: Annotated[bool, "as `--memref-abi=bare`"] = False,
    index_bitwidth: IndexWidth = "0",
) -> None:
    """As `--convert-to-llvm`."""
    arguments = {"use_bare_ptr_memref_call_conv": use_bare_ptr_memref_call_conv}
    LLVMRequest(arguments, takes_functions=True).run(root, options)


@register_pass("finalize-memref-to-llvm")
def convert_memrefs(
    root: Operation,
    options: CompileOptions,
    *,
    use_aligned_alloc: Annotated[bool, "a returned buffer always starts its allocation"] = False,
    index_bitwidth: IndexWidth = "0",
) -> None:
    """As `--convert-to-llvm`."""
    LLVMRequest({}).run(root, options)


@register_pass("convert-vector-to-llvm")
def convert_vectors(
    root: Operation,
    options: CompileOptions,
    *,
    reassociate_fp_reductions: Reassociation = False,
    force_32bit_vector_indices: Permission = False,
    use_vector_alignment: Permission = False,
    enable_x86vector: Permission = False,
    enable_amx: Permission = False,
    enable_arm_neon: Permission = False,
    enable_arm_sve: Permission = False,
    enable_arm_bf16: Permission = False,
    enable_arm_i8mm: Permission = False,
) -> None:
    """As `--convert-to-llvm`."""
    LLVMRequest({"reassociate_fp_reductions": reassociate_fp_reductions}).run(root, options)


@register_pass("convert-scf-to-openmp")
def convert_parallel_loops(
    root: Operation,
    options: CompileOptions,
    *,
    num_threads: Annotated[int, "0 for every core"] = 0,
) -> None:
    """As `--convert-to-llvm`, with `--threads`."""
    LLVMRequest({"num_threads": num_threads}).run(root, options)


@register_pass("convert-math-to-llvm")
def convert_math(
    root: Operation, options: CompileOptions, *, approximate_log1p: Permission = True
) -> None:
    """As `--convert-to-llvm`."""
    LLVMRequest({}).run(root, options)


@register_pass("convert-math-to-funcs")
def convert_powers(
    root: Operation,
    options: CompileOptions,
    *,
    convert_ctlz: Annotated[bool, "it is always converted"] = False,
    min_width_of_fpowi_exponent: Annotated[int, "every width is converted"] = 1,
) -> None:
    """As `--convert-to-llvm`."""
    LLVMRequest({}).run(root, options)


@register_pass("convert-arith-to-llvm")
@register_pass("convert-cf-to-llvm")
@register_pass("convert-index-to-llvm")
@register_pass("convert-ub-to-llvm")
def convert_scalars(
    root: Operation, options: CompileOptions, *, index_bitwidth: IndexWidth = "0"
) -> None:
    """As `--convert-to-llvm`."""
    LLVMRequest({}).run(root, options)


@register_pass("convert-complex-to-libm")
@register_pass("convert-complex-to-llvm")
@register_pass("convert-math-to-libm")
@register_pass("convert-openmp-to-llvm")
@register_pass("llvm-legalize-for-export")
def convert_the_rest(root: Operation, options: CompileOptions) -> None:
    """As `--convert-to-llvm`."""
    LLVMRequest({}).run(root, options)


@register_pass("llvm-request-c-wrappers")
def request_c_wrappers(root: Operation, options: CompileOptions) -> None:
    """Give each function the attribute `llvm.emit_c_interface`."""
    _refuse_if_converted(root, "--llvm-request-c-wrappers")
    for function in root.find(func.FuncOp):
        function.attributes["llvm.emit_c_interface"] = UNIT


@register_pass("set-llvm-module-datalayout")
def set_data_layout(
    root: Operation,
    options: CompileOptions,
    *,
    data_layout: Annotated[str, "as LLVM spells it"] = "",
) -> None:
    """Give the module the attribute `llvm.data_layout`, for mlir-translate."""
    root.attributes["llvm.data_layout"] = StringAttr(data_layout)


@register_pass("reconcile-unrealized-casts")
def reconcile_casts(root: Operation, options: CompileOptions) -> None:
    """Remove the `unrealized_conversion_cast` ops that cancel out or are not used."""
    for cast in root.find(builtin.UnrealizedConversionCastOp):
        rewriter = Rewriter.before(cast)
        if (folded := fold(cast)) and (values := rewriter.materialize(cast, folded)):
            rewriter.replace(cast, values)
    for cast in reversed(root.find(builtin.UnrealizedConversionCastOp)):
        if is_trivially_dead(cast):
            cast.erase()
