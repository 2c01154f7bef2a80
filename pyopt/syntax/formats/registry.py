"""Gives op classes their formats, and the parser their builders."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.ir import BUILTIN_DIALECTS, Operation
from pyopt.syntax.formats.builders import builder_for
from pyopt.syntax.formats.language import Clause, Format, TypeFrom
from pyopt.syntax.printing.printer import Shape, shapes


class _Builders(dict[type[Operation], Callable[..., Operation]]):
    def __missing__(self, cls: type[Operation]) -> Callable[..., Operation]:
        format_ = shapes.for_class(cls)[0].form
        if not isinstance(format_, Format):
            raise ValueError(f"'{cls.name}' has no format, and its grammar rule names no builder")
        builder = self[cls] = builder_for(cls, format_)
        return builder


# What builds each op whose grammar rule has no alias. It gets the reader and the kept children.
OP_BUILDERS = _Builders()


def op_format(
    terminal: str,
    classes: type[Operation] | Sequence[type[Operation]],
    text: str,
    /,
    **given: str | TypeFrom | Clause,
) -> None:
    """Gives `classes` the custom form `text`; `terminal` stands for their names in the grammar.

    A keyword gives a type that the text does not state, or a clause that it uses. If the grammar
    rule names a builder, the format only prints.
    """
    format_ = Format(text, given)
    for cls in [classes] if isinstance(classes, type) else classes:
        shapes.add(cls, Shape(terminal, format_))
        if hasattr(cls, "name") and cls.name.partition(".")[0] not in BUILTIN_DIALECTS:
            format_.parts(cls)  # a plug-in hears of a wrong slot as it loads
