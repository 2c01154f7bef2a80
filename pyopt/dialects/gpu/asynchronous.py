"""Tokens, which order the work that the host hands to a device."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from pyopt.dialects.gpu.attributes import TOKEN
from pyopt.ir import Asynchronous, Effect, Operands, OptionalResult, Rewriter, Value
from pyopt.ir.graph import UNKNOWN_EFFECTS


class AsyncOp(Asynchronous):
    """Starts once its dependencies have finished. Without a token, the host waits for it."""

    async_dependencies = Operands(TOKEN)

    @staticmethod
    def after(token: Value | None) -> dict[str, Any]:
        """The fields of an op that follows `token` and gives the next one. None makes it block."""
        return {"async_dependencies": [token], "async_token": TOKEN} if token else {}

    @property
    def token(self) -> Value | None:
        return self.results[-1] if self.results and self.results[-1].type is TOKEN else None

    @property
    def is_concurrent(self) -> bool:
        return self.token is not None

    def effects(self) -> Sequence[Effect]:
        # Whatever the dependencies write shows once the host has waited for them.
        waits = self.async_dependencies and self.token is None
        return (*super().effects(), *(UNKNOWN_EFFECTS if waits else ()))

    def erase_keeping_order(self, rewriter: Rewriter) -> None:
        dependencies = list(dict.fromkeys(self.async_dependencies))
        before = rewriter.at_op(self)
        if self.token is None:
            if dependencies:
                before.insert(WaitOp(dependencies))
        elif len(dependencies) == 1:
            rewriter.replace_uses(self.token, dependencies[0])
        elif self.token.users:
            rewriter.replace_uses(self.token, before.value(WaitOp(dependencies, is_async=True)))
        rewriter.erase(self)


class WaitOp(AsyncOp, name="gpu.wait"):
    """Joins tokens into one, or blocks the host until they have finished."""

    async_token = OptionalResult(TOKEN)

    def __init__(self, dependencies: Iterable[Value] = (), is_async: bool = False) -> None:
        super().__init__(async_dependencies=dependencies, async_token=TOKEN if is_async else None)
