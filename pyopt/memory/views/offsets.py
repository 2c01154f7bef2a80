"""The normalize-memref-offsets and warn-memref-offsets passes."""

from __future__ import annotations

from pyopt.analysis.index import as_index
from pyopt.analysis.memory.spans import is_strided
from pyopt.dialects import bufferization, func, memref
from pyopt.ir import (
    ANY_MEMREF,
    CompileError,
    FunctionLike,
    FunctionType,
    MemRefType,
    Operation,
    Rewriter,
    Symbols,
    Type,
    Value,
    ViewLike,
    warn,
)
from pyopt.ir.nesting import defined_values
from pyopt.memory.views import accesses
from pyopt.memory.views.accesses import AccessOp
from pyopt.memory.views.algebra import Layout, reinterpret
from pyopt.memory.views.boundaries import split_views_at_boundaries
from pyopt.memory.views.descriptors import has_offset, ranked_origin
from pyopt.memory.views.flattening import Flattener, WholeAccess
from pyopt.memory.views.packing import pack_stored_views, pack_unranked_views
from pyopt.passes import CompileOptions, register_pass, run_pipeline


@register_pass("normalize-memref-offsets")
def normalize_memref_offsets(root: Operation, options: CompileOptions) -> None:
    """Replace each view whose type has an offset with a base buffer and explicit indices."""
    _refuse_fixed_signatures(root)
    clones = root.find(bufferization.CloneOp)
    if any(mentions_offset(v.type) for clone in clones for v in (clone.input, clone.result)):
        run_pipeline(root, "convert-bufferization-to-memref", options)
    normalizer = _Normalizer(root, has_offset)
    pack_stored_views(root, normalizer.editor)
    pack_unranked_views(root, normalizer.editor)
    _flatten_globals(root)
    split_views_at_boundaries(root)
    normalizer.run()
    for op in root.walk():
        for value in defined_values(op):
            if mentions_offset(value.type):
                raise _obstacle(value)
        if (declared := _declared_type(op)) is not None and mentions_offset(declared):
            raise op.error(f"has the type '{declared}', whose offset cannot be removed")


@register_pass("warn-memref-offsets")
def warn_memref_offsets(root: Operation, options: CompileOptions) -> None:
    """Warn of each place that depends on the offset of a memref, and change nothing."""
    for op in root.walk():
        if (dependence := _dependence(op)) is not None:
            warn(op.loc, f"'{op.name}' {dependence}")


def mentions_offset(type_: Type) -> bool:
    if isinstance(type_, FunctionType):
        return any(map(mentions_offset, (*type_.inputs, *type_.results)))
    if isinstance(type_, MemRefType) and has_offset(type_):
        return True
    return isinstance(type_, ANY_MEMREF) and mentions_offset(type_.element)


def _declared_type(op: Operation) -> Type | None:
    if isinstance(op, FunctionLike):
        return op.function_type
    return op.type if isinstance(op, memref.GlobalOp) else None


def _dependence(op: Operation) -> str | None:
    if (declared := _declared_type(op)) is not None and mentions_offset(declared):
        return f"declares a type with an offset: '{declared}'"
    if op.operands and mentions_offset(ranked_origin(op.operands[0]).type):
        match op:
            case memref.ExtractStridedMetadataOp() if op.offset.users or op.base_buffer.users:
                return "splits a view into its base and its offset"
            case memref.ExtractAlignedPointerAsIndexOp():
                return "gives the address of the base, not of the view's first element"
            case memref.ReinterpretCastOp():
                return "counts from the base, not from the first element of its operand"
            case memref.CastOp() if not isinstance(op.result.type, MemRefType):
                return "hides an offset in an unranked memref"
    for value in defined_values(op):
        if mentions_offset(value.type):
            return f"defines a value with an offset: '{value.type}'"
    return None


