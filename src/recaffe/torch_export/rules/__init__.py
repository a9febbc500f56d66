"""One rule for each layer type that PyTorch can stand for, in a file for each family."""

from recaffe.torch_export.rules import (
    activations,
    detection,
    linear,
    losses,
    normalization,
    opencv,
    pooling,
    recurrent,
    shapes,
)

__all__ = [
    "activations",
    "detection",
    "linear",
    "losses",
    "normalization",
    "opencv",
    "pooling",
    "recurrent",
    "shapes",
]
