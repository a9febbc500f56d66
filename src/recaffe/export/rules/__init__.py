"""One rule for each layer type that makes sense at inference, in a file for each family."""

from recaffe.export.rules import (
    activations,
    detection,
    dropout,
    layer_norm,
    linear,
    normalization,
    opencv,
    pooling,
    recurrent,
    regions,
    selection,
    shapes,
    text_and_video,
    yolo,
)

__all__ = [
    "activations",
    "detection",
    "dropout",
    "layer_norm",
    "linear",
    "normalization",
    "opencv",
    "pooling",
    "recurrent",
    "regions",
    "selection",
    "shapes",
    "text_and_video",
    "yolo",
]
