"""MLIR text to op graph and back, and what a dialect needs to define its custom syntax."""

from pyopt.syntax import affine_rules, attribute_rules, type_rules  # noqa: F401  (they register)
from pyopt.syntax.core_rules import Attrs, expect_type, print_cast, print_yield, with_attrs
from pyopt.syntax.parser import parse_module, parse_source
from pyopt.syntax.printer import Printer, print_op
from pyopt.syntax.reader import Argument, Reader
from pyopt.syntax.registry import argument_names, extend_grammar, result_names, rule, shape
from pyopt.syntax.signatures import SIGNATURE_ATTRS, Signature, print_signature
from pyopt.syntax.spellings import PrintOptions
from pyopt.syntax.tokens import Token

__all__ = [
    "SIGNATURE_ATTRS",
    "Argument",
    "Attrs",
    "PrintOptions",
    "Printer",
    "Reader",
    "Signature",
    "Token",
    "argument_names",
    "expect_type",
    "extend_grammar",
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
