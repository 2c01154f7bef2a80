"""NumPy's ways to pick, repeat and join. These are translated, and never run by Python."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyopt.frontend.library.composites import along, moved
from pyopt.frontend.library.registry import stands_for


@stands_for(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = np.asarray(a)
    if axis is None:
        return _roll(a.flatten(), shift, 0).reshape(a.shape)
    if isinstance(axis, tuple):
        for number, each in enumerate(axis):
            a = _roll(a, shift[number] if isinstance(shift, tuple) else shift, each)
        return a if axis else a.copy()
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
