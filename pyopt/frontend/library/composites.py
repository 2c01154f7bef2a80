"""NumPy's functions that are made of others. These are translated, and never run by Python."""

from __future__ import annotations

import math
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


# Statistics


@stands_for(np.mean)
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    total = np.sum(as_inexact(a) if dtype is None else a, axis, dtype, keepdims=keepdims)
    return (total / np.size(a, axis)).astype(total.dtype)


@stands_for(np.var)
def _var(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = squared_magnitude(a - np.mean(a, axis, keepdims=True))
    return np.sum(squares, axis, keepdims=keepdims) / max(np.size(a, axis) - ddof, 0)


def squared_magnitude(x: Any) -> Any:
    return x.real**2 + x.imag**2 if np.iscomplexobj(x) else x * x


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


@stands_for(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = np.asarray(a)
    if axis is None:
        return _roll(a.flatten(), shift, 0).reshape(a.shape)
    if isinstance(axis, tuple):
        for number, each in enumerate(axis):
            a = _roll(a, shift[number] if isinstance(shift, tuple) else shift, each)
        return a
    result = np.empty_like(a)
    source, target = np.moveaxis(a, axis, 0), np.moveaxis(result, axis, 0)
    size = len(source)
    if -size <= shift <= 0:
        target[: size + shift], target[size + shift :] = source[-shift:], source[:-shift]
    else:
        shift = shift if 0 <= shift <= size else shift % max(size, 1)
        target[shift:], target[:shift] = source[: size - shift], source[size - shift :]
    return result


@stands_for(np.take)
def _take(a: Any, indices: Any, axis: Any = None) -> Any:
    a, places = np.asarray(a), np.add(indices, np.int64(0))  # booleans are no mask here
    return a.flatten()[places] if axis is None else along(a, axis, places).copy()


@stands_for(np.ix_)
def _ix(*args: Any) -> Any:
    lines = [np.flatnonzero(x) if np.asarray(x).dtype.kind == "b" else x for x in args]
    dims = tuple(range(len(args)))
    return tuple([np.reshape(lines[own], [-1 if d == own else 1 for d in dims]) for own in dims])


@stands_for(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: int = -1) -> Any:
    places = list(np.ix_(*[np.arange(size) for size in arr.shape]))
    places[axis] = indices
    return arr[tuple(places)]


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


@stands_for(np.tile)
def _tile(A: Any, reps: Any) -> Any:
    reps = (reps,) if np.isscalar(reps) else tuple(reps)
    a = np.asarray(A)[(None,) * (len(reps) - np.ndim(A)) + (...,)]
    pairs = list(zip((1,) * (a.ndim - len(reps)) + reps, a.shape, strict=True))
    copies = np.broadcast_to(a[(None, slice(None)) * a.ndim], [n for pair in pairs for n in pair])
    return copies.copy().reshape([times * size for times, size in pairs])


@stands_for(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    rows = np.asarray(a).flatten() if axis is None else np.moveaxis(a, axis, 0)
    if np.ndim(repeats):
        repeats = np.asarray(repeats)
        sources = np.searchsorted(np.cumsum(repeats), np.arange(np.sum(repeats)), "right")
        assert len(repeats) == len(rows) and np.all(repeats >= 0), "expected a count for each item"
        return moved(rows[sources], 0, axis or 0)
    copies = np.broadcast_to(rows[:, None], (len(rows), repeats, *rows.shape[1:])).copy()
    return moved(copies.reshape(len(rows) * repeats, *rows.shape[1:]), 0, axis or 0)


@stands_for(np.pad)
def _pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: float = 0) -> Any:
    array = np.asarray(array)
    if np.isscalar(pad_width):
        pad_width = pad_width, pad_width
    widths = [pad_width] * array.ndim if np.isscalar(pad_width[0]) else pad_width
    widths = [(a, b, n) for (a, b), n in zip(widths, array.shape, strict=True)]
    if min([min(a, b) for a, b, _ in widths]) < 0:
        raise ValueError("a width is negative")
    if mode == "constant":
        result = np.full(
            [a + n + b for a, b, n in widths], np.reshape(constant_values, ()), array.dtype
        )
        result[tuple([slice(a, a + n) for a, _, n in widths])] = array
        return result
    assert mode in ("edge", "wrap"), "the mode is 'constant', 'edge' or 'wrap'"
    for axis, (a, b, n) in enumerate(widths):
        places = np.arange(-a, n + b)
        array = along(array, axis, places % n if mode == "wrap" else np.clip(places, 0, n - 1))
    return array


@stands_for(np.atleast_1d)
def _atleast_1d(a: Any) -> Any:
    return np.asarray(a)[(None,) * (1 - np.ndim(a)) + (...,)]


@stands_for(np.atleast_2d)
def _atleast_2d(a: Any) -> Any:
    return np.asarray(a)[(None,) * (2 - np.ndim(a)) + (...,)]


@stands_for(np.hstack)
def _hstack(tup: Any) -> Any:
    parts = [np.atleast_1d(part) for part in tup]
    return np.concatenate(parts, min(parts[0].ndim - 1, 1))


@stands_for(np.vstack)
def _vstack(tup: Any) -> Any:
    return np.concatenate([np.atleast_2d(part) for part in tup])


@stands_for(np.column_stack)
def _column_stack(tup: Any) -> Any:
    return np.concatenate([x if np.ndim(x) > 1 else np.atleast_2d(x).T for x in tup], 1)


@stands_for(type(np.r_).__getitem__)
def _joined(joiner: Any, parts: Any) -> Any:
    arrays = [np.atleast_1d(part) for part in parts]
    joined = np.concatenate(arrays) if joiner is np.r_ else np.column_stack(arrays)
    return joined.astype(np.result_type(*parts))


@stands_for(np.block)
def _block(arrays: Any) -> Any:
    if not isinstance(arrays[0], list):
        return np.concatenate([np.atleast_1d(part) for part in arrays], -1)
    assert not isinstance(arrays[0][0], list), "block() takes a list, or a list of lists"
    rows = [np.concatenate([np.atleast_2d(part) for part in row], -1) for row in arrays]
    return np.concatenate(rows, -2)


@stands_for(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((arr, values), axis)


@stands_for(np.split)
def _split(ary: Any, sections: Any, axis: int = 0) -> Any:
    size = ary.shape[axis]
    if isinstance(sections, int):
        if size % sections:
            raise ValueError("the array does not split into equal parts")
        sections = [size // sections * n for n in tuple(range(1, sections))]
    cuts = [0, *sections, size]
    return [along(ary, axis, slice(a, b)) for a, b in zip(cuts[:-1], cuts[1:], strict=True)]  # noqa: RUF007
