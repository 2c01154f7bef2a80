"""The most used of `np.linalg`, for one matrix. These are translated, and never run by Python."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pyopt.frontend.library.composites import as_inexact, squared_magnitude
from pyopt.frontend.library.registry import stands_for


class SignedLogarithm(NamedTuple):
    sign: Any
    logabsdet: Any


@stands_for(np.trace)
def _trace(a: Any, offset: int = 0) -> Any:
    return np.sum(np.diagonal(a, offset))


@stands_for(np.cross)
def _cross(a: Any, b: Any) -> Any:
    (x, y, z), (u, v, w) = np.moveaxis(a, -1, 0), np.moveaxis(b, -1, 0)
    return np.stack((y * w - z * v, z * u - x * w, x * v - y * u), -1)


@stands_for(np.kron)
def _kron(a: Any, b: Any) -> Any:
    if max(np.ndim(a), np.ndim(b)) < 2:
        return np.outer(a, b).ravel() if np.ndim(a) and np.ndim(b) else np.multiply(a, b)
    (m, n), (p, q) = np.atleast_2d(a).shape, np.atleast_2d(b).shape
    blocks = np.atleast_2d(a)[:, None, :, None] * np.atleast_2d(b)[:, None, :]
    return blocks.reshape(m * p, n * q)


@stands_for(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = as_inexact(x)
    is_matrix = isinstance(axis, tuple) or (axis is None and x.ndim > 1)
    is_possible = x.ndim == 2 or axis is not None if is_matrix else ord != "fro"
    if ord is not None and not is_possible:
        raise ValueError("the array has not the dimensions that this norm needs")
    if ord is None or ord == "fro" or (ord == 2 and not is_matrix):
        return np.sqrt(np.sum(squared_magnitude(x), axis, keepdims=keepdims))
    if is_matrix:
        assert axis is None and ord in (1, np.inf), "a matrix has the norms 'fro', 1 and inf here"
        sums = np.sum(np.abs(x), 0 if ord == 1 else 1, keepdims=True)
        return np.max(sums, keepdims=keepdims)
    if ord == np.inf:
        return np.max(np.abs(x), axis, keepdims=keepdims, initial=0)
    if ord == -np.inf:
        return np.min(np.abs(x), axis, keepdims=keepdims)
    if ord == 0:
        return np.sum(x != 0, axis, np.abs(x).dtype, keepdims=keepdims)
    return np.sum(np.abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


def _order(a: Any) -> int:
    if np.ndim(a) != 2 or len(a) != np.shape(a)[1]:
        raise np.linalg.LinAlgError("the matrix must be square, and not a stack of them")
    return len(a)


def _eliminate(a: Any) -> float:
    """Makes the leading square upper triangular, and gives the sign of the rows' permutation."""
    sign = 1.0
    for k in range(len(a)):
        pivot = k
        for i in range(k + 1, len(a)):
            pivot = i if abs(a[i, k]) > abs(a[pivot, k]) else pivot
        if pivot != k:
            sign = -sign
            for j in range(k, a.shape[1]):
                a[k, j], a[pivot, j] = a[pivot, j], a[k, j]
        if a[k, k] != 0:
            for i in range(k + 1, len(a)):
                factor = a[i, k] / a[k, k]
                for j in range(k + 1, a.shape[1]):
                    a[i, j] -= factor * a[k, j]
    return sign


@stands_for(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    n, system = _order(a), np.column_stack((as_inexact(a), b))
    _eliminate(system)
    if np.any(np.diagonal(system) == 0):
        raise np.linalg.LinAlgError("Singular matrix")
    x = system[:, n:].copy()
    for i in range(n - 1, -1, -1):
        for k in range(i + 1, n):
            x[i] -= system[i, k] * x[k]
        x[i] /= system[i, i]
    return x if np.ndim(b) == 2 else x[:, 0]


@stands_for(np.linalg.inv)
def _inv(a: Any) -> Any:
    return np.linalg.solve(a, np.eye(_order(a), dtype=as_inexact(a).dtype))


def _pivots(a: Any) -> tuple[float, Any]:
    _order(a)
    upper = as_inexact(a).copy()
    return _eliminate(upper), np.diagonal(upper).copy()


@stands_for(np.linalg.det)
def _det(a: Any) -> Any:
    sign, pivots = _pivots(a)
    return sign * np.prod(pivots)


@stands_for(np.linalg.slogdet)
def _slogdet(a: Any) -> Any:
    sign, pivots = _pivots(a)
    return SignedLogarithm(sign * np.prod(np.sign(pivots)), np.sum(np.log(np.abs(pivots))))


@stands_for(np.linalg.cholesky)
def _cholesky(a: Any) -> Any:
    n, lower = _order(a), np.tril(as_inexact(a))
    for j in range(n):
        for i in range(j, n):
            for k in range(j):
                lower[i, j] -= lower[i, k] * np.conj(lower[j, k])
        if not lower[j, j].real > 0:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        lower[j:, j] /= np.sqrt(lower[j, j].real)
    return lower


@stands_for(np.linalg.matrix_power)
def _matrix_power(a: Any, n: int) -> Any:
    if n < 0:
        raise ValueError("the exponent is negative; raise np.linalg.inv(a) to its magnitude")
    result, square = np.eye(_order(a), dtype=a.dtype), a.copy()
    if n == 1:
        return a
    while n:
        if n & 1:
            result[:] = result @ square
        n >>= 1
        square[:] = square @ square
    return result
