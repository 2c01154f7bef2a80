"""What the GPU tests share: finding a device and the CUDA toolkit."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import pytest

INPUTS = Path(__file__).parent.parent / "gpu/Inputs"
PTXAS = shutil.which("ptxas")


def _driver():
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


DRIVER = _driver()
needs_device = pytest.mark.skipif(
    not DRIVER or DRIVER.cuInit(0) != 0, reason="there is no CUDA device"
)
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
