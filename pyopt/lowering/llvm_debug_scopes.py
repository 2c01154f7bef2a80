"""The scopes without which mlir-translate writes no line tables."""

from __future__ import annotations

from pyopt.dialects import llvm
from pyopt.ir import FileLoc, FusedLoc, Location, MetadataAttr, Operation, quote
from pyopt.passes import CompileOptions, register_pass


@register_pass("ensure-debug-info-scope-on-llvm-func")
def add_debug_scopes(root: Operation, options: CompileOptions) -> None:
    """Put a debug scope in the location of each `llvm.func`; `--mlir-print-debuginfo` shows it."""
    units: dict[str, MetadataAttr] = {}
    for number, function in enumerate(root.find(llvm.FuncOp)):
        loc = function.loc.attribute
        if function.is_declaration or (isinstance(loc, FusedLoc) and loc.metadata):
            continue
        place = loc if isinstance(loc, FileLoc) else FileLoc("<unknown>", 0)
        file = MetadataAttr((f'#llvm.di_file<{quote(place.file)} in "">',))
        unit = units.setdefault(place.file, _compile_unit(2 * number, file))
        scope = (
            f"#llvm.di_subprogram<id = distinct[{2 * number + 1}]<>, compileUnit = ",
            *(unit, ", scope = ", file, f", name = {quote(function.sym_name)}, file = ", file),
            f", line = {place.line}, scopeLine = {place.line}, subprogramFlags = Definition, "
            "type = #llvm.di_subroutine_type<callingConvention = DW_CC_normal>>",
        )
        function.loc = Location(stated=FusedLoc((loc,), MetadataAttr(scope)))


def _compile_unit(identity: int, file: MetadataAttr) -> MetadataAttr:
    head = f"#llvm.di_compile_unit<id = distinct[{identity}]<>, sourceLanguage = DW_LANG_C, file = "
    tail = ', producer = "pyopt", isOptimized = false, emissionKind = LineTablesOnly>'
    return MetadataAttr((head, file, tail))
