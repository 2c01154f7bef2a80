"""The passes of differentiation, under the names that Enzyme gives them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal

from pyopt.autodiff.batching import lower_auxiliary_ops
from pyopt.autodiff.library import ModuleLibrary
from pyopt.dialects import enzyme, func
from pyopt.ir import (
    Builder,
    CompileError,
    Operation,
    SymbolTable,
    did_you_mean,
    verify,
)
from pyopt.ir.symbols import redirect_references
from pyopt.passes import CompileOptions, register_pass, run_pipeline

WrappedActivity = Literal["enzyme_active", "enzyme_dup", "enzyme_dupnoneed", "enzyme_const"]
WrapMode = Literal["ForwardMode", "ReverseModeCombined", "ReverseModePrimal", "ReverseModeGradient"]


def _as_module(root: Operation) -> SymbolTable:
    if not isinstance(root, SymbolTable):
        raise root.error("is not a module, which differentiation needs for the new functions")
    return root


def without_llvm(module: SymbolTable, options: CompileOptions, *names: str) -> Sequence[str]:
    """The names of the functions that stand for these, and that hold ops with rules."""
    ops = module.walk()
    is_asked = names or any(op.dialect == "enzyme" for op in ops)
    if not is_asked or not any(op.dialect == "llvm" for op in ops):
        return names
    from pyopt.autodiff.prepare.llvm_functions import Counterparts

    return Counterparts(module, options).prepare(names)


@register_pass("enzyme", verify_post_passes="verifyPostPasses", mark_readonly="markReadonly")
def differentiate(
    root: Operation,
    options: CompileOptions,
    *,
    postpasses: Annotated[str, "a pipeline to run on each new function"] = "",
    verify_post_passes: Annotated[bool, "verify each new function after those passes"] = True,
    dataflow: Annotated[bool, "no effect: activity is always found by data flow"] = False,
    mark_readonly: Annotated[bool, "no effect: what is never overwritten is always known"] = False,
) -> None:
    """Replace each enzyme.autodiff and enzyme.fwddiff by a call to a new derivative function."""
    lower_auxiliary_ops(root)
    for module in _as_module(root).find(SymbolTable):
        without_llvm(module, options)
        library = ModuleLibrary(module, options)
        library.expand(module)
        for function in library.created if postpasses else ():
            run_pipeline(function, postpasses, options)
            if verify_post_passes:
                verify(function)


@register_pass("enzyme-wrap", arg_types="argTys", ret_types="retTys")
def wrap(
    root: Operation,
    options: CompileOptions,
    *,
    infn: Annotated[str, "the function to differentiate"] = "",
    outfn: Annotated[str, "the derivative's name; without one it replaces the function"] = "",
    arg_types: Annotated[tuple[WrappedActivity, ...], "the activity of each argument"] = (),
    ret_types: Annotated[tuple[WrappedActivity, ...], "the activity of each result"] = (),
    mode: Annotated[WrapMode, "forward mode, or else reverse mode"] = "ForwardMode",
) -> None:
    """Differentiate a function that no op mentions."""
    lower_auxiliary_ops(root)
    (source,) = without_llvm(module := _as_module(root), options, infn)
    if source != infn and not outfn:
        raise CompileError(root.loc, f"enzyme-wrap: the llvm.func @{infn} needs an 'outfn'")
    library = ModuleLibrary(module, options)
    symbols = library.callees.symbols.table(module)
    if not isinstance(primal := symbols.get(source), func.FuncOp):
        hint = did_you_mean(infn, symbols, "@")
        raise CompileError(root.loc, f"enzyme-wrap: 'infn={infn}' names no function{hint}")
    if outfn in symbols:
        raise symbols[outfn].error(f"has the name that 'outfn={outfn}' asks for")
    results = tuple(kind if "dup" in kind else f"{kind}noneed" for kind in ret_types)
    request = enzyme.Request("forward" if mode == "ForwardMode" else "reverse", arg_types, results)
    try:
        request.derivative_type(primal.function_type)
    except ValueError as error:
        message = str(error).replace("'activity'", "'argTys'").replace("'ret_activity'", "'retTys'")
        raise primal.error(f"cannot be differentiated: {message}") from None
    derivative = library.derivative(primal, request, primal)
    entry = derivative.body.entry
    start = Builder(entry, entry.first, primal.loc)
    library.guard(start, derivative.arguments, primal, request, derivative)
    derivative.sym_name, derivative.sym_visibility = outfn or infn, None
    derivative.attributes |= {
        k: v for k, v in primal.discardable_attributes.items() if k.startswith("llvm.")
    }
    if not outfn:
        _take_over(primal, derivative, library)


def _take_over(primal: func.FuncOp, derivative: func.FuncOp, library: ModuleLibrary) -> None:
    """Whatever still refers to the function keeps it, under another name."""
    module, name = library.callees.module, primal.sym_name
    primal.sym_name, primal.sym_visibility = f"primal_{name}", "private"
    library.callees.symbols.add(module, primal.detach(), derivative)
    if all(map(primal.contains, redirect_references(module, name, primal.sym_name))):
        primal.erase()
