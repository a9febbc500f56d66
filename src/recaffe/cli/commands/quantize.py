"""Calibrate a net for int8, and report the error layer by layer.

It writes a copy of the prototxt that holds the ranges, for use with the same weights and
-precision int8. The samples are the pictures of -images, as (pixel - mean) * scale, or else come
from the net's own data layer. A fifth of them is kept out of calibration, to measure the error on.
"""

import math

from recaffe.cli import Flag, Namespace, UsageError, options, viewing
from recaffe.quantize import CALIBRATIONS, DEFAULT_ITERATIONS, quantize

EXAMPLE = """
    caffe quantize -model deploy.prototxt -weights net.caffemodel -output int8.prototxt -images pics
    caffe quantize -model train_test.prototxt -weights net.caffemodel -output int8.prototxt
"""
_DEFAULT_LIMIT = 200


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


def _share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ValueError("give a share, as in 0.01 or 1%.") from None


_FOR_PICTURES = [
    Flag("limit", f"the most pictures to take (default: {_DEFAULT_LIMIT})", type=int, minimum=1),
    Flag("mean_value", "subtracted from the pixels", type=_numbers, metavar="B,G,R"),
    Flag("mean_file", "a mean image to subtract instead", metavar="FILE"),
    Flag("scale", "multiplies what is left; 1/255 is read too", type=_numbers, metavar="S"),
    Flag("rgb", "give the net RGB, not BGR; means are in the net's order", default=False),
    Flag("resize", "resize to this, then cut out the input's size", type=_size, metavar="H,W"),
    Flag("keep_size", "give the net each picture at its own size", default=False),
    Flag("shape", "another shape for the input", type=viewing.SHAPE.type, metavar="BLOB=N,C,H,W"),
]
FLAGS = [
    options.MODEL,
    Flag("weights", "the trained weights", required=True, metavar="FILE"),
    Flag("output", "the prototxt to write", required=True, metavar="FILE"),
    Flag("calibration", "mse clips outliers", default=CALIBRATIONS[0], choices=CALIBRATIONS),
    Flag(
        "max_error",
        "leave the most harmful layers in float32 until no output's relative error is above this",
        type=_share,
        metavar="SHARE",
    ),
    Flag(
        "iterations",
        f"how many batches to read from the data layer (default: {DEFAULT_ITERATIONS})",
        type=int,
        minimum=1,
        metavar="N",
    ),
    Flag("images", "a folder of pictures, or a text file that lists them", metavar="PATH"),
    *_FOR_PICTURES,
    options.LEVEL,
    options.STAGE,
]


def run(args: Namespace) -> None:
    report = quantize(
        args.model,
        args.weights,
        args.output,
        _pictures(args),
        calibration=args.calibration,
        max_error=args.max_error,
        iterations=args.iterations or DEFAULT_ITERATIONS,
        level=args.level,
        stages=args.stage,
    )
    print(report)


def _pictures(args: Namespace) -> object:
    from recaffe.quantize.pictures import Pictures

    given = [flag.name for flag in _FOR_PICTURES if getattr(args, flag.name)]
    if args.images is None:
        if given:
            raise UsageError(f"-{given[0]} goes with -images. A data layer has transform_param.")
        return None
    if args.iterations:
        raise UsageError("-iterations is for a data layer. With -images, use -limit.")
    for pair in ("mean_value", "mean_file"), ("keep_size", "mean_file"), ("keep_size", "resize"):
        if set(pair) <= set(given):
            raise UsageError(f"give -{pair[0]} or -{pair[1]}, not both.")
    return Pictures(
        args.images,
        args.limit or _DEFAULT_LIMIT,
        dict([args.shape] if args.shape else []),
        args.resize or (),
        args.keep_size,
        args.rgb,
        args.mean_value or (),
        args.mean_file or None,
        args.scale or (1.0,),
    )
