"""Generates the code that applies a one-qubit gate to a state vector, and checks it with NumPy.

The generator knows the gate and the target qubit, so it leaves out the terms that are zero and
makes the stride a constant.
"""

import numpy as np

import pyopt
from pyopt.loops import KernelBuilder, loop_nests

QUBITS = 12
GATES = {
    "H": np.array([[1, 1], [1, -1]]) / np.sqrt(2),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "T": np.diag([1, np.exp(1j * np.pi / 4)]),
}


def combination(weights, values):
    terms = [weight * value for weight, value in zip(weights, values, strict=True) if weight]
    return sum(terms[1:], start=terms[0])


def gate_module(gate, target):
    kernel = KernelBuilder("apply_gate", fast_math=True)
    state = kernel.array("state", "complex<f64>", [None])
    stride = 1 << target
    with (
        kernel.loop("high", state.shape[0] // (2 * stride)) as high,
        kernel.loop("low", stride) as low,
    ):
        pair = [2 * stride * high + low + bit * stride for bit in (0, 1)]
        old = [state[index] for index in pair]
        for index, row in zip(pair, gate, strict=True):
            state[index] = combination(row, old)
    return kernel.finish()


def check(module, gate, target):
    state = np.random.default_rng(target).normal(size=(1 << QUBITS, 2)) @ [1, 1j]
    expected = gate @ state.reshape(-1, 2, 1 << target)
    pyopt.compile(module).apply_gate(state)
    np.testing.assert_allclose(state, expected.ravel(), atol=1e-14)


def main():
    for (name, gate), target in zip(GATES.items(), (0, 5, QUBITS - 1), strict=True):
        module = gate_module(gate, target)
        check(module, gate, target)
        (nest,) = loop_nests(module)
        print(
            f"{name} on qubit {target} matches NumPy; schedule: {nest.schedule() or 'as written'}"
        )

    module = gate_module(GATES["H"], 5)
    (nest,) = loop_nests(module)
    nest.pin("vectorize(low, 4); unroll(low, 2)")
    check(module, GATES["H"], 5)
    print(f"H on qubit 5 matches NumPy; pinned: {nest.schedule()}")


if __name__ == "__main__":
    main()
