"""Import from ONNX. Nothing here imports `onnx` until a model is imported.

`loading` reads the file, and `translate` goes through its nodes. It folds those that are constant,
and for each of the others a function in `rules/` adds layers to a `Draft`. Transposes and reshapes
add none until a layer needs the values moved (`tensors`, `moves`). `simplify` removes and merges
layers, `refusals` reports those that cannot be written, `writing` names them, and `check` compares
the net with the file. Only then is anything written.
"""

import importlib.util
from collections.abc import Iterable, Mapping, Sequence

from recaffe.errors import Error
from recaffe.formats.paths import AnyPath, as_path
from recaffe.importer.report import ImportReport

__all__ = ["ImportReport", "import_onnx", "require_onnx"]


def import_onnx(
    onnx_path: AnyPath,
    prototxt_path: AnyPath,
    caffemodel_path: AnyPath,
    *,
    layers: str | Iterable[str] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: str | Iterable[str] | None = None,
) -> ImportReport:
    """Write an ONNX model as a deploy prototxt and its weights, after checking their results.

    By default the net has only what BVLC Caffe 1.0 reads. `layers` names further layer types to
    allow, or is `"all"`. `shapes` fixes the shapes of inputs, by name. `outputs` names the tensors
    at which the net ends, in place of the model's own outputs.

    Raises `caffe.Error`, and writes nothing, if a node cannot be translated or the results differ.
    """
    require_onnx()
    from recaffe.importer.pipeline import import_file

    source, prototxt, caffemodel = map(as_path, (onnx_path, prototxt_path, caffemodel_path))
    return import_file(source, prototxt, caffemodel, layers, shapes, outputs)


def require_onnx() -> None:
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise Error('importing needs onnx and onnxruntime: pip install "recaffe[onnx]"')
