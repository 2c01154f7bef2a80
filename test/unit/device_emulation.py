"""Has the mock driver run a device's own LLVM IR, as it is after optimization, on CPU threads.

Once this is imported, a comment in the PTX leads the mock to a library made from the same IR.
"""

import atexit
import itertools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import llvmlite.binding as llvm

from pyopt.backend.cuda import ptx
from pyopt.backend.llvm.machine import cpu_target
from pyopt.passes import CompileOptions

FOLDER = Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, FOLDER)
FOR_THE_CPU = {
    r"(?m)^target .*": "",
    r"(?m)^(attributes #\d+ = ).*": r"\1{ nounwind }",
    r"\bptx_kernel |syncscope\(\"\w+\"\) | addrspace\(\d\)(?= global| constant)": "",
    r"addrspacecast \(ptr addrspace\(\d\) (@[^ ]+) to ptr\)": r"\1",
    r"ptr addrspace\(\d\)": "ptr",
    r"addrspacecast (ptr \S+) to ptr": r"getelementptr i8, \1, i64 0",
    r"@llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.([xyz])": r"@device_\1_\2",
    r"@llvm\.nvvm\.read\.ptx\.sreg\.dynamic_smem_size": "@device_shared_size",
    r"@llvm\.nvvm\.isspacep\.local": "@device_is_local",
    r"@(malloc|free)\b": r"@device_\1",
    r"@llvm\.nvvm\.barrier\.cta\.sync\.all": "@device_barrier",
    r"@llvm\.nvvm\.barrier\.cta\.sync\.aligned\.all": "@device_aligned_barrier",
    r"@llvm\.nvvm\.shfl\.sync\.idx\.i32": "@device_shuffle",
    r"@vprintf": "@device_vprintf",
}
assemble = ptx.assemble


def entry(kernel):
    """A function that takes the parameters as the driver gets them."""
    types = [re.sub(r" addrspace\(\d\)", "", str(argument.type)) for argument in kernel.arguments]
    loads = "".join(
        f"%at{n} = getelementptr ptr, ptr %all, i64 {n}\n%cell{n} = load ptr, ptr %at{n}\n"
        f"%v{n} = load {type_}, ptr %cell{n}, align 1\n"
        for n, type_ in enumerate(types)
    )
    call = f"call void @{kernel.name}({', '.join(f'{t} %v{n}' for n, t in enumerate(types))})"
    meets = int("nvvm.barrier" in str(kernel) or "nvvm.shfl" in str(kernel))
    return (
        f"@{kernel.name}.meets = constant i32 {meets}\n"
        f"define void @{kernel.name}.run(ptr %all) {{\n{loads}{call}\nret void\n}}\n"
    )


def assemble_for_both(module, target):
    kernels = [function for function in module.functions if re.match(r"k\d+_", function.name)]
    text = str(module) + "".join(map(entry, kernels))
    for pattern, replacement in FOR_THE_CPU.items():
        text = re.sub(pattern, replacement, text)
    numbers = itertools.count()
    text = re.sub(r"(?<=@device_aligned_barrier\(i32 )0", lambda _: str(next(numbers)), text)
    stem = FOLDER / str(len(list(FOLDER.iterdir())))
    # It is not optimized again, so that it does just what the device was told to.
    image = cpu_target(CompileOptions()).machine.emit_object(llvm.parse_assembly(text))
    stem.with_suffix(".o").write_bytes(image)
    subprocess.run(["cc", "-shared", stem.with_suffix(".o"), "-lm", "-o", stem], check=True)
    return f"// runs {stem}\n{assemble(module, target)}"


ptx.assemble = assemble_for_both
