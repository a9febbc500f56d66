"""One rule for each ONNX operator that can be translated, in a file for each family."""

from recaffe.importer.rules import (  # noqa: F401 (each registers its rules)
    convolutions,
    elementwise,
    indices,
    logic,
    normalization,
    pooling,
    products,
    reductions,
    resizing,
    shapes,
    subscripts,
)
