"""DWARF line tables that lead from machine code back to the MLIR text."""

from __future__ import annotations

from pyopt.backend.llvm.unit import Unit
from pyopt.backend.llvm.values import spell_bytes
from pyopt.ir import FileLoc, Location, to_bytes

_MOST_COLUMNS = 2**16 - 1


def _place(loc: Location) -> FileLoc | None:
    place = loc.position or loc.stated
    return place if isinstance(place, FileLoc) else None


class Subprogram:
    """The debug scope of one function. It adds nothing unless the options ask for it."""

    def __init__(self, unit: Unit, loc: Location, name: str) -> None:
        self._unit = unit
        self._node = ""
        if unit.options.debug_info:
            place = _place(loc) or FileLoc("<unknown>", 0)
            file = self._file(place)
            signature = unit.node("!DISubroutineType(types: !{})")
            self._node = unit.node(
                f"distinct !DISubprogram(name: {spell_bytes(to_bytes(name))}, scope: {file}, "
                f"file: {file}, line: {place.line}, scopeLine: {place.line}, type: {signature}, "
                f"spFlags: DISPFlagDefinition, unit: {self._compile_unit(file)})"
            )

    @property
    def attachment(self) -> str:
        return self._node and f"!dbg {self._node}"

    def location(self, loc: Location) -> str:
        """What ends an instruction that comes from `loc`."""
        if not self._node:
            return ""
        place = _place(loc) or FileLoc("", 0)
        column = min(place.column, _MOST_COLUMNS)
        node = f"!DILocation(line: {place.line}, column: {column}, scope: {self._node})"
        return f", !dbg {self._unit.node(node)}"

    def _file(self, place: FileLoc) -> str:
        # No directory, so that the output is the same wherever it is made.
        name = spell_bytes(to_bytes(place.file))
        return self._unit.node(f'!DIFile(filename: {name}, directory: "")')

    def _compile_unit(self, file: str) -> str:
        unit = self._unit
        if "llvm.dbg.cu" not in unit.named_metadata:
            unit.named_metadata["llvm.dbg.cu"] = [
                unit.node(
                    f"distinct !DICompileUnit(language: DW_LANG_C, file: {file}, "
                    'producer: "pyopt", emissionKind: FullDebug)'
                )
            ]
            version = unit.node('!{i32 2, !"Debug Info Version", i32 3}')
            unit.named_metadata.setdefault("llvm.module.flags", []).append(version)
        return unit.named_metadata["llvm.dbg.cu"][0]
