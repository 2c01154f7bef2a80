"""What the GPU tests share: a device or its stand-in, and the CUDA toolkit."""

import atexit
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
from support import pyopt

INPUTS = Path(__file__).parent.parent / "gpu/Inputs"
TOOLKIT_HEADERS = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
PTXAS = shutil.which("ptxas") or next(
    (found for path in sys.path for found in Path(path).glob("nvidia/cuda_nvcc/bin/ptxas")), None
)


def _driver():
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


DRIVER = _driver()
HAS_DEVICE = DRIVER is not None and DRIVER.cuInit(0) == 0
on_both_targets = pytest.mark.parametrize("target", ["host", "cuda"])
needs_ptxas = pytest.mark.skipif(PTXAS is None, reason="ptxas is not installed")


def assemble(ptx, folder, arch="sm_90"):
    (folder / "kernels.ptx").write_text(ptx)
    command = [
        PTXAS,
        f"-arch={arch}",
        "-O1",
        folder / "kernels.ptx",
        "-o",
        folder / "kernels.cubin",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@cache
def mock_driver():
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    flags = ["-shared", "-fPIC", "-pthread", "-Wall", "-Werror", f"-I{TOOLKIT_HEADERS}"]
    sources = INPUTS / "mock_cuda.c", INPUTS / "device_threads.c"
    (folder / "libcuda.so").symlink_to(name := "libcuda.so.1")
    subprocess.run(["cc", *flags, f"-Wl,-soname,{name}", *sources, "-o", folder / name], check=True)
    return folder / "libcuda.so"


def device_environment():
    """For a process that runs kernels: on a GPU if there is one, and else through the mock."""
    if HAS_DEVICE:
        return dict(os.environ)
    preloaded = {"LD_PRELOAD": str(mock_driver()), "MOCK_CUDA_QUIET": "1"}
    return os.environ | preloaded | {"PYTHONPATH": os.pathsep.join(sys.path)}


def run_on_device(code, *arguments, text=None):
    """What Python `code` prints in such a process. It must succeed."""
    prelude = "" if HAS_DEVICE else "import device_emulation\n"
    command = [sys.executable, "-c", prelude + code, *map(str, arguments)]
    done = subprocess.run(
        command, input=text, capture_output=True, text=True, env=device_environment(), timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_test(function, target):
    """Calls a function of a test file, with the passes to append for that target."""
    if target == "host":
        function(",convert-gpu-to-host")
    else:
        found = f"runpy.run_path({function.__code__.co_filename!r})[{function.__name__!r}]"
        run_on_device(f"import runpy; {found}('')")


def run_main(text, target, *flags):
    """What `--run` prints for either GPU target."""
    if target == "host":
        return pyopt(text, "--run", "--gpu-target=host", *flags)
    code = "import sys, pyopt.__main__\nsys.exit(pyopt.__main__.main())"
    return run_on_device(code, "--run", *flags, text=text)
