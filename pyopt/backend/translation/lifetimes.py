"""Whether memory on the stack may still be in use when the op that made it runs again."""

from __future__ import annotations

from pyopt.ir import ANY_MEMREF, Terminator, Value, stores


def may_escape(memref: Value) -> bool:
    """Whether it, or anything derived from it, is passed on by a terminator or is stored."""
    pending, seen = [memref], {memref}
    while pending:
        value = pending.pop()
        for user in value.users:
            if isinstance(user, Terminator) or stores(user, value):
                return True
            arguments = [
                a for region in user.regions if region.blocks for a in region.entry.arguments
            ]
            for derived in (*user.results, *arguments):
                if isinstance(derived.type, ANY_MEMREF) and derived not in seen:
                    seen.add(derived)
                    pending.append(derived)
    return False
