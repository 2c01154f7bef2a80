"""Decides which nests become calls of a kernel's function, and makes those functions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from math import prod

from pyopt.dialects import func, memref
from pyopt.ir import (
    UNIT,
    NoEffect,
    Operation,
    ParallelLike,
    Symbols,
    SymbolTable,
)
from pyopt.ir.bounds import trip_count
from pyopt.ir.declarations.loops import is_counted
from pyopt.ir.declarations.structured import IfLike
from pyopt.ir.nesting import nested_ops
from pyopt.ir.structure import Flat
from pyopt.kernels.outlining import Site, function_of
from pyopt.passes import CompileOptions

_WORK_FOR_A_CALL = 4000  # ops that a nest runs; a call then costs a hundredth even of vector code
_TRIPS, _TRIPS_IF_REPEATED = 1024, 8  # guesses: what runs again and again may well be small


class KernelFunctions:
    """The functions for the sites of one module."""

    def __init__(self, sites: Sequence[Site], options: CompileOptions) -> None:
        self._options = options
        self._uses = Counter(site.kernel._replace(names=None) for site in sites)
        self._sites_in = Counter(site.ops[0].enclosing(func.FuncOp) for site in sites)
        self._functions: dict[Hashable, func.FuncOp] = {}
        self._made_for: Counter[func.FuncOp] = Counter()
        self._symbols = Symbols()

    def is_worth_a_call(self, site: Site) -> bool:
        first = site.ops[0]
        if (caller := first.enclosing(func.FuncOp)) is None:
            return False
        is_only_one = self._sites_in[caller] == self._uses[site.kernel._replace(names=None)] == 1
        if is_only_one and caller.REPEAT not in caller.attributes:
            return False  # the caller is the kernel
        around = [op for op in first.ancestors() if caller.contains(op) and op is not caller]
        if self._options.threads != 1 and any(isinstance(op, ParallelLike) for op in around):
            return False  # the work for each thread is estimated from the loops in sight
        runs_once = caller.is_public and len(caller.body.blocks) == 1
        runs_once &= all(isinstance(op, IfLike) for op in around)
        return _work(site.ops, _TRIPS if runs_once else _TRIPS_IF_REPEATED) >= _WORK_FOR_A_CALL

    def call(self, site: Site, body: Flat) -> func.CallOp:
        """A call to take the site's place."""
        caller = site.ops[0].enclosing(func.FuncOp)
        module = site.ops[0].enclosing(SymbolTable)
        assert caller is not None and module is not None
        key = module, body.structure, site.kernel.facts, self._place_in_code(site)
        if (function := self._functions.get(key)) is None:
            function = self._functions[key] = _function_for(site, body)
            count = self._made_for[caller] = self._made_for[caller] + 1
            function.sym_name = f"{caller.sym_name}.nest{count}"
            self._symbols.add(module, function, caller)
        return func.CallOp(function.sym_name, site.inputs, function.function_type.results)

    def _place_in_code(self, site: Site) -> Operation | None:
        """The site, if line tables or the messages of checks tell its code from that of others."""
        options = self._options
        has_checks = any(may_fail(nested) for op in site.ops for nested in op.walk())
        return site.ops[0] if options.debug_info or options.sanitize or has_checks else None


def may_fail(op: Operation) -> bool:
    if isinstance(op, memref.AllocLikeOp):
        return bool(op.dynamic_sizes)
    return isinstance(op, NoEffect) and bool(op.operands) and not op.is_speculatable


def _function_for(site: Site, body: Flat) -> func.FuncOp:
    function = function_of(body, site.kernel.facts)
    function.loc = function.body.entry.terminator.loc = site.ops[0].loc
    function.no_inline = True
    function.attributes[function.KERNEL] = UNIT
    return function


def _work(ops: Sequence[Operation], unknown_trips: int) -> int:
    total = len(ops)
    for op in (op for op in ops if op.regions):
        counts = [trip_count(*r, op.is_unsigned) for r in op.ranges] if is_counted(op) else []
        trips = prod(unknown_trips if count is None else count for count in counts)
        total += trips * _work(nested_ops(op), unknown_trips)
    return total
