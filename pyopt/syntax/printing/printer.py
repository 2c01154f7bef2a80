"""Prints an op graph as mlir-opt does."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from pyopt.dialects.builtin import ModuleOp
from pyopt.ir import (
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    Attribute,
    Block,
    BlockArgument,
    FunctionType,
    Mixed,
    Operation,
    OpTable,
    Region,
    Type,
    UnregisteredOp,
    Value,
    bare_or_quoted,
    predecessors,
    quote,
    spell_entries,
    spell_result_types,
)
from pyopt.ir.declarations.schema import SEGMENT_SIZES
from pyopt.syntax.formats.language import Format
from pyopt.syntax.formats.printers import printer_for
from pyopt.syntax.printing.aliases import AliasNames
from pyopt.syntax.printing.naming import Names
from pyopt.syntax.printing.spellings import PrintOptions, Spellings
from pyopt.syntax.registry import DIALECT_SYNTAX, Function, needs_generic_form
from pyopt.syntax.resources import print_resources

_Print = Callable[[Any, "Printer"], str]
# Of a class: its printer, the test for ops that need the generic form, and its name.
_Form = tuple[_Print | None, Callable[[Operation], bool] | None, str]


class Shape(NamedTuple):
    terminal: str
    form: _Print | Format


shapes: OpTable[Shape] = OpTable(DIALECT_SYNTAX)


def shape(terminal: str, *classes: type[Operation]) -> Callable[[Function], Function]:
    """Gives `classes` a custom form: `terminal` stands for their names in the grammar.

    The decorated function gets the op and a printer, and gives the text that follows the name.
    """

    def register(function: Function) -> Function:
        for cls in classes:
            shapes.add(cls, Shape(terminal, function))  # type: ignore[arg-type]
        return function

    return register


def print_op(op: Operation, options: PrintOptions | None = None) -> str:
    """The text of `op`, after the definitions of its aliases. An invalid op needs `generic`."""
    printer = Printer(op, options or PrintOptions())
    spellings, text = printer.spellings, printer.op(op)
    is_void = spellings.settle()
    before = spellings.definitions(deferred=False)
    if is_void:
        text = printer.op(op)
    after = spellings.definitions(deferred=True)
    external = op.external_resources if isinstance(op, ModuleOp) else {}
    return f"{before}{text}\n{after}{print_resources(spellings.blobs, external)}"


@cache
def _name_within(default_dialect: str, name: str) -> str:
    dialect, _, short = name.partition(".")
    return short if dialect == default_dialect and "." not in short else name


class Printer:
    """The pieces that custom forms are made of. Those that may be empty bring their own space.

    Aliases are numbered as they are first spelled, so ask for the pieces from left to right.
    """

    def __init__(self, root: Operation, options: PrintOptions) -> None:
        self.options = options
        uses_aliases = not options.local_scope and root.parent is None
        self.spellings = Spellings(options, AliasNames() if uses_aliases else None)
        self.attribute = self.type = self.spellings.__getitem__
        self.newline = "\n"  # with the indentation of the op being printed
        self._names = Names(
            root, options.generic, options.generic or options.unique_names, options.source_names
        )
        self.value = self._names.values.__getitem__
        self._default_dialect = "builtin"
        self._forms: dict[type, _Form] = {}

    def values(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.value, values))

    def types(self, types: Iterable[Type]) -> str:
        return ", ".join(map(self.type, types))

    def type_of(self, value: Value) -> str:
        return self.spellings[value.type]

    def types_of(self, values: Iterable[Value]) -> str:
        return ", ".join([self.spellings[value.type] for value in values])

    def typed_values(self, values: Sequence[Value]) -> str:
        """`%a, %b : f32, f32`"""
        return f"{self.values(values)} : {self.types_of(values)}"

    def arrow_types(self, types: Sequence[Type]) -> str:
        """` -> f32`, ` -> (f32, i1)` or nothing."""
        return f" -> {spell_result_types(types, self.type)}" if types else ""

    def functional_type(self, op: Operation) -> str:
        return self.type(FunctionType(op.operand_types, op.result_types))

    def mixed(self, entries: Iterable[Mixed]) -> str:
        """`4, %n`"""
        return ", ".join(self.value(e) if isinstance(e, Value) else str(e) for e in entries)

    def assignments(self, arguments: Iterable[Value], inits: Iterable[Value]) -> str:
        """`%arg = %init, ...`"""
        pairs = zip(arguments, inits, strict=True)
        return ", ".join(f"{self.value(a)} = {self.value(init)}" for a, init in pairs)

    def affine_indices(self, map_: AffineMap, operands: Sequence[Value]) -> str:
        """`%i + 1, symbol(%n)`"""

        def name(leaf: AffineExpr) -> str:
            if isinstance(leaf, AffineDim):
                return self.value(operands[leaf.position])
            assert isinstance(leaf, AffineSymbol)
            return f"symbol({self.value(operands[map_.num_dims + leaf.position])})"

        return ", ".join(result.spell(name) for result in map_.results)

    def symbol(self, name: str) -> str:
        return f"@{bare_or_quoted(name)}"

    def label(self, block: Block) -> str:
        return self._names.blocks.get(block, "^<<UNKNOWN BLOCK>>")

    def successor(self, block: Block, operands: Sequence[Value]) -> str:
        """`^bb1(%a : f32)`"""
        return self.label(block) + (f"({self.typed_values(operands)})" if operands else "")

    def argument(self, argument: BlockArgument, attrs: Sequence[tuple[str, Attribute]] = ()) -> str:
        """`%a: f32 {...}`, with its location if those are shown."""
        text = f"{self.value(argument)}: {self.type_of(argument)}"
        if attrs:
            text += f" {spell_entries(attrs, self.spellings.with_known_aliases)}"
        if self.options.debug_info:
            text += f" {self.spellings.of_argument_location(argument.loc.attribute)}"
        return text

    def dictionary(self, entries: Sequence[tuple[str, Attribute]], keyword: str = "") -> str:
        return f" {keyword}{spell_entries(entries, self.attribute)}" if entries else ""

    def attrs(self, op: Operation, *elided: str, keyword: bool = False) -> str:
        """The attribute dictionary, less `elided`, segment sizes and what is at its default."""
        if not op.attributes:
            return ""
        defaults = op.schema.defaults
        if op.schema.segmented:
            elided += (SEGMENT_SIZES,)
        shown = []
        for key, value in op.attributes.items():
            if key not in elided and defaults.get(key) is not value:
                shown.append((key, value))
        return self.dictionary(sorted(shown), "attributes " if keyword else "") if shown else ""

    def region(
        self,
        region: Region,
        entry_arguments: bool = True,
        terminators: bool = True,
        empty_block: bool = False,
    ) -> str:
        """`{ ... }`. The flags say which of these parts are shown."""
        if self.options.skip_regions:
            return "{...}"
        outer_newline, outer_dialect = self.newline, self._default_dialect
        self.newline += "  "
        self._default_dialect = region.parent.default_dialect if region.parent else ""
        lines, spell = ["{"], self.op if self.options.debug_info else self._op_without_location
        sources = predecessors(region) if len(region.blocks) > 1 else {}
        for number, block in enumerate(region.blocks):
            ops = block.ops
            if number or (entry_arguments and block.arguments) or (empty_block and not ops):
                comment = self._predecessors(sources[block]) if number else ""
                lines.append(f"{outer_newline}{self._block_header(block)}{comment}")
            if shown := ops if terminators or number else ops[:-1]:
                lines += (self.newline, self.newline.join([spell(op) for op in shown]))
        self.newline, self._default_dialect = outer_newline, outer_dialect
        return f"{''.join(lines)}{outer_newline}}}"

    def _block_header(self, block: Block) -> str:
        arguments = ", ".join(map(self.argument, block.arguments))
        return f"{self.label(block)}({arguments}):" if arguments else f"{self.label(block)}:"

    def _predecessors(self, sources: Sequence[Block]) -> str:
        if len(sources) <= 1:
            return f"  // pred: {self.label(sources[0])}" if sources else "  // no predecessors"
        return f"  // {len(sources)} preds: {', '.join(map(self.label, sources))}"

    def op(self, op: Operation) -> str:
        if self.options.debug_info:  # its alias is numbered before those inside the op
            loc = self.spellings.of_op_location(op.loc.attribute)
            return f"{self._op_without_location(op)} {loc}"
        return self._op_without_location(op)

    def _op_without_location(self, op: Operation) -> str:
        results = self._names.result_lists.get(op, "")
        print_, objects, name = self._forms.get(type(op)) or self._find_form(op)
        if print_ is None or (objects and objects(op)):
            return results + self._generic(op)
        if self._default_dialect:
            name = _name_within(self._default_dialect, name)
        return f"{results}{name}{print_(op, self)}"

    def _find_form(self, op: Operation) -> _Form:
        shape = None if self.options.generic else shapes.get(op)
        form = shape.form if shape else None
        print_ = printer_for(type(op), form) if isinstance(form, Format) else form
        self._forms[type(op)] = found = print_, needs_generic_form.get(op), op.name
        return found

    def _generic(self, op: Operation) -> str:
        text = f"{quote(op.name)}({self.values(op.operands)})"
        if op.successors:
            text += f"[{', '.join(map(self.label, op.successors))}]"
        # mlir-opt numbers aliases by regions, then types, then attributes.
        regions = ", ".join([self.region(region, empty_block=True) for region in op.regions])
        type_ = self.functional_type(op)
        entries = sorted(op.attributes.items())
        for _, value in entries:
            self.attribute(value)
        if isinstance(op, UnregisteredOp) and op.properties is not None:
            text += f" <{self.spellings.with_known_aliases(op.properties)}>"
        elif inherent := [entry for entry in entries if entry[0] in op.schema.inherent]:
            text += f" <{spell_entries(inherent, self.attribute)}>"
        if regions:
            text += f" ({regions})"
        discardable = [entry for entry in entries if entry[0] not in op.schema.inherent]
        return f"{text}{self.dictionary(discardable)} : {type_}"
