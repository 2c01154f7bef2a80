"""Reads the input as people save it, and writes the output whole or not at all."""

from __future__ import annotations

import codecs
import errno
import os
import re
import stat
import sys

from pyopt.ir import CompileError, Location, Source, to_bytes

MAX_INPUT_BYTES = 2**30

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_IMPORT_LLVM = "pyopt reads MLIR text, and does not support the llvm dialect; compile it with clang"
_MAGIC_NUMBERS = {
    b"ML\xefR": "this is MLIR bytecode; convert it to text first: mlir-opt FILE -o FILE.mlir",
    b"BC\xc0\xde": f"this is LLVM bitcode; {_IMPORT_LLVM}",
    b"\x1f\x8b": "this is a gzip file; decompress it first",
    b"\x1b[": "this file holds a terminal's colour codes; save it without them",
}
# MLIR allows any byte in a comment or string, so only the file's start is judged.
_SNIFFED_CHARACTERS = 16
_BINARY = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\udc80-\udcff]")
_COMMENT_FIRST = r"\s*//"
_LLVM_IR = re.compile(
    r"\s*(; ModuleID|source_filename *=|target (triple|datalayout) *=|;.*\n|(define|declare) .*@"
    r"|@\S+ = .*(global|constant) |%\S+ = type )"
)
_DESCRIPTOR = r"(/dev|(?P<process>/proc/\d+)(/task/\d+)?)/fd/(?P<number>\d{1,9})"
_MOST_LINKS = 40


def decode_source(name: str, data: bytes) -> Source:
    """Raises a CompileError that names what the file is, if it is not MLIR text."""

    def refusal(message: str) -> CompileError:
        return CompileError(Location(Source(name, "")), message)

    if len(data) > MAX_INPUT_BYTES:
        raise refusal(f"the input is larger than {MAX_INPUT_BYTES >> 30} GiB")
    for magic, message in _MAGIC_NUMBERS.items():
        if data.startswith(magic):
            raise refusal(message)
    wide = next((code for mark, code in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), None)
    try:
        text = data.decode(wide) if wide else data.decode("utf-8-sig", "surrogateescape")
    except UnicodeDecodeError as error:
        raise refusal(f"the file starts as {wide} but is not: {error.reason}") from None
    if _BINARY.search(text[:_SNIFFED_CHARACTERS]) and not re.match(_COMMENT_FIRST, text):
        raise refusal("this is a binary file, or UTF-16 with no byte order mark; save it as UTF-8")
    return text_source(name, text)


def text_source(name: str, text: str) -> Source:
    source = Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    if _LLVM_IR.match(source.text):
        raise CompileError(Location(source), f"this is LLVM IR; {_IMPORT_LLVM}")
    return source


def read_source(path: str) -> Source:
    """`-` is standard input."""
    if path == "-":
        return decode_source("<stdin>", sys.stdin.buffer.read(MAX_INPUT_BYTES + 1))
    with open(path, "rb") as file:
        is_regular = stat.S_ISREG((status := os.fstat(file.fileno())).st_mode)
        limit = min(status.st_size, MAX_INPUT_BYTES) if is_regular else MAX_INPUT_BYTES
        return decode_source(path, file.read(limit + 1))


def write_output(path: str, content: str | bytes) -> None:
    """Replaces a file in one step, so that make never takes a partial one for fresh."""
    data = to_bytes(content) if isinstance(content, str) else content
    if path == "-":
        _write_all(sys.stdout.fileno(), data)
        return
    target = _link_target(path)
    descriptor = re.fullmatch(_DESCRIPTOR, target)
    if descriptor and descriptor["process"] in (None, os.path.realpath("/proc/self")):
        _write_all(int(descriptor["number"]), data)
    elif descriptor or (os.path.exists(target) and not os.path.isfile(target)):  # or a device
        with open(target, "ab", buffering=0) as stream:
            _write_all(stream.fileno(), data)
    else:
        _replace(target, data)


def _link_target(path: str) -> str:
    """The real path, but for the link of a descriptor, whose file may have no name."""
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        path = os.path.join(folder := os.path.realpath(folder), name)
        if re.fullmatch(_DESCRIPTOR, path) or not os.path.islink(path):
            return path
        path = os.path.join(folder, os.readlink(path))
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def _replace(target: str, data: bytes) -> None:
    temporary = os.path.join(os.path.dirname(target), f".pyopt-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if os.path.exists(target):
                os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
            file.write(data)
        os.replace(temporary, target)
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]
