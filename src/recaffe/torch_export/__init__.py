"""Translation to PyTorch. Nothing here imports `torch` until a net is translated.

`ends` chooses the inputs, the outputs and the layers between them. For each layer, a function in
`rules/` gives `translate` a line of Python, which calls PyTorch or, where that has nothing alike,
the `library/`. `source` joins the lines into a class, and `building` makes an instance of it with
the net's weights. `pipeline` writes both to files, once `check` has compared them with the net.
"""

import importlib.util
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from recaffe.errors import Error
from recaffe.formats.paths import AnyPath, as_path

if TYPE_CHECKING:
    from recaffe.torch_export.report import TorchReport

__all__ = ["export_torch", "to_torch"]


def to_torch(net: Any, *, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> Any:
    """A `torch.nn.Module` that computes what a `caffe.Net` or `caffe.dnn.Net` does.

    It has a copy of the weights, under the layers' names, and is in training mode if the net's
    phase is TRAIN. It takes the tops of Input and data layers, and returns the net's output, or a
    dict of them if there are several. `inputs` and `outputs` cut the net at these blobs.

    Raises `caffe.Error` with a list of the layers that cannot be translated, if there are any.
    """
    _require_torch()
    from recaffe.torch_export.pipeline import convert

    return convert(net, _listed(inputs), _listed(outputs))


def export_torch(
    model: Any,
    weights: AnyPath | None,
    output: AnyPath,
    *,
    static: bool = False,
    shapes: Mapping[str, Sequence[int]] | None = None,
    expose_state: bool = False,
    level: int | None = None,
    stages: Sequence[str] = (),
    allow_python: bool = False,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
) -> "TorchReport":
    """Write a net as Python source, `output`.py, and a state dict, `output`.pt, after a check.

    The two need only PyTorch. The arguments are those of `export_onnx`, except that `static` only
    leaves out the check at a second size.

    Raises `caffe.Error`, and writes nothing, if a layer cannot be translated or the results differ.
    """
    _require_torch()
    from recaffe.export.source import Source
    from recaffe.torch_export.pipeline import export

    source = Source(model, weights, shapes or {}, level, stages, allow_python, inputs, outputs)
    if expose_state:
        source.expose_state()
    return export(source, as_path(output), static)


def _listed(names: Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _require_torch() -> None:
    if not importlib.util.find_spec("torch"):
        raise Error('this needs PyTorch: pip install "recaffe[torch]"')
