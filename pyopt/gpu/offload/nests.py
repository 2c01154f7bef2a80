"""Emits a planned nest: the host runs its sequential loops, and the device all its statements."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from itertools import groupby

from pyopt.build.control import for_range, if_else
from pyopt.gpu.offload.kernels import Bindings, launch_parallel, launch_serial
from pyopt.gpu.offload.planning import GridNest
from pyopt.gpu.offload.residence import Residence, large_locals, symbol_for
from pyopt.ir import I1, Builder, Value
from pyopt.loops.codegen.values import Values
from pyopt.loops.ir import Access, Array, Container, Guard, Loop, Node, Statement, scope
from pyopt.loops.transforms.distribution import undeclared


class DeviceNest:
    def __init__(
        self, root: Container, kernels: Mapping[Node, GridNest], resident: Collection[Value]
    ) -> None:
        """`resident` are the memrefs that are in device memory already."""
        self._root = root
        self._kernels = kernels
        self._resident = resident
        self._outcome = Array("condition", I1)[()]  # of a test that decides what the host launches

    def emit(self, b: Builder, results: Sequence[Access]) -> list[Value]:
        own = set(self._private_arrays(self._root))
        arrays = [array for array in self._root.arrays if array not in own]
        if any(isinstance(node, Guard) and node.predicate for node in self._on_host(self._root)):
            arrays.append(self._outcome.array)
        memory = Residence(b)
        memory.keep_in_place([array for array in arrays if array.source in self._resident])
        memory.move_in(b, [array for array in arrays if array.source not in self._resident])
        self._body(b, memory, self._root, {})
        values = [memory.fetch(b, result) for result in results]
        memory.move_out(b, self._root.written)
        return values

    def _holds_kernel(self, node: Node) -> bool:
        if isinstance(node, Statement):
            return False
        return node in self._kernels or any(loop in self._kernels for loop in node.inner_loops)

    def _on_host(self, container: Container) -> Iterator[Container]:
        """It and the loops and guards in it that stand around a kernel."""
        yield container
        for child in container.body:
            if (
                isinstance(child, Container)
                and child not in self._kernels
                and self._holds_kernel(child)
            ):
                yield from self._on_host(child)

    def _private_arrays(self, root: Container) -> Iterator[Array]:
        """Those that live within one launch, which finds room for them."""
        for child in (child for container in self._on_host(root) for child in container.body):
            if isinstance(child, Container) and child in self._kernels:
                yield from child.all_locals
            elif isinstance(child, Container) and not self._holds_kernel(child):
                yield from set(child.all_locals) - set(large_locals(child))

    def _body(
        self, b: Builder, memory: Residence, container: Container, bindings: Bindings
    ) -> None:
        for is_parallel, nodes in groupby(container.body, self._holds_kernel):
            if not is_parallel:
                serial = scope(nodes)
                launch_serial(b, memory, undeclared(serial, large_locals(serial)), bindings)
                continue
            for node in nodes:
                b.loc = node.statements[0].loc
                if node in self._kernels:
                    launch_parallel(b, memory, self._kernels[node], bindings)
                elif isinstance(node, Loop):
                    self._loop(b, memory, node, bindings)
                elif isinstance(node, Guard):
                    self._guard(b, memory, node, bindings)

    def _loop(self, b: Builder, memory: Residence, loop: Loop, bindings: Bindings) -> None:
        lower, upper = (Values(b).index(a.substitute(bindings)) for a in (loop.lower, loop.upper))
        host = for_range(b, lower, upper, inits=[memory.token])
        (memory.token,) = host.carried
        self._body(host.b, memory, loop, {**bindings, loop.index: symbol_for(host.counter)})
        (memory.token,) = host.carry_on([memory.token])

    def _guard(self, b: Builder, memory: Residence, guard: Guard, bindings: Bindings) -> None:
        values = Values(b)
        tests = [values.holds(condition.substitute(bindings)) for condition in guard.conditions]
        if guard.predicate:
            launch_serial(b, memory, Statement("test", self._outcome, guard.predicate), bindings)
            tests.append(memory.fetch(b, self._outcome))

        def run(then: Builder) -> list[Value]:
            self._body(then, memory, guard, bindings)
            return [memory.token]

        (memory.token,) = if_else(b, reduce(values.both, tests), run, [memory.token])
