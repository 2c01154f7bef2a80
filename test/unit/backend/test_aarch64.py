"""Programs print on aarch64, under qemu-user, what they print on this machine."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support import pyopt

TESTS = Path(__file__).parents[2]
LINKER, QEMU = "aarch64-linux-gnu-gcc", "qemu-aarch64"
PROGRAMS = [
    ("backend/control-flow.mlir", "-O0"),
    ("backend/vectors.mlir", "-O2"),
    ("backend/threads.mlir", "-O2 --threads=2"),
    ("memref/offsets.mlir", "-O1"),
    ("loops/extrema-with-nan.mlir", "-O3"),
    ("loops/guarded-operations.mlir", "-O3"),
    ("loops/scatter-with-duplicates.mlir", "-O3"),
    ("tiling/dense-layer.mlir", "-O3 --fast-math"),
]


@pytest.mark.skipif(
    not (shutil.which(LINKER) and shutil.which(QEMU)), reason=f"needs {LINKER} and {QEMU}"
)
@pytest.mark.parametrize(("name", "flags"), PROGRAMS)
def test_the_same_output(name, flags, tmp_path):
    text, image, program = (TESTS / name).read_text(), tmp_path / "f.o", tmp_path / "f"
    renamed = text.replace("@main", "@start")
    pyopt(renamed, *flags.split(), "--target=aarch64-linux-gnu", "--emit=obj", "-o", image)
    (caller := tmp_path / "main.c").write_text("void start(void); int main(void) { start(); }")
    subprocess.run([LINKER, "-static", "-fopenmp", caller, image, "-lm", "-o", program], check=True)
    emulated = subprocess.run([QEMU, program], capture_output=True, text=True, check=True).stdout
    expected = pyopt(text, *flags.split(), "--run")
    # The sign of a NaN that an operation makes is the processor's choice.
    assert expected and emulated.replace("-nan", "nan") == expected.replace("-nan", "nan")
