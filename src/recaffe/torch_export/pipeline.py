"""The steps of `to_torch` and of an export, in order."""

import os
from collections.abc import Sequence
from typing import Any

import torch

from recaffe.dnn.net import Net
from recaffe.errors import Error, printable, warn
from recaffe.export.sizes import find_sizes
from recaffe.export.source import Source
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.files import PathLike, atomic_file
from recaffe.net import Network
from recaffe.precision import FLOAT32
from recaffe.torch_export import building
from recaffe.torch_export.check import check
from recaffe.torch_export.ends import find_ends, named_ports
from recaffe.torch_export.report import TorchReport
from recaffe.torch_export.source import importing_source, standalone_source
from recaffe.torch_export.translate import Translation, translate


def convert(net: Any, inputs: Sequence[str], outputs: Sequence[str]) -> Any:
    if isinstance(net, Net):
        source = Source(net, None, {}, None, (), False, inputs, outputs)
        return _module(_translated(source)[1]).eval()
    if not isinstance(network := getattr(net, "_network", None), Network):
        raise Error(
            f"expected a caffe.Net, but got {type(net).__name__}. For files, pass "
            "caffe.Net(prototxt, caffe.TEST, weights=caffemodel); for a solver, solver.net."
        )
    _warn_of(network.precision)
    with network.lock.held:
        ends = find_ends(network, inputs, named_ports(network, outputs))
        return _module(translate(network, ends)).train(network.state.phase == pb.TRAIN)


def export(source: Source, output: PathLike, static: bool) -> TorchReport:
    path, weights_path = _paths(output)
    with atomic_file(path) as staged, atomic_file(weights_path) as staged_weights:
        for target in (path, weights_path):
            source.refuse_to_overwrite(target)
        source.require_contents()
        network, translation = _translated(source)
        text = standalone_source(translation, os.path.splitext(weights_path)[1])
        written = building.run_source(text)
        with open(staged_weights, "wb") as file:
            torch.save(building.instantiate(written.Net, translation.values).state_dict(), file)
        staged.write_bytes(text.encode())
        shapes = {
            name: network.nodes[port.layer].tops[port.slot].dims
            for name, port in translation.ends.outputs.items()
        }
        tried = find_sizes(source.outline(), static).tried
        errors = check(network, translation, written, staged_weights, tried)
    inputs = {str(each): each.dims for each in translation.inputs.values()}
    return TorchReport(path, weights_path, inputs, shapes, list(zip(tried, errors, strict=True)))


def _module(translation: Translation) -> Any:
    cls = building.net_class(importing_source(translation))
    return building.instantiate(cls, translation.values)


def _translated(source: Source) -> tuple[Network, Translation]:
    _warn_of(source.model.precision)
    source.model.precision = FLOAT32
    network = source.build()
    ends = find_ends(network, (), source.output_ports(network) if source.is_cut else ())
    return network, translate(network, ends, source.model.definition.param)


def _warn_of(precision: str) -> None:
    if precision != FLOAT32:
        warn(f"the module computes in float32, so its results differ a little from {precision}'s.")


def _paths(output: PathLike) -> tuple[str, str]:
    """Of the source and of the state dict. `output` may be either, or their common stem."""
    name = os.fspath(output) if isinstance(output, str | os.PathLike) else ""
    stem, suffix = os.path.splitext(name)
    if suffix not in (".py", ".pt", ".pth"):
        stem = name
    if not os.path.basename(stem) or os.path.isdir(name):
        raise Error(
            f"the output must name a file, such as model.py, not {printable(str(output))!r}."
        )
    return f"{stem}.py", stem + (".pth" if suffix == ".pth" else ".pt")
