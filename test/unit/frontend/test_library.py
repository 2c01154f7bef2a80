"""NumPy's functions. Each test is a program, which is run both ways."""

import numpy as np
import scipy.special
from frontend_support import MATRIX, ORDER, POINT, SMALL, X, Y, on

CUBE = np.random.default_rng(1).normal(size=(5, 2, 7))
SQUARE = MATRIX.T @ MATRIX


@on((X, 5), (POINT, 1))
def test_constructors(x, n):
    return (
        (np.zeros((n, 2)), np.ones(n, int), np.full((2, n), x[0]), np.zeros_like(x, dtype=bool)),
        (np.arange(n), np.arange(9, n, -2), np.arange(0.1, n, 0.3), np.linspace(x[0], 1, n)),
        (np.eye(n, k=1), np.diag(x, -1), np.array([x, x * 2]), np.array([[1, n], [x[0], 0]])),
        (np.meshgrid(x, np.arange(n)), np.linspace(0, 1, n, endpoint=False), np.array(range(n))),
    )


@on((CUBE,), (CUBE[:3, :, :2].copy(),))
def test_reductions(a):
    return (
        (a.sum(), a.sum(0), a.sum((0, 2), keepdims=True), a.prod(-1), a.max(1), np.min(a, 0)),
        (a.mean(2), a.var(ddof=1), np.std(a, 0), (a > 0).any(1), np.all(a > -9), np.ptp(a)),
        (a.argmax(), a.argmin(1), a.cumsum(2), np.cumprod(a[0]), np.maximum.accumulate(a)),
    )


@on((MATRIX, X, CUBE), (SMALL, POINT, CUBE[:2, :, :3].copy()))
def test_products(a, x, cube):
    return (
        (x @ a, a.T @ x, a.T @ a, x.dot(x), cube @ a, cube @ cube.mT, np.dot(cube, x)),
        (np.outer(x, x), np.inner(a, a), np.tensordot(cube, a, 1), np.kron(a, a), np.trace(a)),
        (np.einsum("ijk,kl->lji", cube, a), np.einsum("...k,k", cube, x), np.einsum("ii", a.T @ a)),
    )


@on((MATRIX, X, 2), (SMALL, POINT, -8))
def test_rearrangements(a, x, k):
    return (
        (np.concatenate([a, a * 2], 1), np.stack([x, x], 1), np.hstack([x, 1]), np.vstack([x, x])),
        (np.column_stack([a, x]), np.roll(a, k), np.roll(a, (1, k), (0, 1)), np.flip(a, 1)),
        (np.tile(x, (2, 2)), np.repeat(a, 2, 1), np.pad(a, 1), np.pad(x, (2, 1), "wrap")),
        (np.tril(a, k), np.triu(a), np.diff(a, 2, 0), np.split(x, [1, 2]), a[:, :1].squeeze()),
    )


@on((X, Y, ORDER))
def test_searches_and_sorts(x, y, order):
    ascending = np.sort(y)
    return (
        (np.argsort(order, kind="stable"), np.median(x), np.searchsorted(ascending, x + 1)),
        (np.interp(x + 1, ascending, x), np.bincount(abs(order), y), np.where(x[:, None] > y - 1)),
        (np.repeat(x, abs(order)), np.take(x, order), np.count_nonzero(order)),
        (np.tril_indices(len(x), 1), np.triu_indices(3), np.vstack([x * k for k in order])),
    )


@on((X, Y))
def test_formulas(x, y):
    return (
        (np.clip(x, -0.5, y - 1), np.round(x, 2), np.sinc(x), np.polyval([1, 2, 3], x)),
        (np.convolve(x, y[:3], "same"), np.trapezoid(x, y), np.average(x, weights=y)),
        (np.isclose(x, x + 1e-9), np.subtract.outer(x, y), np.multiply(x, 2, out=y)),
        (scipy.special.logsumexp(x), scipy.special.softmax(x), scipy.special.gammaln(y)),
        (scipy.special.expit(x), scipy.special.multigammaln(3.5, 3), np.finfo(x.dtype).eps),
        (np.gradient(np.outer(x, y), 2), np.cov(np.stack([x, y])), np.nan_to_num(np.log(x))),
    )


@on((SQUARE, X[:5].copy()), (np.zeros((5, 5)), X[:5].copy()))
def test_linear_algebra(a, b):
    la = np.linalg
    return (
        (la.solve(a[::-1], b), la.inv(a), la.det(a[::-1]), la.slogdet(a)[1], la.cholesky(a)),
        (la.norm(a), la.norm(a, axis=1), la.norm(b, 1), la.norm(b, np.inf), la.norm(b, 3)),
        (np.cross(a[:, :3], b[:3]), la.matrix_power(a / 9, 5)),
    )
