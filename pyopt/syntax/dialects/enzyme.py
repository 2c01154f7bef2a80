"""Custom syntax of the enzyme dialect."""

from __future__ import annotations

from pyopt.dialects.enzyme import AutoDiffOp, ForwardDiffOp, IgnoreDerivativesOp
from pyopt.syntax import Attrs, Reader, op_format, rule


@rule
def enzyme_properties(r: Reader, properties: Attrs, attrs: Attrs) -> Attrs:
    return {**properties, **attrs}


op_format("ENZYME_DIFF_OP", (AutoDiffOp, ForwardDiffOp), " $fn($inputs)$attrs : type($op)")
op_format("ENZYME_IGNORE_OP", IgnoreDerivativesOp, " $input$attrs : type($input) -> type($output)")
