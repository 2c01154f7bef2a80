"""The programs in whole-array form, for JAX.

`determinant` and `relax_in_place` have none. JAX cannot reverse the `while` of `kepler`.
"""

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln, logsumexp

jax.config.update("jax_enable_x64", True)

STATIC = {"advect": 1}  # a scan must know its length
IRREVERSIBLE = {"kepler"}


def rosenbrock(x):
    return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def kepler(mean_anomaly, eccentricity):
    def improve(state):
        angle, _ = state
        error = angle - eccentricity * jnp.sin(angle) - mean_anomaly
        step = error / (1 - eccentricity * jnp.cos(angle))
        return angle - step, jnp.max(jnp.abs(step))

    angle, _ = jax.lax.while_loop(lambda state: state[1] >= 1e-13, improve, (mean_anomaly, 1.0))
    return jnp.sum(jnp.cos(angle))


def advect(start, steps):
    def step(u, _):
        rest = u[1:] - 0.1 * u[1:] * (u[1:] - u[:-1])
        return jnp.concatenate([rest[-1:], rest]), None

    return jnp.mean(jax.lax.scan(step, start, length=steps)[0] ** 2)


def classify(weights, bias, x, labels):
    scores = jnp.tanh(x @ weights + bias)
    return jnp.mean(logsumexp(scores, axis=1) - scores[jnp.arange(len(labels)), labels])


def reprojection(turn, points, seen):
    angle = jnp.sqrt(turn @ turn)
    axis, cos, sin = turn / angle, jnp.cos(angle), jnp.sin(angle)
    p = points * cos + jnp.cross(axis, points) * sin + jnp.outer(points @ axis, axis) * (1 - cos)
    return p[:, :2] / (p[:, 2:] + 9) - seen


def gamma_likelihood(parameters, samples):
    shape, rate = parameters
    constant = shape * jnp.log(rate) - gammaln(shape)
    return jnp.sum(constant + (shape - 1) * jnp.log(samples) - rate * samples)


def sparse_energy(x, starts, columns, values):
    rows = jnp.repeat(jnp.arange(len(x)), jnp.diff(starts), total_repeat_length=len(values))
    terms = jnp.where(columns == rows, 0, values * x[columns])
    return x @ jnp.tanh(jax.ops.segment_sum(terms, rows, len(x), indices_are_sorted=True))


def python_arithmetic(x, shift):
    i = jnp.arange(len(x) - 1, -1, -2)
    k = (i - shift) % len(x)
    largest = jnp.maximum(jnp.maximum(x[k], x[i] ** 3), 0.1)
    otherwise = jnp.where((k % 2 == 1) & (x[k] >= 0), largest, -(x[i] ** 2))
    return jnp.sum(jnp.where((k // 2 == 1) | ((k > 4) & (k <= 6)), x[-k] * (k / 4), otherwise))


def band_power(signal, frequencies):
    phases = jnp.outer(frequencies, jnp.arange(len(signal)))
    return jnp.sum(jnp.abs(jnp.exp(-1j * phases) @ signal))
