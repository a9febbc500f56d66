"""Reading a window's size, stride and padding from a definition, for convolution and pooling."""

import math
from collections.abc import Sequence
from typing import Any

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.limits import MAX_ELEMENTS
from recaffe.schedule.attributes import Window
from recaffe.schedule.values import Shape


def convolution_window(param: pb.ConvolutionParameter, axes: int) -> Window:
    def sizes(field: str, stem: str, default: int | None) -> Shape:
        values = getattr(param, field)
        if stem and (param.HasField(f"{stem}_h") or param.HasField(f"{stem}_w")):
            if axes != 2:
                raise Error(f"{stem}_h and {stem}_w need two spatial axes, but there are {axes}")
            if values:
                raise Error(f"give either {field} or {stem}_h and {stem}_w, not both")
            return _by_axis(param, stem, "hw", default)
        return _repeated(field, values, axes, default)

    return _checked(
        Window(
            sizes("kernel_size", "kernel", None),
            sizes("stride", "stride", 1),
            sizes("pad", "pad", 0),
            sizes("dilation", "", 1),
        )
    )


def pooling_window(param: pb.PoolingParameter, image: Shape) -> Window:
    letters = "dhw"[-len(image) :]

    def sizes(field: str, stem: str, default: int | None) -> Shape:
        if param.HasField(f"{stem}_d") and len(image) != 3:  # type: ignore[arg-type]
            raise Error(f"{stem}_d needs a bottom with five axes")
        in_plane = param.HasField(f"{stem}_h") or param.HasField(f"{stem}_w")  # type: ignore
        if not param.HasField(field):  # type: ignore[arg-type]
            if default is None and not in_plane:
                raise Error("it needs kernel_size, kernel_h and kernel_w, or global_pooling")
            return _by_axis(param, stem, letters, default)
        if in_plane:
            raise Error(f"give either {field} or {stem}_h and {stem}_w, not both")
        return _by_axis(param, stem, letters, getattr(param, field))

    stride, pad = sizes("stride", "stride", 1), sizes("pad", "pad", 0)
    if param.global_pooling:
        if any(field.name.startswith("kernel") for field, _ in param.ListFields()):
            raise Error("global_pooling takes the whole plane, so it cannot have a kernel size")
        if any(pad) or set(stride) != {1}:
            raise Error("global_pooling needs pad 0 and stride 1")
    kernel = image if param.global_pooling else sizes("kernel_size", "kernel", None)
    window = _checked(Window(kernel, stride, pad, (1,) * len(image)))
    if any(p >= k for p, k in zip(pad, kernel, strict=True)):
        raise Error(f"pad {pad} must be smaller than the kernel {kernel}")
    return window


def plane_of(window: Window) -> tuple[int, ...] | None:
    """For a window over two axes: its extents, its strides and its pads, each for height and width.

    With these, layers shape the usual image in a few lines, since a net may get a new size in every
    pass. They leave anything doubtful to their general rule and `check_reach`.
    """
    if len(window.kernel) != 2:
        return None
    extents = (d * (k - 1) + 1 for k, d in zip(window.kernel, window.dilation, strict=True))
    return *extents, *window.stride, *window.pad


def check_reach(window: Window, shape: Shape, positions: Shape) -> None:
    """Refuse windows that miss an image of `shape`, or that need more padding than can be held."""
    if any(size < 1 for size in shape[2:] + positions):
        raise Error(
            f"an image of size {shape[2:]} and a kernel of {window.kernel} with stride "
            f"{window.stride}, pad {window.pad} and dilation {window.dilation} do not fit "
            f"together: the other side would have size {positions}. Is the input too small?"
        )
    padded = window.padded(shape[2:], positions)
    if math.prod(max(size, 1) for size in shape[:2] + padded) > MAX_ELEMENTS:
        raise Error(
            f"with stride {window.stride}, pad {window.pad} and dilation {window.dilation}, the "
            f"padded image of size {padded} would exceed the limit of {MAX_ELEMENTS:,} elements"
        )


def _by_axis(param: Any, stem: str, letters: str, default: int | None) -> Shape:
    sizes = []
    for letter in letters:
        field = f"{stem}_{letter}"
        if param.HasField(field):
            sizes.append(getattr(param, field))
        elif default is None:
            raise Error(f"{field} is missing: the kernel needs a size on every spatial axis")
        else:
            sizes.append(default)
    return tuple(sizes)


def _repeated(field: str, values: Sequence[int], axes: int, default: int | None) -> Shape:
    if len(values) == axes:
        return tuple(values)
    if len(values) == 1:
        return (values[0],) * axes
    if values:
        raise Error(f"{field} is given {len(values)} times, but there are {axes} spatial axes")
    if default is None:
        raise Error(f"it needs {field}")
    return (default,) * axes


def _checked(window: Window) -> Window:
    for name in ("kernel", "stride", "dilation"):
        if 0 in getattr(window, name):
            raise Error(f"the {name} must be at least 1, but is {getattr(window, name)}")
    return window
