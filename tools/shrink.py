"""Makes a failing program smaller, one op at a time, for as long as it still fails."""

from collections.abc import Callable

from pyopt.dialects import arith, linalg, memref, tensor
from pyopt.ir import (
    Builder,
    CompileError,
    FloatType,
    IndexType,
    IntegerType,
    Operation,
    Terminator,
    verify,
)
from pyopt.syntax import parse_module, print_op


def shrink_list(items: list[str], fails: Callable[[list[str]], bool]) -> list[str]:
    for index in reversed(range(len(items))):
        if fails(fewer := items[:index] + items[index + 1 :]):
            items = fewer
    return items


def shrink_program(text: str, fails: Callable[[str], bool]) -> str:
    module = parse_module(text)
    size = None
    while size != (size := len(module.walk())):
        # Outer ops first, since each takes much with it; and users before definitions.
        order = sorted(module.walk()[:0:-1], key=lambda op: len(list(op.ancestors())))
        for op in order:
            if module.contains(op) and not isinstance(op, Terminator):
                trial = module.clone()
                is_valid = _remove(trial.walk()[module.walk().index(op)]) and _verifies(trial)
                if is_valid and fails(print_op(trial)):
                    _remove(op)
    return print_op(module)


def with_filled_buffers(text: str) -> str:
    """It prints what `text` does, unless shrinking has made that read uninitialized memory."""
    module = parse_module(text)
    for op in module.walk():
        if isinstance(op, memref.AllocLikeOp | tensor.EmptyOp):
            b, users = Builder(op.block, op.next), list(op.result.users)
            element = op.result.type.element
            if isinstance(element, FloatType | IntegerType | IndexType):
                fill = b.insert(linalg.FillOp(arith.constant(b, element, 1), op.result))
                for user in users if fill.results else ():
                    user.replace_operand(op.result, fill.result)
    return print_op(module)


def _remove(op: Operation) -> bool:
    """Erases `op`, if its operands can stand in for the results that are used."""
    for result in op.results:
        if result.users:
            stand_in = next((value for value in op.operands if value.type is result.type), None)
            if stand_in is None:
                return False
            result.replace_uses_with(stand_in)
    op.erase()
    return True


def _verifies(module: Operation) -> bool:
    try:
        verify(module)
    except CompileError:
        return False
    return True
