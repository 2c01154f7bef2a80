"""A plug-in: a loop of its own. It tells its range, and so needs no derivative rule.

pyopt examples/plugin/decay.mlir --load-plugin=examples/plugin/steps.py -O3 --run
"""

from collections.abc import Sequence

from pyopt.dialects import arith, scf
from pyopt.ir import (
    INDEX,
    LoopLike,
    NestedRegion,
    Operand,
    Operands,
    Operation,
    Pure,
    RecursiveEffects,
    Results,
    Rewriter,
    Terminator,
    Value,
)
from pyopt.passes import CompileOptions, register_pass


class RepeatOp(LoopLike, RecursiveEffects, name="steps.repeat"):
    """Runs its block `count` times. That takes the number of the step, and then the state."""

    count = Operand(INDEX)
    state = Operands()
    final_state = Results()
    region = NestedRegion("one")

    @property
    def ranges(self) -> list[tuple[int, Value, int]]:
        return [(0, self.count, 1)]

    @property
    def carried_inits(self) -> Sequence[Value]:
        return self.state


class NextOp(Terminator, Pure, name="steps.next"):
    """Gives the state after a step."""

    state = Operands()


@register_pass("lower-steps")
def lower_steps(root: Operation, options: CompileOptions) -> None:
    """Rewrite steps.repeat as scf.for."""
    for op in root.find(RepeatOp):
        rewriter = Rewriter.before(op)
        zero, one = (arith.constant(rewriter, INDEX, number) for number in (0, 1))
        loop = rewriter.insert(scf.ForOp(zero, op.count, one, op.state))
        inside = rewriter.at(loop.body)
        inside.insert(scf.YieldOp(inside.inline_body(op.body, loop.body.arguments)))
        rewriter.replace(op, loop.results)
