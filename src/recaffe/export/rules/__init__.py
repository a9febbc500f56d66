"""One rule for each layer type that makes sense at inference, in a file for each family."""

from recaffe.export.rules import (
    activations,
    detection,
    linear,
    normalization,
    pooling,
    recurrent,
    regions,
    selection,
    shapes,
)

__all__ = [
    "activations",
    "detection",
    "linear",
    "normalization",
    "pooling",
    "recurrent",
    "regions",
    "selection",
    "shapes",
]
