"""Pictures of a net's definition, by way of Graphviz.

`caffe_net` is a `NetParameter`, a `NetSpec` or a path. `rankdir` is where the arrows point: "LR",
"RL", "TB" or "BT". `phase` leaves out the layers of the other phase, and `display_lrm` shows each
layer's `lr_mult`s.
"""

import os
from pathlib import Path
from typing import Any

from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.files import atomic_file
from recaffe.net.pycaffe import FilePath, NetSource
from recaffe.report.drawing import Style, draw_definition
from recaffe.report.graphviz import Graph

__all__ = [
    "choose_color_by_layertype",
    "draw_net",
    "draw_net_to_file",
    "get_edge_label",
    "get_layer_label",
    "get_layer_lr_mult",
    "get_pooling_types_dict",
    "get_pydot_graph",
]


def get_pydot_graph(
    caffe_net: NetSource,
    rankdir: str,
    label_edges: bool = True,
    phase: int | None = None,
    display_lrm: bool = False,
) -> Any:
    """The picture as a `pydot.Dot`."""
    return _graph(caffe_net, rankdir, label_edges, phase, display_lrm).to_pydot()


def draw_net(
    caffe_net: NetSource,
    rankdir: str,
    ext: str = "png",
    phase: int | None = None,
    display_lrm: bool = False,
) -> bytes:
    """The contents of a picture file of the type `ext`. "raw" and "dot" give Graphviz's input."""
    return _graph(caffe_net, rankdir, True, phase, display_lrm).render(ext)


def draw_net_to_file(
    caffe_net: NetSource,
    filename: FilePath,
    rankdir: str = "LR",
    phase: int | None = None,
    display_lrm: bool = False,
) -> None:
    """Write a picture of the type that the file's suffix names."""
    suffix = os.fsdecode(filename).rpartition(".")[2].lower()
    picture = draw_net(caffe_net, rankdir, suffix, phase, display_lrm)
    with atomic_file(Path(os.fsdecode(filename))) as path:
        path.write_bytes(picture)


def _graph(source: Any, rankdir: str, labels: bool, phase: int | None, multipliers: bool) -> Graph:
    style = Style(direction=rankdir, label_edges=labels, multipliers=multipliers)
    return draw_definition(
        source.to_proto() if hasattr(source, "to_proto") else source, style, phase
    )


# The rest gives pycaffe's words and colours, for scripts that make pictures of their own.

_CONVOLUTIONS = ("Convolution", "Deconvolution")
_WEIGHTED = (*_CONVOLUTIONS, "InnerProduct")


def get_pooling_types_dict() -> dict[int, str]:
    return {number: name for name, number in pb.PoolingParameter.PoolMethod.items()}


def choose_color_by_layertype(layertype: str) -> str:
    if layertype in _CONVOLUTIONS:
        return "#FF5050"
    return {"Pooling": "#FF9900", "InnerProduct": "#CC33FF"}.get(layertype, "#6495ED")


def get_edge_label(layer: pb.LayerParameter) -> str:
    """The batch size or number of outputs, in dot's syntax."""
    if layer.type in _CONVOLUTIONS:
        return str(layer.convolution_param.num_output)
    return {
        "Data": f"Batch {layer.data_param.batch_size}",
        "InnerProduct": str(layer.inner_product_param.num_output),
    }.get(layer.type, '""')


def get_layer_lr_mult(layer: pb.LayerParameter) -> tuple[float, float]:
    """The `lr_mult` of the weights and of the biases."""
    if layer.type not in _WEIGHTED or len(layer.param) > 2:
        raise ValueError(f"layer {layer.name!r} ({layer.type}) is not one of weights and biases")
    weights, biases, *_ = [entry.lr_mult for entry in layer.param] + [1.0, 1.0]
    return weights, biases


def get_layer_label(layer: pb.LayerParameter, rankdir: str, display_lrm: bool = False) -> str:
    """The name, type and window, in dot's syntax."""
    kind, window = layer.type, []
    if layer.type == "Pooling":
        pool = layer.pooling_param
        kind += " " + get_pooling_types_dict()[pool.pool]
        window = [pool.kernel_size, pool.stride, pool.pad]
    elif layer.type in _CONVOLUTIONS:
        conv = layer.convolution_param
        window = [(conv.kernel_size or [1])[0], (conv.stride or [1])[0], (conv.pad or [0])[0]]
    parts = [layer.name.replace("\\", "\\\\").replace('"', '\\"'), f"({kind})"]
    parts += map("{}: {}".format, ("kernel size", "stride", "pad"), window)
    if display_lrm and layer.type in _WEIGHTED and any(rates := get_layer_lr_mult(layer)):
        parts.append("lr mult: {:.1f}, {:.1f}".format(*rates))
    return '"' + (" " if rankdir in ("TB", "BT") else r"\n").join(parts) + '"'
