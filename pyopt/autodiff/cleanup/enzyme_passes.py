"""The names of Enzyme's clean-up passes, so that its users' pipelines run as they are.

They remove auxiliary ops, of which pyopt's derivatives have none.
"""

from __future__ import annotations

from pyopt.ir import Operation
from pyopt.passes import CompileOptions, register_pass
from pyopt.passes.catalog import PASS_MODULES


def _accept(root: Operation, options: CompileOptions) -> None:
    """Do nothing; accepted for compatibility with Enzyme."""


for _name, _module in PASS_MODULES.items():
    if _module == __name__:
        register_pass(_name)(_accept)
