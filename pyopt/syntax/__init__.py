"""MLIR text to op graph and back, and what a dialect needs to define its custom syntax."""

from pyopt.syntax.formats.language import Clause, TypeFrom, element_of
from pyopt.syntax.formats.registry import op_format
from pyopt.syntax.parsing.parser import parse_module, parse_source
from pyopt.syntax.parsing.reader import Argument, Reader
from pyopt.syntax.parsing.tokens import Token
from pyopt.syntax.printing.printer import Printer, print_op, shape
from pyopt.syntax.printing.spellings import PrintOptions
from pyopt.syntax.registry import argument_names, extend_grammar, result_names, rule
from pyopt.syntax.rules import affine, attributes, types  # noqa: F401  (they register)
from pyopt.syntax.rules.core import Attrs, expect_type, print_cast, print_yield, with_attrs
from pyopt.syntax.rules.signatures import SIGNATURE_ATTRS, Signature, print_signature

__all__ = [
    "SIGNATURE_ATTRS",
    "Argument",
    "Attrs",
    "Clause",
    "PrintOptions",
    "Printer",
    "Reader",
    "Signature",
    "Token",
    "TypeFrom",
    "argument_names",
    "element_of",
    "expect_type",
    "extend_grammar",
    "op_format",
    "parse_module",
    "parse_source",
    "print_cast",
    "print_op",
    "print_signature",
    "print_yield",
    "result_names",
    "rule",
    "shape",
    "with_attrs",
]
