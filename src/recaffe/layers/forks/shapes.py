"""Shape checks that the forks' layers share."""

from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.schedule.values import Shape


def image_dims(blob: Blob, role: str = "its bottom") -> Shape:
    """The shape of a blob that must be (N, C, H, W). `role` names it in the error."""
    if len(blob.dims) != 4:
        raise Error(f"{role} must have 4 axes (N, C, H, W), but has the shape {blob.dims}")
    return blob.dims


def check_positive(**values: float) -> None:
    """Raise unless every field, passed under its prototxt name, is finite and above zero."""
    for name, value in values.items():
        if not 0 < value < float("inf"):
            raise Error(f"{name} must be positive, but is {value:g}")
