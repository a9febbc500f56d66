"""Export to ONNX. Nothing here imports `onnx` until a net is exported.

`sizes` finds the axes that may change, `translate` builds the graph from `rules/`, and `check`
runs it in ONNX Runtime against the net. Only then is the file written.
"""

import importlib.util
from collections.abc import Mapping, Sequence
from typing import Any

from recaffe.errors import Error
from recaffe.export.report import ExportReport
from recaffe.formats.paths import AnyPath, as_path

__all__ = ["DEFAULT_OPSET", "OPSETS", "TARGETS", "ExportReport", "export_onnx"]

OPSETS = range(11, 24)
DEFAULT_OPSET = 17
TARGETS = ("opencv",)


def export_onnx(
    model: Any,
    weights: AnyPath | None,
    output: AnyPath,
    *,
    opset: int = DEFAULT_OPSET,
    static: bool = False,
    shapes: Mapping[str, Sequence[int]] | None = None,
    expose_state: bool = False,
    level: int | None = None,
    stages: Sequence[str] = (),
    allow_python: bool = False,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    target: str | None = None,
) -> ExportReport:
    """Write a net as an ONNX file, after checking in ONNX Runtime that it gives the same results.

    `model` is a prototxt's path or text, a `NetParameter`, a `caffe.Net` or a `caffe.dnn.Net`.
    `weights` is `None` for a net, which has its own. Batch, height and width stay dynamic where the
    net allows it, unless `static`. `shapes` replaces the shapes of inputs, by name. `expose_state`
    adds an input and an output for each state of a recurrent layer. `inputs` and `outputs` cut the
    net at these blobs. `target="opencv"` gives the file OpenCV 4's default output, names and
    detections.

    Raises `caffe.Error`, and writes nothing, if a layer cannot be translated or the results differ.
    """
    if not isinstance(opset, int) or opset not in OPSETS:
        raise Error(f"the opset must be from {OPSETS[0]} to {OPSETS[-1]}, but is {opset!r}.")
    if target not in (None, *TARGETS):
        raise Error(f"the target must be one of {TARGETS} or None, but is {target!r}.")
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise Error('exporting needs onnx and onnxruntime: pip install "recaffe[onnx]"')
    from recaffe.export.pipeline import export
    from recaffe.export.source import Source

    options = level, stages, allow_python, inputs, outputs, target == "opencv"
    source = Source(model, weights, shapes or {}, *options)
    if expose_state:
        source.expose_state()
    return export(source, as_path(output), opset, static)
