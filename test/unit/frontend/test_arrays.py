"""Subscripts, views and aliases. Each test is a program, which is run both ways."""

import itertools

import numpy as np
from frontend_support import MATRIX, ORDER, POINT, SMALL, X, Y, on

CUBE = np.arange(5 * 6 * 7.0).reshape(5, 6, 7)


@on(*((X, a, b) for a, b in itertools.product((-9, -2, 0, 3, 9), repeat=2)))
def test_slices_are_cut_to_the_array(x, a, b):
    return x[a:b], x[a:b:2], x[a:b:-1], x[a::-3][1:]


@on(*((MATRIX, k) for k in (-8, -7, -4, -3, 0, 2, 3, 6, 7)))
def test_a_subscript_stays_within_its_view(a, k):
    return a[k].sum(), a[1:4][k, 0]


@on((POINT, 0), (POINT, 1))
def test_a_wrong_subscript_raises_only_where_it_runs(point, k):
    return point[5] if k else point[-3]


@on((X, 7), (X, 8))
def test_an_unused_element_is_tested_too(x, n):
    for i in range(n):
        _ = x[i]
    return n


@on((X, 6), (X, 7), (X, 0))
def test_a_loop_that_runs_past_the_end(x, n):
    part = x[1:]
    return sum(part[i] - x[i - 1] for i in range(n)) * 1.0


@on((MATRIX, X, 2), (MATRIX, X, 0), (MATRIX, X[:5].copy(), 2))
def test_shapes_must_agree_only_in_a_loop_that_runs(a, x, n):
    for i in range(n):
        a[i] += x


@on((X, MATRIX[:5].copy()), (POINT, SMALL[:2].copy()))
def test_sides_that_overlap(x, a):
    x[1:] = x[:-1]
    x[:-1] += x[1:]
    x[::-1] = x
    a += a.T
    a[1] -= 2 * a[0]
    a /= a[0]
    a[:, 0] = a[1]
    for k in range(len(a)):
        a[k + 1 :, k + 1 :] -= np.sin(a[k + 1 :, k, None] * a[k, k + 1 :])
        a[k:, k:] -= np.sin(a[k:, k, None] * a[k, k:])


@on((CUBE, ORDER[:5] % 5, MATRIX > 0))
def test_arrays_as_subscripts(cube, order, mask):
    return (
        (cube[order], cube[:, order - 5], cube[order, :, order], cube[1, order, order]),
        (cube[order[:, None], order], cube[..., [0, -1]], cube[0, :, order], cube[1:][order - 1]),
        (cube[:, 0].T[mask], cube[mask[0]], cube[None, 2, ..., None]),
    )


@on((X, ORDER), (X, ORDER + 1), (X, ORDER + 2))
def test_assigning_through_arrays(x, order):
    x[order] = x
    x[order] += 1
    x[x > 1] *= 2
    x[x < 1] = -1
    np.add.at(x, order, x)


@on((CUBE,), (SMALL[:, :, None] * np.ones(2),))
def test_a_reshaped_array_is_a_view(cube):
    cube.reshape(-1)[::3] = 0
    cube[1].ravel()[1] = -1
    cube.reshape(len(cube), -1).T[0] += 5
    return cube.ravel()[2:8].reshape(2, 3), cube.copy().transpose(2, 0, 1).reshape(-1, 2)


@on((MATRIX + 1j, 2), (MATRIX + 1j, -2))
def test_views_without_strides(z, step):
    real, diagonal = z.real, np.diagonal(z, 1)
    for _ in range(abs(step)):
        z += np.trace(z) + z[1:, 1:].ravel()[5] + np.sum(z.T.ravel()[:9])
    z.imag[::step] = real[::step]
    return real, diagonal


@on((X, 3), (POINT, 3), (X, 0), (POINT, 0))
def test_a_rebound_variable_keeps_its_aliases(x, n):
    u = x
    for i in range(n):
        u[0] += 1
        old, u = u, u * 2 if i else u
        old[1] -= 1
    u[2] = 9
    return u


@on((X, Y, 3), (X, Y, 4), opt_level=3)
def test_swapped_buffers(u, v, n):
    for _ in range(n):
        v[1:-1] = u[2:] + u[:-2]
        u, v = v, u
    return u


@on((X,), (POINT,))
def test_a_value_is_that_of_the_moment(x):
    def spoil():
        x[:] = 0
        return 1

    before, copy = x * 2, x.copy()
    view = before[1:]
    result = np.exp(x) + spoil()
    before[1] = 5
    return before, copy, view, result


@on((X, 3))
def test_an_array_may_change_its_size_and_dtype(x, n):
    grown, counts = np.zeros(0), np.arange(len(x))
    for _ in range(n):
        grown, x, counts = np.append(grown, x), x[1:], counts / 2
    return grown, x, counts


@on((MATRIX, MATRIX[:, :1].copy(), MATRIX[0], np.array(2.0)), (MATRIX.T, X[None], X, np.array(2.0)))
def test_broadcasting(a, column, row, zero_dimensional):
    zero_dimensional += 1
    return a * column + row, a[:1] - a, row[2:3] * a, a * zero_dimensional, zero_dimensional + 1


@on((np.zeros((0, 5)),), (np.zeros((6, 0)),))
def test_empty_arrays(a):
    return a.sum(0), a.T @ a, a[::-1] * 2, a.max(1)


@on((MATRIX, ORDER, 0), (MATRIX, ORDER, 2))
def test_a_view_is_tested_though_it_is_not_read(a, order, k):
    total = 0.0
    for i in order:
        row = a[i + k]
        total += row[0] if k < 0 else len(row)
    return total


@on((CUBE, ORDER[:5] % 5))
def test_an_empty_ellipsis_parts_the_arrays_in_a_subscript(cube, order):
    return cube[:, order, ..., order]


@on((MATRIX,), (MATRIX.T,), (SMALL,))
def test_flat_writes_through_and_its_slices_are_copies(a):
    a.T.flat[1] = 9
    a.flat[::2] += 1
    part = a.flat[1:4]
    part[0] = a.flat[-1] = 5
    return part


@on((CUBE[:, :5], X))
def test_views_that_look_like_arithmetic(cube, x):
    np.einsum("iij->ji", cube)[1:] = 1
    x.conj()[0] = 2
    return np.einsum("...i->i...", cube)


@on((X,))
def test_an_array_is_compared_with_none_element_by_element(x):
    return x == None  # noqa: E711


def keep_and_double(kept, n):
    u = np.ones(3)
    kept.append(u)
    for _ in range(n):
        u[0] += 1
        u = u * 2


@on((3,))
def test_a_helper_s_array_in_its_caller_s_list(n):
    kept = []
    keep_and_double(kept, n)
    return kept[0]


@on((MATRIX, 2))
def test_new_arrays_are_row_major(a, n):
    results = np.sort(a, 0), np.repeat(a, 2, 1), np.gradient(a, axis=1), a[np.array(1)]
    for _ in range(n):
        a = a * 2
    for array in (*results, a):
        array.ravel()[1] = 5
    return results, a
