"""Flags that several commands share."""

from recaffe.cli.flags import Flag
from recaffe.precision import FLOAT32, PRECISIONS


def comma_list(text: str) -> list[str]:
    """`a, b` as ["a", "b"]; empty entries are dropped."""
    return [entry.strip() for entry in text.split(",") if entry.strip()]


def share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ValueError("give a share, as in 0.01 or 1%.") from None


def _level(text: str) -> int:
    if not text.removeprefix("-").isdecimal() or not -(2**31) <= int(text) < 2**31:
        raise ValueError("a level is a whole number of at most 32 bits.")
    return int(text)


def _gpu_list(text: str) -> str:
    ids = comma_list(text)
    if ids != ["all"] and not all(entry.isdecimal() for entry in ids):
        raise ValueError("give device numbers separated by commas, or 'all'.")
    if len(set(ids)) < len(ids):
        raise ValueError("a device is named twice.")
    return ",".join(ids)


MODEL = Flag("model", "the net's prototxt", required=True, metavar="FILE")
#: None unless given.
LEVEL = Flag("level", "the net's level, for include and exclude rules", type=_level, metavar="N")
#: A list of names.
STAGE = Flag(
    "stage", "the net's stages, separated by commas", default=(), type=comma_list, metavar="A,B"
)
#: "", "all" or numbers with commas; `cli/devices.py` acts on it.
GPU = Flag("gpu", "run on these GPUs: 0, or 0,1, or all", default="", type=_gpu_list, metavar="IDS")
PRECISION = Flag("precision", "the precision of the products", default=FLOAT32, choices=PRECISIONS)


def phase_flag(default: str) -> Flag:
    """`-phase`, whose value is the text TRAIN or TEST."""
    return Flag("phase", "the net's phase", default=default, choices=("TRAIN", "TEST"))
