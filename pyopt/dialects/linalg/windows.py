"""Convolutions and poolings: the named ops that slide a window over their first input.

In a signature, d, h and w are positions in the output and D, H and W positions in the window.
The first input is read at `w * stride + W * dilation` where its signature says w.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import ClassVar

from pyopt.dialects.linalg import scalars
from pyopt.dialects.linalg.contractions import MultiplyAccumulate, read_signature
from pyopt.dialects.linalg.named import NamedOp, define
from pyopt.ir import (
    I64,
    AffineDim,
    AffineExpr,
    AffineMap,
    AttrKind,
    Builder,
    DenseElementsAttr,
    OptionalAttr,
    TensorType,
    Value,
)

Steps = tuple[int, ...]


def _steps_of(rank: int) -> AttrKind[Steps]:
    return AttrKind(
        f"64-bit signless int elements attribute of shape [{rank}]",
        lambda a: (
            isinstance(a, DenseElementsAttr) and (a.type.element, a.type.shape) == (I64, (rank,))
        ),
        lambda a: tuple(element.value for element in a.elements()),
        lambda steps: DenseElementsAttr(TensorType((rank,), I64), steps),
    )


def _spatial_loops(signature: str) -> list[str]:
    return [loop for loop in "dhw" if loop.upper() in signature]


@cache
def _window_maps(
    signature: str, strides: Steps | None, dilations: Steps | None
) -> tuple[AffineMap, ...]:
    loops, (image, *others) = read_signature(signature)
    dims: dict[str, AffineExpr] = {loop: AffineDim(i) for i, loop in enumerate(loops)}
    sliding = dict(dims)
    for axis, loop in enumerate(_spatial_loops(signature)):
        stride, dilation = (steps[axis] if steps else 1 for steps in (strides, dilations))
        sliding[loop] = dims[loop] * stride + dims[loop.upper()] * dilation
    rows = [[sliding[i] for i in image], *([dims[i] for i in indices] for indices in others)]
    return tuple(AffineMap.of(len(loops), 0, row) for row in rows)


class _Window(NamedOp):
    arity = 2
    signature: ClassVar[str]
    strides: Steps | None = None
    dilations: Steps | None = None

    @property
    def indexing_maps(self) -> Sequence[AffineMap]:
        return _window_maps(self.signature, self.strides, self.dilations)


class _Convolution(_Window, MultiplyAccumulate):
    pass


class _Pooling(_Window):
    """The second input only gives the window its shape."""

    function: ClassVar[str]

    def compute(self, b: Builder, *elements: Value) -> Value:
        element, _, total = elements
        element = scalars.convert(b, element, total.type, self.function.endswith("_unsigned"))
        return scalars.apply(b, self.function, total, element)


_PLAIN_CONVOLUTIONS = {
    "conv_1d": "wW: w, W -> w",
    "conv_2d": "hwHW: hw, HW -> hw",
    "conv_3d": "dhwDHW: dhw, DHW -> dhw",
}
_CONVOLUTIONS = {
    "conv_1d_ncw_fcw": "nfwcW: ncw, fcW -> nfw",
    "conv_1d_nwc_wcf": "nwfWc: nwc, Wcf -> nwf",
    "conv_2d_nchw_fchw": "nfhwcHW: nchw, fcHW -> nfhw",
    "conv_2d_ngchw_fgchw": "ngfhwcHW: ngchw, fgcHW -> ngfhw",
    "conv_2d_ngchw_gfchw": "ngfhwcHW: ngchw, gfcHW -> ngfhw",
    "conv_2d_nhwc_fhwc": "nhwfHWc: nhwc, fHWc -> nhwf",
    "conv_2d_nhwc_hwcf": "nhwfHWc: nhwc, HWcf -> nhwf",
    "conv_2d_nhwgc_gfhwc": "nhwgfHWc: nhwgc, gfHWc -> nhwgf",
    "conv_3d_ncdhw_fcdhw": "nfdhwcDHW: ncdhw, fcDHW -> nfdhw",
    "conv_3d_ndhwc_dhwcf": "ndhwfDHWc: ndhwc, DHWcf -> ndhwf",
    "depthwise_conv_1d_ncw_cw": "nwcW: ncw, cW -> ncw",
    "depthwise_conv_1d_nwc_wc": "nwcW: nwc, Wc -> nwc",
    "depthwise_conv_1d_nwc_wcm": "nwcmW: nwc, Wcm -> nwcm",
    "depthwise_conv_2d_nchw_chw": "nhwcHW: nchw, cHW -> nchw",
    "depthwise_conv_2d_nhwc_hwc": "nhwcHW: nhwc, HWc -> nhwc",
    "depthwise_conv_2d_nhwc_hwcm": "nhwcmHW: nhwc, HWcm -> nhwcm",
    "depthwise_conv_3d_ncdhw_cdhw": "ndhwDHWc: ncdhw, cDHW -> ncdhw",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwDHWc: ndhwc, DHWc -> ndhwc",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwmDHWc: ndhwc, DHWcm -> ndhwcm",
}
_POOLINGS = {
    "ncw": ("ncwW: ncw, W -> ncw", "sum max"),
    "nwc": ("nwcW: nwc, W -> nwc", "sum max min max_unsigned min_unsigned"),
    "nchw": ("nchwHW: nchw, HW -> nchw", "sum max"),
    "nhwc": ("nhwcHW: nhwc, HW -> nhwc", "sum max min max_unsigned min_unsigned"),
    "ndhwc": ("ndhwcDHW: ndhwc, DHW -> ndhwc", "sum max min"),
}
_POOLING_FUNCTIONS = {"sum": "add", "max": "max_signed", "min": "min_signed"}


def _strided(signature: str) -> dict[str, object]:
    kind = _steps_of(len(_spatial_loops(signature)))
    return {"signature": signature, "strides": OptionalAttr(kind), "dilations": OptionalAttr(kind)}


def _layout(signature: str) -> str:
    return f"`{signature.partition(': ')[2].lower()}`"


for _name, _signature in _PLAIN_CONVOLUTIONS.items():
    define(_name, _Convolution, f"The convolution {_layout(_signature)}.", signature=_signature)
for _name, _signature in _CONVOLUTIONS.items():
    define(_name, _Convolution, f"The convolution {_layout(_signature)}.", **_strided(_signature))
for _name, (_signature, _kinds) in _POOLINGS.items():
    for _kind in _kinds.split():
        define(
            f"pooling_{_name}_{_kind}",
            _Pooling,
            f"The {_kind} of each window, {_layout(_signature)}.",
            function=_POOLING_FUNCTIONS.get(_kind, _kind),
            **_strided(_signature),
        )
