"""Makes a failing program smaller, one op at a time, for as long as it still fails."""

from collections.abc import Callable

from pyopt.ir import CompileError, Operation, Terminator, verify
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
