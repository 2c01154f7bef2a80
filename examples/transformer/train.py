"""Teaches an exported transformer to reverse a row of digits. It needs no torch."""

import re
from pathlib import Path

import numpy as np

import pyopt

STEPS, RATE, TOKENS = 60, 0.01, 10

source = Path(__file__).with_name("transformer.mlir")
arguments = re.findall(r"%arg\d+: tensor<([\dx]+)x", source.read_text())
rows, _, *shapes = (tuple(map(int, sizes.split("x"))) for sizes in arguments)
model = pyopt.compile(source, fast_math=True).main
loss_and_gradients = model.value_and_grad(wrt=tuple(range(2, 2 + len(shapes))))

rng = np.random.default_rng(0)
weights = [rng.normal(0, shape[-1] ** -0.5, shape).astype(np.float32) for shape in shapes]
moments = [np.zeros((2, *shape), np.float32) for shape in shapes]

for step in range(STEPS + 1):
    tokens = rng.integers(TOKENS, size=rows)
    loss, gradients = loss_and_gradients(tokens, tokens[:, ::-1].copy(), *weights)
    for weight, gradient, (mean, square) in zip(weights, gradients, moments, strict=True):  # Adam
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        weight -= RATE * mean / (np.sqrt(square) + 1e-8)
    if step % 10 == 0:
        print(f"step {step:3}  loss {float(loss):.4f}")