def _refuse_fixed_signatures(root: Operation) -> None:
    """The signature of a function can change only along with its body and all its callers."""
    symbols = Symbols()
    for call in root.find(func.CallOp):
        callee = func.find_function(call, call.callee, symbols)
        if mentions_offset(callee.function_type):
            if callee.is_declaration:
                raise _escape_error(call).with_note(callee.loc, "declared here")
            if not root.contains(callee):
                raise call.error("passes an offset; run the pass on the whole module")
    for function in root.find(func.FuncOp):
        if not mentions_offset(function.function_type):
            continue
        if function.is_declaration:
            raise function.error("has an offset in its signature, and no body to rewrite")
        if function is root and root.parent is not None:
            raise function.error("has an offset in its signature; run the pass on the whole module")
    for use in root.find(memref.GetGlobalOp):
        definition = symbols.lookup(use, use.global_name)
        assert isinstance(definition, memref.GlobalOp)
        if mentions_offset(definition.type) and not root.contains(definition):
            raise use.error("has an offset in its type; run the pass on the whole module")
    for definition in root.find(memref.GlobalOp):
        if definition.is_declaration and mentions_offset(definition.type.element):
            raise definition.error("holds views with an offset, and is defined elsewhere")


def _flatten_globals(root: Operation) -> None:
    """A global with an offset becomes its whole buffer, of which each use takes a view."""
    for definition in root.find(memref.GlobalOp):
        if has_offset(definition.type):
            definition.type, definition.initial_value = definition.storage()
    symbols = Symbols()
    for use in root.find(memref.GetGlobalOp):
        if has_offset(type_ := use.result.type_as(MemRefType)):
            flattened = symbols.lookup(use, use.global_name)
            assert isinstance(flattened, memref.GlobalOp)
            b = Rewriter.before(use)
            buffer = b.value(memref.GetGlobalOp(use.global_name, flattened.type))
            unused = [0] * type_.rank  # the type states every number
            layout = Layout(0, unused, unused).with_facts_of(type_)
            b.replace(use, reinterpret(b, buffer, layout, type_))


def _escape_error(call: func.CallOp) -> CompileError:
    return call.error(
        f"shares a view that has an offset with @{call.callee}, whose signature cannot carry it; "
        "pass a contiguous copy, or the base and the offset"
    )


def _obstacle(view: Value) -> CompileError:
    """The error for a value that still has its offset."""
    if (cast := view.defined_by(memref.CastOp)) and not isinstance(cast.source.type, MemRefType):
        return cast.error(
            "takes an offset out of an unranked memref, which cannot be made explicit where a "
            "public or declared function, a copy or memory shares that memref"
        )
    last = view
    while (user := next(iter(last.users), None)) is not None and isinstance(user, ViewLike):
        if isinstance(user, memref.ExtractStridedMetadataOp) or user.result is view:
            break
        last = user.result
    if user is None or isinstance(user, ViewLike):
        return CompileError(view.loc, f"the offset of this '{view.type}' cannot be made explicit")
    if isinstance(user, func.CallOp):
        error = _escape_error(user)
    else:
        error = user.error(f"cannot do without the offset of '{view.type}'")
    return error.with_note(view.loc, "the view is made here")


class _Normalizer(Flattener):
    def rewrite_user(self, op: Operation) -> None:
        if not isinstance(op, ViewLike) or isinstance(op, memref.ExtractStridedMetadataOp):
            super().rewrite_user(op)
        elif not is_strided(op.result) or isinstance(op, memref.ReshapeOp):
            self._drop_zero_offsets(op)
        elif not self.is_chosen(op.result):
            self.descriptors.rebuild(op.result)

    def rewrite_whole_access(self, op: WholeAccess) -> None:
        if not self._drop_zero_offsets(op):
            super().rewrite_whole_access(op)

    def _drop_zero_offsets(self, op: Operation) -> bool:
        """Gives `op` views without an offset, if every offset is known to be zero."""
        views = {value: self.describe(value) for value in op.operands if self.is_chosen(value)}
        if any(described.layout.offset != 0 for described in views.values()):
            return False
        for value, (base, _, layout) in views.items():
            op.replace_operand(value, reinterpret(self.editor.before(op), base, layout))
        return True

    def rewrite_access(self, op: AccessOp) -> bool:
        """A vector that needs the view's shape gets it, with the offset as one more index."""
        if super().rewrite_access(op):
            return True
        base, _, layout = self.describe(accesses.memref_of(op))
        b = self.editor.before(op)
        packed = reinterpret(b, base, layout.packed(b))
        position = [as_index(layout.offset), *accesses.position_of(op)]
        lanes = [None if dim is None else dim + 1 for dim in accesses.lanes_of(op)]
        accesses.redirect(op, b, packed, position, lanes)
        return True
