"""NumPy's functions that are made of others. These are translated, and never run by Python."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyopt.frontend.library.registry import stands_for


def as_inexact(a: Any) -> Any:
    a = np.asarray(a)
    return a if a.dtype.kind in "fc" else a.astype(np.float64)


def along(a: Any, axis: int, key: Any) -> Any:
    return a[(slice(None),) * (axis % a.ndim) + (key,)]


def moved(a: Any, source: int, destination: int) -> Any:
    """As `np.moveaxis`, but row-major, as NumPy's new arrays are."""
    return a if (source - destination) % a.ndim == 0 else np.moveaxis(a, source, destination).copy()


def squared_magnitude(x: Any) -> Any:
    return x.real**2 + x.imag**2 if np.iscomplexobj(x) else x * x


# Element by element


@stands_for(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    a = np.positive(a) if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


@stands_for(np.round, np.around)
def _round(a: Any, decimals: int = 0) -> Any:
    a = np.asarray(a)
    if a.dtype.kind == "c":
        return _rounded(a.real, decimals) + 1j * _rounded(a.imag, decimals)
    is_whole = a.dtype.kind != "f" and decimals >= 0
    return +a if is_whole else _rounded(a, decimals).astype(a.dtype)


def _rounded(a: Any, decimals: int) -> Any:
    scale = 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale


@stands_for(np.nan_to_num)
def _nan_to_num(x: Any, *, nan: float = 0.0) -> Any:
    largest = np.finfo(np.asarray(x).dtype).max
    return np.where(np.isnan(x), nan, np.clip(x, -largest, largest))[()]


@stands_for(np.angle)
def _angle(z: Any) -> Any:
    return np.arctan2(np.imag(z), np.real(z))


@stands_for(np.sinc)
def _sinc(x: Any) -> Any:
    y = np.pi * np.where(np.equal(x, 0), 1e-20, x)
    return np.sin(y) / y


@stands_for(np.isclose)
def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    b = np.multiply(b, 1.0) if np.result_type(a, b).kind in "biu" else b
    return (np.abs(np.subtract(a, b)) <= atol + rtol * np.abs(b)) & np.isfinite(b) | np.equal(a, b)


@stands_for(np.allclose)
def _allclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> bool:
    return bool(np.all(np.isclose(a, b, rtol, atol)))


@stands_for(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> bool:
    return np.shape(a1) == np.shape(a2) and bool(np.all(np.equal(a1, a2)))


@stands_for(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    p, x = np.asarray(p), np.asarray(x)
    total = np.zeros_like(x, np.result_type(p, x))[()]
    for coefficient in p:
        total = total * x + coefficient
    return total


@stands_for(np.copyto)
def _copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    np.where(where, src, dst, out=dst)  # type: ignore[call-overload]


# Along an axis


def outer(ufunc: Any, a: Any, b: Any) -> Any:
    return ufunc(np.asarray(a)[(...,) + (None,) * np.ndim(b)], b)


@stands_for(np.outer)
def _outer(a: Any, b: Any) -> Any:
    return np.asarray(a).flatten()[:, None] * np.asarray(b).flatten()


def accumulate(ufunc: Any, a: Any, axis: int = 0) -> Any:
    result = np.array(a, ufunc.reduce(np.ones(1, np.asarray(a).dtype)).dtype)
    rows = np.moveaxis(result, axis, 0)
    for i in range(1, len(rows)):
        rows[i] = ufunc(rows[i - 1], rows[i])
    return result


@stands_for(np.cumsum)
def _cumsum(a: Any, axis: Any = None) -> Any:
    return np.add.accumulate(np.asarray(a).flatten() if axis is None else a, axis or 0)


@stands_for(np.cumprod)
def _cumprod(a: Any, axis: Any = None) -> Any:
    return np.multiply.accumulate(np.asarray(a).flatten() if axis is None else a, axis or 0)


@stands_for(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    a = np.asarray(a)
    if n and (prepend is not None or append is not None):
        edge = [1 if dim == axis % a.ndim else a.shape[dim] for dim in range(a.ndim)]
        parts = [x for x in (prepend, a, append) if x is not None]
        a = np.concatenate([x if np.ndim(x) else np.full(edge, x) for x in parts], axis)
    for _ in range(n):
        later, earlier = along(a, axis, slice(1, None)), along(a, axis, slice(-1))
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


@stands_for(np.gradient)
def _gradient(f: Any, spacing: float = 1.0, /, *, axis: Any = None) -> Any:
    axes: Any = tuple(range(np.ndim(f))) if axis is None else (axis,) if np.isscalar(axis) else axis
    slopes = [_slopes(f, float(spacing), each) for each in axes]
    return tuple(slopes) if len(slopes) > 1 else slopes[0]


def _slopes(f: Any, step: float, axis: int) -> Any:
    rows = np.moveaxis(as_inexact(f), axis, 0)
    if len(rows) < 2:
        raise ValueError("a gradient needs two elements along its axis")
    slopes = np.empty(rows.shape, rows.dtype)
    slopes[1:-1] = (rows[2:] - rows[:-2]) / (2 * step)
    slopes[0], slopes[-1] = (rows[1] - rows[0]) / step, (rows[-1] - rows[-2]) / step
    return moved(slopes, 0, axis)


@stands_for(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: float = 1.0, axis: int = -1) -> Any:
    y = np.moveaxis(y, axis, -1)
    if x is not None:
        dx = np.diff(np.moveaxis(x, axis, -1) if np.ndim(x) > 1 else x)
    return np.sum(dx * (y[..., 1:] + y[..., :-1]) / 2.0, -1)


@stands_for(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = np.asarray(a), np.asarray(v)
    if len(a) == 0 or len(v) == 0:
        raise ValueError("convolve() takes no empty array")
    full = np.zeros(len(a) + len(v) - 1, np.result_type(a, v))
    for j in range(len(v)):
        for i in range(len(a)):
            full[i + j] += a[i] * v[j]
    short, long = min(len(a), len(v)), max(len(a), len(v))
    if mode == "same":
        return full[(short - 1) // 2 : (short - 1) // 2 + long]
    assert mode in ("full", "valid"), "the mode is 'full', 'same' or 'valid'"
    return full if mode == "full" else full[short - 1 : long]


# New arrays


@stands_for(np.linspace)
def _linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, *, dtype: Any = None
) -> Any:
    if num < 0:
        raise ValueError("the number of samples is negative")
    last = max(num - 1 if endpoint else num, 1)
    span = np.subtract(np.multiply(stop, 1.0), start).astype(np.result_type(start, stop, 1.0))
    counts = np.arange(num)[(...,) + (None,) * span.ndim]
    points = np.where(counts == last, stop, counts.astype(span.dtype) * (span / last) + start)
    if dtype is None:
        return points
    return (np.floor(points) if np.dtype(dtype).kind in "iu" else points).astype(dtype)


@stands_for(np.logspace)
def _logspace(
    start: float, stop: float, num: int = 50, endpoint: bool = True, base: float = 10.0
) -> Any:
    return np.power(base, np.linspace(start, stop, num, endpoint))


def _offsets(rows: int, columns: int) -> Any:
    """From the diagonal."""
    if rows < 0 or columns < 0:
        raise ValueError("negative dimensions are not allowed")
    return np.arange(columns) - np.arange(rows)[:, None]


@stands_for(np.eye)
def _eye(N: int, M: Any = None, k: int = 0, dtype: Any = float) -> Any:
    return (_offsets(N, N if M is None else M) == k).astype(dtype)


@stands_for(np.identity)
def _identity(n: int, dtype: Any = float) -> Any:
    return np.eye(n, dtype=dtype)


@stands_for(np.tril)
def _tril(m: Any, k: int = 0) -> Any:
    return np.where(_offsets(*np.shape(m)[-2:]) <= k, m, False)


@stands_for(np.triu)
def _triu(m: Any, k: int = 0) -> Any:
    return np.where(_offsets(*np.shape(m)[-2:]) >= k, m, False)


@stands_for(np.tril_indices)
def _tril_indices(n: int, k: int = 0, m: Any = None) -> Any:
    return np.nonzero(_offsets(n, n if m is None else m) <= k)


@stands_for(np.triu_indices)
def _triu_indices(n: int, k: int = 0, m: Any = None) -> Any:
    return np.nonzero(_offsets(n, n if m is None else m) >= k)


@stands_for(np.diag_indices)
def _diag_indices(n: int, ndim: int = 2) -> Any:
    return (np.arange(n),) * ndim


@stands_for(np.diag)
def _diag(v: Any, k: int = 0) -> Any:
    v = np.asarray(v)
    if v.ndim == 2:
        return np.diagonal(v, k)
    result = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
    for i in range(len(v)):
        result[i + max(-k, 0), i + max(k, 0)] = v[i]
    return result


@stands_for(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    for i in range(min(a.shape)):
        a[(i,) * a.ndim] = val[i % len(val)] if np.ndim(val) else val


@stands_for(np.meshgrid)
def _meshgrid(*axes: Any, indexing: str = "xy") -> Any:
    order = list(range(len(axes)))
    if indexing == "xy" and len(axes) > 1:
        order[:2] = 1, 0
    shape = [np.size(axes[dim]) for dim in order]
    lines = [np.reshape(x, [-1 if d == dim else 1 for d in order]) for dim, x in enumerate(axes)]
    return tuple([np.broadcast_to(line, shape).copy() for line in lines])
