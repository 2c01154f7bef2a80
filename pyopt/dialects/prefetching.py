"""What `affine.prefetch` and `memref.prefetch` share."""

from __future__ import annotations

from pyopt.ir import BOOL_ATTR, I32_ATTR, Attr, Operation


class Prefetching(Operation):
    is_write = Attr(BOOL_ATTR, "isWrite")
    locality_hint = Attr(I32_ATTR, "localityHint")
    is_data_cache = Attr(BOOL_ATTR, "isDataCache")

    def verify(self) -> None:
        if not 0 <= self.locality_hint <= 3:
            raise self.error("attribute 'localityHint' must be from 0 to 3")
