"""One rule for each ONNX operator that can be translated, in a file for each family."""

from recaffe.importer.rules import (
    elementwise,
    indices,
    linear,
    normalization,
    pooling,
    resizing,
    shapes,
)

__all__ = ["elementwise", "indices", "linear", "normalization", "pooling", "resizing", "shapes"]
