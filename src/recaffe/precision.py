"""The precisions in which a net can compute."""

from recaffe.errors import Error

FLOAT32, BFLOAT16, INT8 = "float32", "bfloat16", "int8"
PRECISIONS = (FLOAT32, BFLOAT16, INT8)
TRAINING_PRECISIONS = (FLOAT32, BFLOAT16)

_OTHER_NAMES = {"fp32": FLOAT32, "f32": FLOAT32, "bf16": BFLOAT16, "i8": INT8}


def checked_precision(precision: object, trains: bool = False) -> str:
    """`precision`, if it names one that a net, or one that `trains`, can have."""
    known = TRAINING_PRECISIONS if trains else PRECISIONS
    if isinstance(precision, str) and precision in known:
        return str(precision)
    if isinstance(precision, str) and precision == INT8:
        raise Error(
            "int8 is for forward passes in the TEST phase. Train in float32 or bfloat16, then "
            "run `caffe quantize` on the result."
        )
    hint = ""
    if isinstance(precision, str):
        meant = _OTHER_NAMES.get(precision.lower(), precision.lower())
        hint = f" Did you mean {meant!r}?" if meant in known else ""
    *others, last = map(repr, known)
    raise Error(f"the precision must be {', '.join(others)} or {last}, not {precision!r}.{hint}")


def no_bfloat16(backend: str) -> str:
    """The notice for a backend that only rounds."""
    cause = f"The {backend} backend does not convolve in bfloat16"
    if backend == "cpu":
        cause = "This CPU has no bfloat16 instructions, or only slow ones"
    return f"{cause}. The net gives bfloat16's numbers, but will not be faster than in float32."
