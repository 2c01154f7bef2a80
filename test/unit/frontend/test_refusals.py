"""What is not supported is an error at its line, which says what to write."""

import importlib.util
import inspect
import random

import numpy as np
import pytest
from frontend_support import MATRIX, X, jitted, translated

from pyopt import CompileError


def with_try(x):
    try:  # 'try' is not supported; test for the condition
        return x[9]
    except IndexError:
        return 0


def with_global(x):
    global X  # cannot rebind a global
    X = x


def with_a_yield_that_never_runs(x):
    return x
    yield x  # generator functions are not supported


def with_two_types(x):
    y = x if x[0] > 0 else None
    if x[1] > 0:
        y = 1.0
    return y  # 'y' is a number on one path and a 1-D array on another


def with_numpy_s_fft(x):
    return np.fft.fft(x)  # numpy.fft.fft() is not supported


def with_random(x):
    return random.gauss(0, 1)  # is not supported; write it as a Python function


def with_a_misspelt_method(x):
    return x.summ()  # did you mean '.sum'?


def with_a_misspelt_name(values):
    return valeus  # noqa: F821  # did you mean 'values'?


def with_a_float_subscript(x):
    return x[len(x) / 2]  # expected an integer, not a float64


def with_an_array_as_a_test(x):
    return 1 if x > 0 else 0  # use any() or all()


def with_an_unknown_option(x):
    return np.sum(x, where=x > 0)  # unexpected keyword argument 'where'


def with_a_list_that_a_loop_writes(x):
    totals = other = [0.0, 0.0]
    for value in x:
        totals[0] += value  # make a new one, or use an array
    return other


def with_a_listed_array_that_changes(x):
    history = []
    for _ in x:
        x += 1
        history.append(x)  # append a .copy() of it


def with_a_write_to_a_doubtful_view(x):
    flat = np.outer(x, x)[::2].reshape(-1)  # copy the array first
    flat[0] = 1


def with_a_read_of_a_doubtful_view(x):
    flat = x[::2].ravel()  # copy the array first
    x[0] = 1
    return flat[0]


def with_an_iterator_that_is_used_twice(x):
    squares = (value**2 for value in x)
    return max(squares) / sum(squares)  # 'squares' is an iterator, which can be used once


def with_a_lossy_update(x):
    counts = np.arange(3)
    counts += x[0]  # cannot update an array of int64 with float64


def with_a_number_that_is_summed_before_it_is_an_array(x):
    state, total = 1.0, 0.0
    for value in x:
        total += np.sum(state)  # an array is made of a number here, but only on the first trip
        state = state * value * x
    return total


def with_integers_that_are_written_before_they_are_floats(x):
    point = np.array([1, 0])
    for value in x:
        slope = np.zeros_like(point)
        slope[0] = value  # a number is cut to int64 here, but only on the first trip
        point = point + 0.1 * slope
    return point


def with_bytes_that_wrap_before_they_are_floats(x):
    image = x.astype(np.uint8)
    for _ in x:
        image = (image + image[::-1]) / 2  # add() computes in uint8 here
    return image


def with_two_dtypes(x):
    y = x
    if x[0] > 0:
        y = x > 0
    return y + y  # 'y' holds bool on one path and float64 on another


def with_a_sum_of_doubtful_bools(x):
    seen = [True] * len(x)
    return seen[0] + seen[1]  # may be a bool of Python's or of NumPy's


def with_a_long_list_of_two_names(x):
    values = other = [2 * value for value in x]
    values += [1.0]  # it may have another name
    return len(other)


def with_a_list_that_a_caller_holds(x):
    def record(rows):
        rows.append(row := [])
        for value in x:
            row.append(value)  # it may have another name

    record(rows := [])
    return len(rows[0])


def with_a_list_that_grows_under_its_iterator(x):
    values = [1.0, 2.0]
    for _, value in enumerate(values):
        values.append(value)  # a list changes its length in a loop over it


def with_a_generator_whose_array_changes(x):
    for i, value in enumerate(map(abs, x[:-1])):  # this loop changes what its generator reads
        x[i + 1] += value


def with_a_generator_whose_variable_changes(x):
    total = 0.0
    for value in (total + v for v in x):  # this loop changes what its generator reads
        total += value
    return total


def with_an_iterator_in_a_closure(x):
    squares = (value**2 for value in x)
    total = lambda: sum(squares)  # noqa: E731  # 'squares' is an iterator, which can be used once
    return total() + total()


def with_an_assignment_in_a_comprehension(x):
    last = 0.0
    doubles = [last := 2 * value for value in x]  # 'last' cannot be set inside a comprehension
    return last + doubles[0]


def with_a_write_to_flattened_columns(x):
    columns = np.outer(x, x)[:, [0, 1]].ravel()  # copy the array first
    columns[0] = 1


def with_a_write_to_a_flattened_transpose(x):
    a = np.outer(x, x).T
    for _ in x:
        a = a * 2
    a.ravel()[1] = 0  # copy the array first


def with_a_median_along_two_axes(x):
    return np.median(x[:, None, None] * x, (0, 1))  # the number of axes must be 1, not 2


def with_a_request_for_floating_point_errors(x):
    with np.errstate(divide="raise"):  # compiled code raises no FloatingPointError
        return x / 0


class Metres(float):
    def __mul__(self, other):
        return 0.0


LENGTH = Metres(2)


def with_a_number_of_another_class(x):
    return LENGTH * x[0]  # Metres has its own __mul__()


def with_a_set(x):
    return len({1, 2})  # sets are not supported


@pytest.mark.parametrize("name", [name for name in globals() if name.startswith("with_")])
def test_the_error_is_at_the_line_with_the_comment(name):
    lines, first = inspect.getsourcelines(globals()[name])
    ((number, line),) = [pair for pair in enumerate(lines, first) if "  # " in pair[1]]
    with pytest.raises(CompileError) as caught:
        translated(globals()[name], X)
    assert str(caught.value).startswith(f"{__file__}:{number}:")
    assert line.rpartition("  # ")[2].strip() in str(caught.value)


def test_an_error_in_a_helper_names_the_call():
    with pytest.raises(CompileError, match=r"note: with_a_set\(\) is called here"):
        translated(lambda x: with_a_set(x), X)


def test_a_failure_in_numpy_s_function_is_at_the_caller_s_line():
    line = inspect.currentframe().f_lineno + 2
    with pytest.raises(np.linalg.LinAlgError, match=f"test_refusals.py:{line}:.*must be square"):
        jitted(lambda a: np.linalg.det(a))(MATRIX)


def test_a_size_of_one_that_is_not_known_does_not_broadcast():
    with pytest.raises(ValueError, match="a size of 1 must be known when compiling"):
        jitted(lambda x, n: x + np.ones(n))(X, 1)


def test_a_file_that_has_changed_since_its_import_is_not_read(tmp_path):
    (path := tmp_path / "edited.py").write_text("def f(x):\n    return x + 1\n")
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text("def f(x):\n    return x - 1\n")
    with pytest.raises(CompileError, match="has changed since Python read it"):
        translated(module.f, 1.0)


def test_a_private_name_is_no_change_of_the_source():
    class Scaled:
        __factor = 2

        def of(self, x):
            return self.__factor * x

    with pytest.raises(CompileError, match="'__factor' is private to its class"):
        translated(lambda x: Scaled.of(Scaled, x), 1.0)


def test_a_function_without_a_file():
    with pytest.raises(CompileError, match="cannot be found; define it in a file"):
        translated(eval("lambda x: x"), 1.0)
