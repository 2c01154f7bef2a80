"""A scalar in a private buffer is differentiated as a value that loops carry."""

from contextlib import nullcontext

import numpy as np
import pytest

import pyopt
from pyopt.loops import KernelBuilder


def fit(has_branch):
    """A sum of squared inner products, plus the largest of them."""
    kernel = KernelBuilder("loss", fast_math=True)
    u, v = (kernel.array(name, "f64", [None, None], noalias=True) for name in "uv")
    total, top = kernel.variable("total", "f64", 0.0), kernel.variable("top", "f64", -9.0)
    with kernel.loop("i", u.shape[0]) as i, kernel.loop("j", v.shape[0]) as j:
        product = kernel.variable("product", "f64", 0.0)
        with kernel.loop("k", u.shape[1]) as k:
            product.value += u[i, k] * v[j, k]
        with kernel.when(j >= 1) if has_branch else nullcontext():
            top.value = top.value.maximum(product.value)
        total.value += product.value * product.value
    return kernel.finish(total.value + top.value)


@pytest.mark.parametrize("has_branch", [False, True])
def test_the_gradient_is_right(has_branch):
    rng = np.random.default_rng(0)
    u, v = rng.random((7, 5)), rng.random((9, 5))
    products = u @ v.T
    candidates = np.where(np.arange(9) >= has_branch, products, -9)
    weights = 2 * products + (candidates == candidates.max())
    value, (du, dv) = pyopt.compile(fit(has_branch), opt_level=2).loss.value_and_grad([0, 1])(u, v)
    assert value == pytest.approx((products**2).sum() + candidates.max())
    np.testing.assert_allclose(du, weights @ v)
    np.testing.assert_allclose(dv, weights.T @ u)
