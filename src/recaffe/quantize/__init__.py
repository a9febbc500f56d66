"""Calibration for int8: which blobs a net rounds, to what ranges, and what that costs in accuracy.

`model` restates the net so that every value has a name. `placement` says which bottoms are rounded,
`ranges` to what, and `biases` cancels the mean error. `comparison` measures what is left, and
`pipeline` takes these steps in order. The engine only reads the `int8_param` that they write.
"""

import math
import numbers
from collections.abc import Sequence
from typing import Any

from recaffe.errors import Error
from recaffe.formats.paths import AnyPath, as_path, path_or_contents
from recaffe.quantize.report import QuantizeReport

__all__ = ["CALIBRATIONS", "DEFAULT_ITERATIONS", "QuantizeReport", "quantize"]

CALIBRATIONS = ("mse", "minmax")
DEFAULT_ITERATIONS = 10


def quantize(
    prototxt: Any,
    caffemodel: AnyPath,
    output: AnyPath,
    samples: Any = None,
    *,
    calibration: str = CALIBRATIONS[0],
    max_error: float | None = None,
    iterations: int = DEFAULT_ITERATIONS,
    level: int | None = None,
    stages: Sequence[str] = (),
) -> QuantizeReport:
    """Write a copy of the prototxt that holds ranges for `precision="int8"`, and report its error.

    `samples` is an iterable of input batches, preprocessed as for `forward`: each an array, or a
    dict of arrays by input. Their sizes may differ. Without samples, `iterations` batches are read
    from the net's own data layer. A fifth is kept out of calibration, to measure the error on.

    `calibration` is "mse", which clips outliers, or "minmax". With `max_error`, the most harmful
    layers stay in float32 until no output's relative error is above it: 0.01 is one per cent.

    Raises `caffe.Error`, and writes nothing, if the samples do not suit the net.
    """
    if calibration not in CALIBRATIONS:
        raise Error(f"calibration must be {' or '.join(CALIBRATIONS)}, not {calibration!r}.")
    is_bound = isinstance(max_error, numbers.Real) and 0 <= float(max_error) < math.inf
    if max_error is not None and not is_bound:
        raise Error(f"max_error must be a share such as 0.01, for 1%, but is {max_error!r}.")
    if not isinstance(iterations, numbers.Integral) or iterations < 1:
        raise Error(f"iterations must be a whole number of at least 1, but is {iterations!r}.")
    from recaffe.quantize.model import Model
    from recaffe.quantize.pipeline import write_quantized

    model = Model(prototxt, path_or_contents(caffemodel), level, stages)
    return write_quantized(
        model, as_path(output), samples, iterations, calibration == "mse", max_error
    )
