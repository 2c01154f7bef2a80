"""NumPy's searches and sorts. These are translated, and never run by Python."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyopt.frontend.library.composites import as_inexact, moved
from pyopt.frontend.library.registry import stands_for


def _lines(a: Any, axis: Any) -> tuple[Any, Any]:
    """As a matrix whose rows run along `axis`, and the shape that its first dimension had."""
    a = np.asarray(a).flatten() if axis is None else np.moveaxis(a, axis, -1)
    if a.ndim <= 2:
        return np.atleast_2d(a), a.shape[:-1]
    return a.copy().reshape(np.size(a, tuple(range(a.ndim - 1))), a.shape[-1]), a.shape[:-1]


def _first_best(a: Any, axis: Any, beats: Any) -> Any:
    lines, shape = _lines(a, axis)
    if lines.shape[1] == 0:
        raise ValueError("an empty array has no extremum")
    places = np.empty(len(lines), np.int64)
    for row, line in enumerate(lines):
        place, best = 0, line[0]
        for i, x in enumerate(line):
            if (beats(x, best) | (x != x)) & (best == best):  # the first NaN wins
                place, best = i, x
        places[row] = place
    return places.reshape(shape)[()]


@stands_for(np.argmax)
def _argmax(a: Any, axis: Any = None) -> Any:
    return _first_best(a, axis, np.greater)


@stands_for(np.argmin)
def _argmin(a: Any, axis: Any = None) -> Any:
    return _first_best(a, axis, np.less)


@stands_for(np.flatnonzero)
def _flatnonzero(a: Any) -> Any:
    flags = (np.asarray(a) != 0).flatten()
    places, count = np.empty(len(flags), np.int64), 0
    for i, flag in enumerate(flags):
        places[count] = i
        count += int(flag)
    return places[: abs(count)]


@stands_for(np.nonzero)
def _nonzero(a: Any) -> Any:
    return _digits(np.flatnonzero(a), np.shape(a))


@stands_for(np.unravel_index)
def _unravel_index(indices: Any, shape: Any) -> Any:
    places = np.array(indices, np.int64)[()]
    if np.any((places < 0) | (places >= np.prod(shape))):
        raise ValueError("an index is out of bounds for this shape")
    return _digits(places, shape)


def _digits(places: Any, shape: Any) -> Any:
    digits = []
    for size in shape[:0:-1]:
        digits.append(places % size)
        places = places // size
    return (places, *digits[::-1])


@stands_for(np.argwhere)
def _argwhere(a: Any) -> Any:
    return np.transpose(np.nonzero(a))


def _precedes(x: Any, y: Any) -> Any:
    """NaNs come last."""
    return (x < y) | ((x == x) & (y != y))


def _place_among(a: Any, x: Any, side: str) -> Any:
    low, high = 0, len(a)
    while low < high:
        middle = (low + high) // 2
        if _precedes(a[middle], x) if side == "left" else not _precedes(x, a[middle]):
            low = middle + 1
        else:
            high = middle
    return np.int64(low)


@stands_for(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    assert side in ("left", "right"), "the side is 'left' or 'right'"
    a = np.asarray(a)
    if np.ndim(v) == 0:
        return _place_among(a, v, side)
    places = [_place_among(a, x, side) for x in np.asarray(v).flatten()]
    return np.array(places, np.int64).reshape(np.shape(v))


@stands_for(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = np.asarray(x)[()], np.asarray(xp, float), np.multiply(fp, np.float64(1))
    if len(xp) == 0 or len(xp) != len(fp):
        raise ValueError("xp and fp must have one length, which is not 0")
    after = np.searchsorted(xp, x, "right")
    low, high = np.maximum(after - 1, 0), np.minimum(after, len(xp) - 1)
    width = np.where(low == high, 1.0, xp[high] - xp[low])
    inside = np.where(low == high, fp[low], (fp[high] - fp[low]) / width * (x - xp[low]) + fp[low])
    inside = np.where(x > xp[-1], fp[-1] if right is None else right, np.where(x == x, inside, x))
    return np.where(x < xp[0], fp[0] if left is None else left, inside)[()]


def _merge_sorted_order(line: Any, order: Any) -> None:
    count, merged, width = len(line), np.empty_like(order), 1
    order[:] = np.arange(count)
    while width < count:
        for start in range(0, count, 2 * width):
            middle, end = min(start + width, count), min(start + 2 * width, count)
            i, j = start, middle
            for k in range(start, end):
                takes_right = i == middle or (j < end and _precedes(line[order[j]], line[order[i]]))
                merged[k] = order[j if takes_right else i]
                i, j = i + int(not takes_right), j + int(takes_right)
        order[:] = merged
        width *= 2


def _sorted_lines(a: Any, axis: Any, gives_order: bool) -> Any:
    lines, shape = _lines(a, axis)
    result = np.empty(lines.shape, np.int64 if gives_order else lines.dtype)
    order = np.empty(lines.shape[1], np.int64)
    for row, line in enumerate(lines):
        _merge_sorted_order(line, order)
        result[row] = order if gives_order else line[order]
    return moved(result.reshape(*shape, len(order)), -1, axis or 0)


@stands_for(np.argsort)
def _argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _sorted_lines(a, axis, True)


@stands_for(np.sort)
def _sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _sorted_lines(a, axis, False)


@stands_for(np.median)
def _median(a: Any, axis: Any = None) -> Any:
    rows = np.moveaxis(np.sort(as_inexact(a), axis), axis or 0, 0)
    if len(rows) == 0:
        return np.mean(rows, 0)
    middle = (rows[(len(rows) - 1) // 2] + rows[len(rows) // 2]) / 2
    return np.where(np.isnan(rows[-1]), np.nan, middle)[()]


@stands_for(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    x = np.add(x, np.int64(0))
    if x.ndim != 1 or np.min(x, initial=0) < 0:
        raise ValueError("bincount() takes a vector without negative numbers")
    if weights is not None and np.shape(weights) != x.shape:
        raise ValueError("expected a weight for each number")
    size = max(int(np.max(x, initial=-1)) + 1, minlength)
    totals = np.zeros(size, np.int64 if weights is None else np.float64)
    np.add.at(totals, x, 1 if weights is None else weights)
    return totals
