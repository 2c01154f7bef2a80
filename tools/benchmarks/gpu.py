"""Checks and times offloaded kernels on a GPU, beside JAX on the same card where it is installed.

The arrays are in device memory before the clock starts. A streaming kernel is held against the
device's copy bandwidth, and three gradients against JAX. Every result is compared with that of the
same program on the CPU. `--target host` needs no GPU, and checks small sizes without timing them.
"""

import argparse
import ctypes
import functools
import importlib.util
import os
import sys
import timeit
from pathlib import Path

import numpy as np

import pyopt

PROGRAMS = Path(__file__).with_suffix(".mlir")
REPEATS = 10
BANDWIDTH_GOAL = 0.85


def saxpy(rng, n):
    return [2.5, rng.random(n, np.float32), rng.random(n, np.float32)]


def lse_grad(rng, n):
    return [800 + rng.normal(size=n), np.zeros(n), np.zeros(()), np.ones(())]


def heat2d_grad(rng, n, steps=20):
    u, target = rng.normal(size=(2, n, n))
    kappa, d_u, d_kappa = rng.uniform(0.01, 0.2, (n, n)), np.zeros((n, n)), np.zeros((n, n))
    return [u, d_u, kappa, d_kappa, target, steps, np.zeros(()), np.ones(())]


def nbody_grad(rng, n):
    position, mass = rng.normal(size=(n, 3)), rng.uniform(0.5, 2, n)
    return [position, np.zeros((n, 3)), mass, np.zeros(()), np.ones(())]


# What makes each function's arguments, with its size on the host target and on a device.
SIZES = {
    saxpy: (1000, 2**28),
    lse_grad: (1000, 2**27),
    heat2d_grad: (30, 4096),
    nbody_grad: (70, 16384),
}


class Cuda:
    """Device memory, as NumPy arrays whose elements the host must not touch."""

    def __init__(self):
        try:
            self.driver = ctypes.CDLL("libcuda.so.1")
        except OSError:
            sys.exit("there is no CUDA driver; '--target host' checks the results without one")
        context, name = ctypes.c_void_p(), ctypes.create_string_buffer(256)
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuDeviceGetName", name, len(name), 0)
        self.name = name.value.decode()

    def call(self, name, *arguments):
        if status := self.driver[name](*arguments):
            sys.exit(f"{name} failed with CUDA error {status}")

    def copy(self, target, source):
        addresses = (ctypes.c_void_p(array.ctypes.data) for array in (target, source))
        self.call("cuMemcpyAsync", *addresses, ctypes.c_size_t(source.nbytes), None)
        self.call("cuStreamSynchronize", None)
        return target

    def upload(self, array):
        address = ctypes.c_size_t()
        self.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(array.nbytes))
        memory = (ctypes.c_byte * array.nbytes).from_address(address.value)
        return self.copy(np.ndarray(array.shape, array.dtype, memory), array)

    def download(self, array):
        return self.copy(np.empty(array.shape, array.dtype), array)

    def free(self, array):
        self.call("cuMemFree_v2", ctypes.c_void_p(array.ctypes.data))


def on_arrays(function, arguments):
    return [function(a) if isinstance(a, np.ndarray) else a for a in arguments]


def least_time(call):
    call()
    return min(timeit.repeat(call, number=1, repeat=REPEATS))


def check(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        tolerance = 1e-5 if np.asarray(theirs).dtype == np.float32 else 1e-8
        scale = np.sqrt(np.mean(np.square(theirs)))
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * scale)


def jax_gradient(name, arguments, expected):
    """A call that computes the same loss and gradient with JAX. Its results are checked here."""
    import jax
    import jax.numpy as jnp
    from suite.programs import heat2d, nbody

    def repeat(step, count, state):
        return jax.lax.fori_loop(0, count, lambda _, old: step(old), state)

    def heat_loss(*arrays):
        return heat2d.formula(jnp, repeat, *arrays, steps=arguments[5])[1]

    # The loss, the positions of its inputs, and how many of those are differentiated.
    loss, inputs, active = {
        "lse_grad": (jax.scipy.special.logsumexp, [0], 1),
        "heat2d_grad": (heat_loss, [0, 2, 4], 2),
        "nbody_grad": (functools.partial(nbody.formula, jnp), [0, 2], 1),
    }[name]
    jax.config.update("jax_enable_x64", True)
    compiled = jax.jit(jax.value_and_grad(loss, range(active)))
    operands = [jnp.asarray(arguments[position]) for position in inputs]
    value, gradients = compiled(*operands)
    check([value, *gradients], [expected[-2], *(expected[p + 1] for p in inputs[:active])])
    return lambda: jax.block_until_ready(compiled(*operands))


def jax_backend():
    if importlib.util.find_spec("jax") is None:
        return None
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    return jax.default_backend()


def check_on_host(name, function, arguments, expected):
    found = on_arrays(np.copy, arguments)
    function(*found)
    check(found, expected)
    with_jax = name != "saxpy" and jax_backend() is not None
    if with_jax:
        jax_gradient(name, arguments, expected)
    print(f"{name:12} agrees with the CPU{' and with JAX' * with_jax}")
    return True


def measure_on_device(cuda, is_timed, name, function, arguments, expected):
    """Says whether the goal is met, or has nothing to be held against."""
    resident = on_arrays(cuda.upload, arguments)
    function(*resident)
    check(on_arrays(cuda.download, resident), expected)
    if not is_timed:
        on_arrays(cuda.free, resident)
        print(f"{name:12} agrees with the CPU")
        return True
    seconds = least_time(lambda: function(*resident))
    report, is_met = "no JAX for this GPU", True
    if name == "saxpy":
        _, x, y = resident
        ours, best = 3 * x.nbytes / seconds, 2 * x.nbytes / least_time(lambda: cuda.copy(y, x))
        report = f"{ours / 1e9:.0f} GB/s, {ours / best:.0%} of the copy bandwidth"
        is_met = ours >= BANDWIDTH_GOAL * best
    on_arrays(cuda.free, resident)
    if name != "saxpy" and jax_backend() == "gpu":
        theirs = least_time(jax_gradient(name, arguments, expected))
        report, is_met = f"JAX {theirs * 1e3:.3f} ms", seconds <= theirs
    print(f"{name:12} {seconds * 1e3:9.3f} ms  {report}{'' if is_met else '  (below the goal)'}")
    return is_met


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=("cuda", "host"), default="cuda")
    parser.add_argument(
        "--check", action="store_true", help="check small sizes on the device, untimed"
    )
    given = parser.parse_args(argv)
    cuda = Cuda() if given.target == "cuda" else None
    passes = "offload-to-gpu{device-arguments}" + ("" if cuda else ",convert-gpu-to-host")
    offloaded = pyopt.compile(PROGRAMS, passes, opt_level=2 if cuda else 0, fast_math=True)
    on_cpu = pyopt.compile(PROGRAMS, opt_level=2 if cuda else 0, fast_math=True)
    print(cuda.name if cuda else "the host target")
    outcomes = []
    for make, (small, large) in SIZES.items():
        name = make.__name__
        arguments = make(np.random.default_rng(0), large if cuda and not given.check else small)
        expected = on_arrays(np.copy, arguments)
        on_cpu[name](*expected)
        case = name, offloaded[name], arguments, expected
        outcomes.append(
            measure_on_device(cuda, not given.check, *case) if cuda else check_on_host(*case)
        )
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
