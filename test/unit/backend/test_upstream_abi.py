"""Objects call, and are called by, those from MLIR's own lowering, plainly and by C interfaces."""

import math
import re
import shutil
import subprocess

import numpy as np
import pytest
from support import mlir_opt, needs_mlir, pyopt

STRIDED = "memref<?x?xi32, strided<[?, ?], offset: ?>>"
SIGNATURES = [
    *([type_] for type_ in ("i1", "i8", "i24", "i40", "i128", "index", "f16", "bf16", "f32")),
    *([f"complex<{part}>"] for part in ("f16", "f32", "f64")),
    *([f"vector<{shape}>"] for shape in ("f32", "3xf32", "8xf64", "5xi8", "4xf16", "2x4xf32")),
    *([f"vector<{shape}>"] for shape in ("1x2xi32", "3x3x2xf64")),
    *([type_] for type_ in (STRIDED, "memref<*xi32>")),
    ["i1", "i24", "i8"],
    ["f32", "f32"],
    ["f32", "i32", "f64"],
    ["f64"] * 11,
    [*["f32"] * 7, "vector<2x4xf32>", "f32"],
    [*["f64"] * 7, "complex<f64>", *["i64"] * 7, "i128", "i8"],
    ["i8", "i16"] * 6,
    ["i64"] * 40,
    ["i8", "complex<f64>", "i8"],
    ["i32", "complex<f32>", "i8", "vector<2x3xf32>", "i128"],
    ["i8", STRIDED, "f32", "memref<*xi32>"],
]
LOWERING = [
    *("--expand-strided-metadata", "--lower-affine"),
    *("--convert-vector-to-llvm", "--convert-complex-to-standard", "--convert-to-llvm"),
    "--reconcile-unrealized-casts",
]
TOOLS = {"x86_64": ("cc", ()), "aarch64": ("aarch64-linux-gnu-gcc", ("qemu-aarch64",))}


def value_and_test(type_, n):
    """Ops that give %xN, and ops that say in %sameN whether %r#N is that."""
    x, r, same = f"%x{n}", f"%r#{n}", f"%same{n}"
    if type_.startswith("memref"):
        return (
            f"{x} = memref.cast %view : memref<2x2xi32, strided<[4, 2], offset: 5>> to {type_}",
            f"""%m{n} = memref.cast {r} : {type_} to {STRIDED}
            %e{n} = memref.load %m{n}[%c1, %c1] : {STRIDED}
            {same} = arith.cmpi eq, %e{n}, %eleven : i32""",
        )
    if part := re.fullmatch(r"complex<(.*)>", type_):
        value = f"{x} = complex.constant [{n}.5 : {part[1]}, -2.0 : {part[1]}] : {type_}"
        return value, f"{same} = complex.eq {x}, {r} : {type_}"
    compare = f"arith.{'cmpf oeq' if 'f' in type_ else 'cmpi eq'}, {x}, {r} : {type_}"
    if not type_.startswith("vector"):
        number = f"{n}.5" if "f" in type_ else -1 - n
        return f"{x} = arith.constant {number} : {type_}", f"{same} = {compare}"
    shape = list(map(int, re.findall(r"(\d+)x", type_)))
    numbers = (np.arange(math.prod(shape)) + (0.5 if "f" in type_ else -2)).reshape(shape)
    mask, flat = re.sub(r"[fi]\d+>", "i1>", type_), f"vector<{numbers.size}xi1>"
    return (
        f"{x} = arith.constant dense<{numbers.tolist()}> : {type_}",
        f"""%m{n} = {compare}
        %e{n} = vector.shape_cast %m{n} : {mask} to {flat}
        {same} = vector.reduction <and>, %e{n} : {flat} into i1""",
    )


def callees():
    def echo(number, types):
        listed, names = ", ".join(types), [f"%x{n}" for n in range(len(types))]
        parameters = ", ".join(map("{}: {}".format, names, types))
        return f"""func.func @echo{number}({parameters}) -> ({listed})
            attributes {{llvm.emit_c_interface}} {{ return {", ".join(names)} : {listed} }}"""

    return "\n".join(echo(*pair) for pair in enumerate(SIGNATURES))


def callers(attributes):
    """Each of them says whether it has got back what it passed."""

    def check(number, types):
        listed, count = ", ".join(types), len(types)
        values, tests = map("\n".join, zip(*map(value_and_test, types, range(count)), strict=True))
        joined = "\n".join(f"%all{n + 1} = arith.andi %all{n}, %same{n} : i1" for n in range(count))
        return f"""func.func private @echo{number}({listed}) -> ({listed}) attributes {attributes}
        func.func @check{number}() -> i32 {{
          %c1 = arith.constant 1 : index
          %eleven = arith.constant 11 : i32
          %all0 = arith.constant true
          %table = memref.get_global @table : memref<3x4xi32>
          %view = memref.subview %table[1, 1] [2, 2] [1, 2]
            : memref<3x4xi32> to memref<2x2xi32, strided<[4, 2], offset: 5>>
          {values}
          %r:{count} = call @echo{number}({", ".join(f"%x{n}" for n in range(count))})
            : ({listed}) -> ({listed})
          {tests}
          {joined}
          %verdict = arith.extui %all{count} : i1 to i32
          return %verdict : i32
        }}"""

    numbers = np.arange(12).reshape(3, 4).tolist()
    table = f'memref.global "private" @table : memref<3x4xi32> = dense<{numbers}>\n'
    return table + "\n".join(check(*pair) for pair in enumerate(SIGNATURES))


def by_pyopt(text, triple, path):
    pyopt(text, f"--target={triple}", "--emit=obj", "-o", path)


def by_mlir(text, triple, path):
    translate = ["mlir-translate-22", "--mlir-to-llvmir"]
    code = subprocess.check_output(translate, input=mlir_opt(text, *LOWERING), text=True)
    llc = ["llc-22", f"-mtriple={triple}", "-relocation-model=pic", "-filetype=obj", "-o", path]
    subprocess.run(llc, input=code, text=True, check=True)


@needs_mlir
@pytest.mark.parametrize(("caller", "callee"), [(by_pyopt, by_mlir), (by_mlir, by_pyopt)])
@pytest.mark.parametrize("architecture", TOOLS)
def test_values_come_back(architecture, caller, callee, tmp_path):
    (linker, emulator), triple = TOOLS[architecture], f"{architecture}-linux-gnu"
    if not all(map(shutil.which, [linker, *emulator, "llc-22"])):
        pytest.skip(f"needs llc-22 and the tools for {architecture}")
    callee(callees(), triple, tmp_path / "callees.o")
    checks = "".join(
        f'int check{n}(void); if (!check{n}()) puts("{types}"), fflush(stdout);'
        for n, types in enumerate(SIGNATURES)
    )
    (tmp_path / "main.c").write_text(f"#include <stdio.h>\nint main(void) {{ {checks} }}")
    for attributes in ("{}", "{llvm.emit_c_interface}"):
        caller(callers(attributes), triple, tmp_path / "callers.o")
        link = [linker, "-static", "main.c", "callers.o", "callees.o"]
        subprocess.run(link, cwd=tmp_path, check=True)
        done = subprocess.run([*emulator, "./a.out"], cwd=tmp_path, capture_output=True, text=True)
        assert (done.stdout, done.returncode) == ("", 0), attributes
