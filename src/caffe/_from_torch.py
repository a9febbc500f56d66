"""`caffe.from_torch`. PyTorch is imported only when it is called."""

import importlib.util
from collections.abc import Iterable
from typing import Any

from caffe._notebook import Net
from recaffe.errors import Error
from recaffe.formats.paths import AnyPath, as_path
from recaffe.importer import require_onnx

__all__ = ["from_torch"]


def from_torch(
    module: Any,
    example: Any,
    prototxt_path: AnyPath | None = None,
    caffemodel_path: AnyPath | None = None,
    *,
    layers: str | Iterable[str] | None = None,
) -> Net:
    """A TEST net that computes what a `torch.nn.Module` does in evaluation mode.

    `example` is an input, or a tuple of them, and gives the net its shapes. With the two paths, the
    net is also written. `layers` is as for `import_onnx`, except that a net which is not written
    may by default have any.

    Raises `caffe.Error`, and writes nothing, if the module cannot be translated or results differ.
    """
    require_onnx()
    if not importlib.util.find_spec("torch"):
        raise Error('from_torch needs PyTorch: pip install "recaffe[torch]"')
    from recaffe.importer.allowed import Allowed
    from recaffe.importer.pipeline import check_targets, listed
    from recaffe.importer.pytorch import import_module

    paths = [as_path(path) for path in (prototxt_path, caffemodel_path) if path is not None]
    if len(paths) == 1:
        raise Error("give both prototxt_path and caffemodel_path, or neither.")
    check_targets(paths, ())
    allowed = Allowed.named(listed("all" if layers is None and not paths else layers))
    imported, network = import_module(module, example, allowed)
    if paths:
        imported.write(*paths)
    return Net._wrap(network)
