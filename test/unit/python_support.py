"""What the tests of calls from Python share."""

import ctypes

import pytest


class HeapUse(ctypes.Structure):
    _fields_ = (
        ("before", ctypes.c_size_t * 7),
        ("used", ctypes.c_size_t),
        ("_", ctypes.c_int64 * 2),
    )


def heap_in_use():
    if not hasattr(libc := ctypes.CDLL(None), "mallinfo2"):
        pytest.skip("needs glibc")
    return ctypes.CFUNCTYPE(HeapUse)(("mallinfo2", libc))().used
