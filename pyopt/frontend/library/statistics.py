"""The statistics of NumPy and SciPy. These are translated, and never run by Python."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyopt.frontend.library.composites import as_inexact, squared_magnitude
from pyopt.frontend.library.registry import stands_for


@stands_for(np.mean)
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    total = np.sum(as_inexact(a) if dtype is None else a, axis, dtype, keepdims=keepdims)
    return (total / np.size(a, axis)).astype(total.dtype)


@stands_for(np.var)
def _var(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = squared_magnitude(a - np.mean(a, axis, keepdims=True))
    return np.sum(squares, axis, keepdims=keepdims) / max(np.size(a, axis) - ddof, 0)


@stands_for(np.std)
def _std(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    return np.sqrt(np.var(a, axis, ddof=ddof, keepdims=keepdims))


@stands_for(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    a, weights = as_inexact(a), np.asarray(weights)
    if weights.ndim < a.ndim:
        weights = np.moveaxis(weights[(...,) + (None,) * (a.ndim - 1)], 0, axis)
    if np.any((totals := np.sum(weights, axis)) == 0):
        raise ZeroDivisionError("the weights sum to zero")
    return np.sum(a * weights, axis) / totals


@stands_for(np.cov)
def _cov(m: Any, y: Any = None, rowvar: bool = True, *, ddof: int = 1) -> Any:
    parts = [x if rowvar or np.ndim(x) == 1 else np.transpose(x) for x in (m, y) if x is not None]
    rows = np.vstack(parts) * np.float64(1)
    centered = rows - np.mean(rows, 1, keepdims=True)
    matrix = centered @ centered.T.conj() / max(rows.shape[1] - ddof, 0)
    return np.squeeze(matrix)


@stands_for(np.ptp)
def _ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@stands_for(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(np.asarray(a) != 0, axis, keepdims=keepdims)


@stands_for(np.nansum)
def _nansum(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(np.where(np.isnan(a), 0, a), axis, keepdims=keepdims)


@stands_for(np.nanmean)
def _nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = np.nansum(as_inexact(a), axis, keepdims=keepdims)
    return total / np.sum(~np.isnan(a), axis, total.dtype, keepdims=keepdims)


def logsumexp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    top = np.max(as_inexact(a), axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    result = np.log(np.sum(np.exp(a - top), axis, keepdims=True)) + top
    if keepdims:
        return result
    return np.squeeze(result, axis)[()]


def softmax(x: Any, axis: Any = None) -> Any:
    powers = np.exp(x - np.max(x, axis, keepdims=True))
    return powers / np.sum(powers, axis, keepdims=True)


def log_softmax(x: Any, axis: Any = None) -> Any:
    return x - logsumexp(x, axis, keepdims=True)


def multigammaln(a: float, d: int) -> Any:
    if a <= 0.5 * (d - 1):
        raise ValueError("multigammaln() needs a > (d - 1) / 2")
    total = np.float64(0.25 * d * (d - 1) * math.log(math.pi))
    for j in range(d):
        total += math.lgamma(a - 0.5 * j)
    return total
