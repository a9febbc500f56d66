"""The flags that say how pictures are prepared for a net."""

import dataclasses
import math

from recaffe.cli import viewing
from recaffe.cli.flags import Flag, Namespace, UsageError
from recaffe.data.preprocessing import Preprocessing

#: ImageNet's means, and for PyTorch its deviations, as the two model zoos use them.
_PRESETS = {
    "caffe": Preprocessing(mean_value=(104, 117, 123)),
    "pytorch": Preprocessing(
        rgb=True,
        mean_value=tuple(255 * mean for mean in (0.485, 0.456, 0.406)),
        scale=tuple(1 / (255 * deviation) for deviation in (0.229, 0.224, 0.225)),
    ),
}


def _numbers(text: str) -> list[float]:
    """Each may be a fraction, as in 1/255."""
    try:
        pairs = [entry.partition("/") for entry in text.split(",")]
        numbers = [float(above) / float(below if line else 1) for above, line, below in pairs]
    except (ValueError, ZeroDivisionError):
        numbers = [math.nan]
    if not all(map(math.isfinite, numbers)):
        raise ValueError("give one number, or one for each channel with commas between them.")
    return numbers


def _size(text: str) -> list[int]:
    sides = text.replace("x", ",").split(",")
    if len(sides) > 2 or not all(side.strip().isdecimal() and int(side) for side in sides):
        raise ValueError("give a height and a width, as in 256,256.")
    return [int(sides[0]), int(sides[-1])]


FLAGS = [
    Flag(
        "preset",
        "the usual values of the next flags for a net that was trained on ImageNet there",
        choices=tuple(_PRESETS),
    ),
    Flag("mean_value", "subtracted from the pixels", type=_numbers, metavar="B,G,R"),
    Flag("mean_file", "a mean image to subtract instead", metavar="FILE"),
    Flag("scale", "multiplies what is left; 1/255 is read too", type=_numbers, metavar="S"),
    Flag("rgb", "give the net RGB, not BGR; means are in the net's order", default=False),
    Flag("resize", "resize to this, then cut out the input's size", type=_size, metavar="H,W"),
]
SHAPE = Flag(
    "shape", "another shape for the input", type=viewing.SHAPE.type, metavar="BLOB=N,C,H,W"
)
NOT_GIVEN = (
    "the net gets BGR pixels from 0 to 255, with no mean taken off. If its weights were trained on "
    "others, give -preset, or -mean_value, -scale and -rgb."
)


def given_flags(args: Namespace) -> list[str]:
    return [flag.name for flag in FLAGS if getattr(args, flag.name)]


def from_flags(args: Namespace) -> Preprocessing:
    """A flag replaces the preset's value."""
    given = {name: getattr(args, name) for name in given_flags(args)}
    if {"mean_value", "mean_file"} <= given.keys():
        raise UsageError("give -mean_value or -mean_file, not both.")
    preset = _PRESETS.get(given.pop("preset", ""), Preprocessing())
    if "mean_file" in given:
        given["mean_value"] = ()
    return dataclasses.replace(preset, **given)
