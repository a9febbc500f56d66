"""Calibrate a net for int8, and report the error layer by layer.

It writes a copy of the prototxt that holds the ranges, for use with the same weights and
-precision int8. The samples are the pictures of -images, as (pixel - mean) * scale, or else come
from the net's own data layer. A fifth of them is kept out of calibration, to measure the error on.
"""

from recaffe.cli import Flag, Namespace, UsageError, options, preprocessing
from recaffe.quantize import CALIBRATIONS, DEFAULT_ITERATIONS, quantize

EXAMPLE = """
    caffe quantize -model deploy.prototxt -weights net.caffemodel -output int8.prototxt -images pics
    caffe quantize -model train_test.prototxt -weights net.caffemodel -output int8.prototxt
"""
_DEFAULT_LIMIT = 200
_FOR_PICTURES = [
    Flag("limit", f"the most pictures to take (default: {_DEFAULT_LIMIT})", type=int, minimum=1),
    *preprocessing.FLAGS,
    Flag("keep_size", "give the net each picture at its own size", default=False),
    preprocessing.SHAPE,
]
FLAGS = [
    options.MODEL,
    Flag("weights", "the trained weights", required=True, metavar="FILE"),
    Flag("output", "the prototxt to write", required=True, metavar="FILE"),
    Flag("calibration", "mse clips outliers", default=CALIBRATIONS[0], choices=CALIBRATIONS),
    Flag(
        "max_error",
        "leave the most harmful layers in float32 until no output's relative error is above this",
        type=options.share,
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
    for pair in ("keep_size", "mean_file"), ("keep_size", "resize"):
        if set(pair) <= set(given):
            raise UsageError(f"give -{pair[0]} or -{pair[1]}, not both.")
    return Pictures(
        args.images,
        args.limit or _DEFAULT_LIMIT,
        preprocessing.from_flags(args),
        dict([args.shape] if args.shape else []),
        args.keep_size,
    )
