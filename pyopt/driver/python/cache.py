"""Keeps compiled code on disk, a file for each program.

A file appears whole or not at all, and starts with a checksum. So no lock is needed, and whatever
goes wrong with one only costs a compilation.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from pyopt.ir import Operation
from pyopt.passes.options import CompileOptions
from pyopt.syntax.printing.printer import print_op
from pyopt.syntax.printing.spellings import PrintOptions
from pyopt.target.selection import target_of

T = TypeVar("T")

_MOST_BYTES = 256 * 2**20
_MOST_FILES = 4096
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def key_of(module: Operation, options: CompileOptions) -> bytes:
    """The locations count too, since the code has them in its messages."""
    text = print_op(module, PrintOptions(generic=True))
    places = [str(op.loc) for op in module.walk()]
    facts = text, places, options, target_of(options), _compiler()
    return hashlib.sha256(ascii(facts).encode()).digest()


def is_cacheable(module: Operation) -> bool:
    """Nothing tells when the code of a plug-in has changed."""
    return all(type(op).__module__.startswith("pyopt.") for op in module.walk())


@cache
def _compiler() -> list[object]:
    """What changes with any file of pyopt, or with a release of the libraries that make code."""
    specs = map(find_spec, ("llvmlite", "islpy"))
    paths = [spec.origin for spec in specs if spec and spec.origin]
    for parent, folders, files in os.walk(Path(__file__).parents[2]):
        folders[:] = [folder for folder in folders if folder != "__pycache__"]
        paths += (os.path.join(parent, file) for file in files)
    statuses = {path: os.stat(path) for path in sorted(paths)}
    return [sys.version, *((path, s.st_size, s.st_mtime_ns) for path, s in statuses.items())]


def recall(key: bytes, make: Callable[[], T]) -> T:
    """What `make` gave for this key before, or else gives now."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    path = Path(home, "pyopt", "code", key.hex())
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:_CHECKSUM_BYTES] == _checksum(key, payload := stored[_CHECKSUM_BYTES:]):
            with suppress(OSError):
                path.touch()
            known: T = pickle.loads(payload)
            return known
    made = make()
    try:
        _store(path, _checksum(key, payload := pickle.dumps(made)) + payload)
        _evict(path.parent)
    except OSError as error:
        warnings.warn(f"pyopt cannot cache code in {path.parent}: {error.strerror}", stacklevel=1)
    return made


def _checksum(key: bytes, payload: bytes) -> bytes:
    return hashlib.sha256(key + payload).digest()


def _store(path: Path, data: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent)
    with open(descriptor, "wb") as file:
        file.write(data)
    with suppress(FileNotFoundError):  # another process has evicted it
        os.replace(temporary, path)


def _evict(directory: Path) -> None:
    """Those that were used longest ago go first, as in time do the leavings of a crash."""
    files = []
    for path in directory.iterdir():
        with suppress(FileNotFoundError):
            files.append((path.stat(), path))
    total = 0
    for count, (status, path) in enumerate(sorted(files, key=lambda file: -file[0].st_mtime_ns)):
        total += status.st_size
        if total > _MOST_BYTES or count >= _MOST_FILES:
            path.unlink(missing_ok=True)
