"""The transform ops that run passes and patterns on the payload."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects.transform.handles import HANDLE, TransformOp
from pyopt.dialects.transform.pattern_sets import PatternSetOp
from pyopt.ir import (
    I64_ATTR,
    STRING_ATTR,
    Attr,
    DictAttr,
    Flag,
    NestedRegion,
    NoTerminator,
    Operand,
    Result,
    Value,
    instance_of,
)


class ApplyRegisteredPassOp(TransformOp, name="transform.apply_registered_pass"):
    """Runs a pass on each op."""

    target = Operand(HANDLE)
    pass_name = Attr(STRING_ATTR)
    options = Attr(instance_of(DictAttr), default=DictAttr(()))
    result = Result(HANDLE)

    @property
    def consumed(self) -> Sequence[Value]:
        return (self.target,)


class ApplyCommonSubexpressionEliminationOp(TransformOp, name="transform.apply_cse"):
    """Merges the equal computations inside each op."""

    target = Operand(HANDLE)


class ApplyDeadCodeEliminationOp(TransformOp, name="transform.apply_dce"):
    """Erases the unused ops inside each op."""

    target = Operand(HANDLE)


class ApplyLoopInvariantCodeMotionOp(TransformOp, name="transform.apply_licm"):
    """Moves out of each loop the pure ops that do not depend on it."""

    target = Operand(HANDLE)


class ApplyPatternsOp(TransformOp, NoTerminator, name="transform.apply_patterns"):
    """Applies folds, and the patterns that its region names, inside each op."""

    target = Operand(HANDLE)
    apply_cse = Flag()
    max_iterations = Attr(I64_ATTR, default=-1)
    max_num_rewrites = Attr(I64_ATTR, default=-1)
    patterns = NestedRegion("at most one")

    def verify(self) -> None:
        for op in self.patterns.walk():
            if not isinstance(op, PatternSetOp):
                error = self.error("expects its children to name patterns")
                raise error.with_note(op.loc, "this op does not")
