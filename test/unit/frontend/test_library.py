"""NumPy's functions. Each test is a program, which is run both ways."""

import numpy as np
import pytest
import scipy.special
from frontend_support import MATRIX, ORDER, POINT, SMALL, X, Y, agrees, jitted, on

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


@on((SQUARE, 1), (SQUARE, 2))
def test_which_results_share_memory(a, n):
    np.linalg.matrix_power(a, n)[0] = 7
    np.roll(a, (), ())[1] = 8
    return a


@on((MATRIX, X, Y, ORDER))
def test_joining_and_picking(a, x, y, order):
    return (
        (np.r_[0, x, y[:2]], np.c_[a, x], np.block([[a, a], [a[0], a[1]]]), np.fliplr(a)),
        (a[np.ix_(x > 0, [0, 1])], np.take_along_axis(a, a.argmax(1)[:, None], 1), np.flipud(a)),
        (np.argwhere(a > 0), np.unravel_index(a.argmax(), a.shape), np.take(x > 0, order > 0)),
        (np.diff(a, prepend=0), np.array_equal(x, x), np.array_equal(x, x[1:])),
        (np.nanmean(np.log(a), 0), np.cov(x, y), sorted(x, reverse=True)[0]),
    )


@on((MATRIX, X, np.array([200, 7, 90, 255, 0], np.uint8), X.astype(np.float32)))
def test_formulas_on_other_shapes_and_dtypes(a, x, small, single):
    return (
        (np.linspace(x, 2 * x, len(x)), np.linspace(single[0], 1, 3), np.round(x * 9j + x, 1)),
        (np.linspace(-3, 4, 6, dtype=int), np.arange(-3, 3, 1.5, dtype=int), np.kron(2, x)),
        (np.average(small, weights=small), np.isclose(small, small + 1, atol=2), np.cov(single)),
        (np.gradient(a, axis=(1, 0)), np.mean(9 * x, dtype=int), np.bincount(small)),
        (np.interp(single, np.sort(single), single), np.polyval(single, [1, 2])),
    )


def safe_ratios(x, y):
    return np.divide(x, y, out=np.zeros_like(x), where=y != 0)


def test_a_ufunc_writes_only_where_it_is_told():
    y = Y * (X > 0)
    agrees(safe_ratios, (X, y))
    gradient = jitted(lambda x, y: safe_ratios(x, y).sum()).grad(1)(X, y)
    np.testing.assert_allclose(gradient, -X / Y**2 * (X > 0))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.bincount([1, 2], x[:1]),
        lambda x: np.broadcast_to(x[None], x.shape),
        lambda x: np.linalg.norm(x[:, None, None], 1),
        lambda x: np.average(x, weights=0 * x),
    ],
)
def test_what_numpy_rejects(function):
    agrees(function, (X,))


def test_sorted_does_not_sort_within_tuples():
    with pytest.raises(AssertionError, match="takes only numbers"):
        jitted(lambda x: sorted([(x[1], 0), (x[0], 1)])[0][0])(X)
