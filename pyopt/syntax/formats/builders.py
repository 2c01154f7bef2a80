"""Writes the function that builds an op from the children of its grammar rule.

For ` $memref[$indices]$attrs : type($memref)` and `result=element_of("memref")` it is, in effect:

    def build(r, cls, memref, indices, attrs, type_memref):
        operands = [r.use(memref, type_memref), *r.uses(indices, INDEX)]
        return cls.create(operands, [element(type_memref)], attrs)
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.ir import I32_ARRAY, UNIT, Attribute, Block, NoTerminator, Operation, Region, split_mixed
from pyopt.ir.declarations.schema import (
    SEGMENT_SIZES,
    AttrField,
    Group,
    OperandGroup,
    ValueGroup,
)
from pyopt.syntax.formats.language import Clause, Format, Slot, TypeFrom, slots_of
from pyopt.syntax.formats.source import FunctionSource


def builder_for(cls: type[Operation], format_: Format) -> Callable[..., Operation]:
    return _Builder(cls, format_).write()


def _store(attributes: dict[str, Attribute], field: AttrField, child: object) -> None:
    """An absent clause leaves what the dictionary may say."""
    if isinstance(child, Attribute):
        attributes[field.key] = child
    elif child is not None and not (child is False and field.kind.accepts(UNIT)):
        field.store(attributes, child)


def _with_block(region: Region) -> Region:
    """`{}` is one empty block where no terminator is needed."""
    return region if region.blocks else Region(Block())


def _listed(group: Group, name: str) -> str:
    """The list of what a child holds for a group. An absent child is None."""
    spellings = {"one": "[{0}]", "optional": "([{0}] if {0} else [])", "many": "({0} or [])"}
    return spellings[group.arity].format(name)


def _joined(lists: Sequence[str]) -> str:
    items = (each[1:-1] if each.startswith("[") else f"*{each}" for each in lists)
    return f"[{', '.join(items)}]"


class _Builder:
    def __init__(self, cls: type[Operation], format_: Format) -> None:
        self._cls = cls
        self._format = format_
        self._source = FunctionSource()
        self._slots = slots_of(format_.parts(cls))
        # The parameters that hold each field, and the type of each field.
        self._children: dict[str, str] = {}
        self._types: dict[str, str] = {}
        self._resolved: set[str] = set()  # the operands that their rule has looked up already
        self._has_own_attributes = False

    def write(self) -> Callable[..., Operation]:
        parameters = [self._take(slot) for slot in self._slots]
        for slot, parameter in zip(self._slots, parameters, strict=True):
            self._read_attributes(slot, parameter)
        operands, results, regions = self._operands(), self._results(), self._regions()
        attributes = "attributes" if self._has_own_attributes else self._dictionary()
        created = f"cls.create({operands}, {results}, {attributes}, {regions})"
        return self._source.compile(["r", "cls", *parameters], created)

    def _take(self, slot: Slot) -> str:
        is_type = slot.style in ("type", "arrow")
        parameter = f"{'type' if is_type else 'child'}_{slot.name}"
        (self._types if is_type else self._children)[slot.name] = parameter
        return parameter

    def _dictionary(self) -> str:
        return self._children.get("attrs") or self._children.get("keyword_attrs", "None")

    def _set_attributes(self, statement: str) -> None:
        if not self._has_own_attributes:
            self._has_own_attributes = True
            self._source.add(f"attributes = {self._dictionary()} or {{}}")
        self._source.add(statement)

    def _read_attributes(self, slot: Slot, child: str) -> None:
        name = self._source.name
        if isinstance(slot.meaning, Clause):
            read = name(slot.meaning.read)
            self._set_attributes(f"if {child}: attributes |= {read}(cls, {child})")
        elif field := self._format.attribute_of(self._cls, slot):
            if field is not slot.meaning:
                pair = f"{name(split_mixed)}({child})" if slot.style == "mixed" else child
                self._source.add(f"static, {child} = {pair}")
                self._resolved.add(slot.name)
                child = "static"
            self._set_attributes(f"{name(_store)}(attributes, {name(field)}, {child})")

    def _groups(self, everything: str, declared: Sequence[ValueGroup]) -> Sequence[ValueGroup]:
        """The declared groups, unless a slot takes them all as one."""
        group = self._format.field(self._cls, everything)
        assert isinstance(group, ValueGroup)
        stated = self._children if isinstance(group, OperandGroup) else self._types
        return [group] if everything in stated else declared

    def _type(self, group: ValueGroup) -> str:
        """As stated, given or declared; failing those, the first type that is stated."""
        if group.name in self._types:
            return self._types[group.name]
        given = self._format.given.get(group.name)
        if isinstance(given, str):
            return self._stated_type(given)
        if isinstance(given, TypeFrom):
            return f"{self._source.name(given.convert)}({self._stated_type(given.field)})"
        if group.exact_type is not None:
            return self._source.name(group.exact_type)
        return self._stated_type(next(iter(self._types), group.name))

    def _stated_type(self, name: str) -> str:
        if name not in self._types:
            raise self._format.error(self._cls, f"does not state the type of '{name}'")
        return self._types[name]

    def _child(self, group: Group) -> str:
        if group.arity == "one" and group.name not in self._children:
            raise self._format.error(self._cls, f"leaves out '{group.name}'")
        return self._children.get(group.name, "None")

    def _operands(self) -> str:
        groups = self._groups("operands", self._cls.schema.operands)
        names = [_listed(group, self._child(group)) for group in groups]
        if self._cls.schema.segmented:
            sizes = f"{self._source.name(I32_ARRAY.encode)}(map(len, [{', '.join(names)}]))"
            self._set_attributes(f"attributes[{SEGMENT_SIZES!r}] = {sizes}")
        if "op" in self._types:
            return f"r.uses({_joined(names)}, type_op.inputs)"
        if "operands" in self._types:
            return f"r.uses({_joined(names)}, type_operands or [])"
        return _joined([*map(self._look_up, groups, names)])

    def _look_up(self, group: ValueGroup, names: str) -> str:
        if group.name in self._resolved or group.name not in self._children:
            return names
        if group.arity == "one":
            return f"[r.use({self._child(group)}, {self._type(group)})]"
        return f"r.uses({names}, {self._type(group)} or [])"

    def _results(self) -> str:
        if "op" in self._types:
            return "type_op.results"
        groups = self._groups("results", self._cls.schema.results)
        return _joined([_listed(group, self._type(group)) for group in groups])

    def _regions(self) -> str:
        regions = []
        for group in self._cls.schema.regions:
            child = self._child(group)
            if group.blocks != "any" and issubclass(self._cls, NoTerminator):
                child = f"{self._source.name(_with_block)}({child})"
            regions.append(_listed(group, child))
        return _joined(regions)
