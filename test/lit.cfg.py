# ruff: noqa: F821  (lit provides `config`)
import os
import shutil
import subprocess
import sys
from pathlib import Path

import lit.formats

root = Path(__file__).parent
config.name = "pyopt"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["unit", "Inputs"]
config.test_source_root = str(root)
config.test_exec_root = str(root.parent / "build" / "lit")

path = [str(Path(sys.executable).parent), os.environ["PATH"]]
if mlir_opt := shutil.which("mlir-opt-22"):
    config.available_features.add("mlir")
    tools = Path(mlir_opt).resolve().parent
    path.append(str(tools))
    config.substitutions.append(("%mlir_lib", str(tools.parent / "lib")))
config.environment["PATH"] = os.pathsep.join(path)
for name in ("HOME", "XDG_CACHE_HOME"):
    if name in os.environ:
        config.environment[name] = os.environ[name]

# Build the parser's table once, and not in every worker.
subprocess.run([sys.executable, "-m", "pyopt"], input=b"", capture_output=True, check=True)
