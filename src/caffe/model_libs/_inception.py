"""Inception-v3 (Szegedy et al., 2016), with the layer names of its TensorFlow release."""

from typing import Any, NamedTuple

from caffe.model_libs._blocks import ConvBNLayer, InceptionTower, add
from caffe.net_spec import NetSpec

_Entry = dict[str, Any]


def _conv(outputs: int, height: int = 1, width: int | None = None) -> _Entry:
    """It keeps the size of the map."""
    kernel = [height, width or height]
    pad = [side // 2 for side in kernel]
    return {"num_output": outputs, "kernel_size": kernel, "pad": pad, "stride": 1}


def _pool(method: str) -> _Entry:
    return {"pool": method, "kernel_size": 3, "pad": 1, "stride": 1}


def _unpadded(entry: _Entry, stride: int = 2) -> _Entry:
    return entry | {"pad": 0, "stride": stride}


class _Tower(NamedTuple):
    #: What follows the module's name in those of its layers.
    folder: str
    entries: list[_Entry]
    #: Whether it ends in a 1 by 3 and a 3 by 1 convolution, side by side.
    forks: bool = False


def _modules() -> list[list[_Tower]]:
    halving_pool = _Tower("", [_unpadded(_pool("MAX"))])
    modules = [
        [
            _Tower("", [_conv(64)]),
            _Tower("/tower", [_conv(48), _conv(64, 5)]),
            _Tower("/tower_1", [_conv(64), _conv(96, 3), _conv(96, 3)]),
            _Tower("/tower_2", [_pool("AVE"), _conv(pooled)]),
        ]
        for pooled in (32, 64, 64)
    ]
    modules.append(
        [
            _Tower("", [_unpadded(_conv(384, 3))]),
            _Tower("/tower", [_conv(64), _conv(96, 3), _unpadded(_conv(96, 3))]),
            halving_pool,
        ]
    )
    for width in (128, 160, 160, 192):
        point, row, column = _conv(width), _conv(width, 1, 7), _conv(width, 7, 1)
        modules.append(
            [
                _Tower("", [_conv(192)]),
                _Tower("/tower", [point, row, _conv(192, 7, 1)]),
                _Tower("/tower_1", [point, column, row, column, _conv(192, 1, 7)]),
                _Tower("/tower_2", [_pool("AVE"), _conv(192)]),
            ]
        )
    modules.append(
        [
            _Tower("/tower", [point, _unpadded(_conv(320, 3))]),
            _Tower("/tower_1", [point, row, column, _unpadded(_conv(192, 3))]),
            halving_pool,
        ]
    )
    return modules + [
        [
            _Tower("", [_conv(320)]),
            _Tower("/tower", [_conv(384)], forks=True),
            _Tower("/tower_1", [_conv(448), _conv(384, 3)], forks=True),
            _Tower("/tower_2", [_pool(method), _conv(192)]),
        ]
        for method in ("AVE", "MAX")
    ]


def _numbered(stem: str, number: int) -> str:
    return f"{stem}_{number}" if number else stem


def _named(entries: list[_Entry]) -> list[_Entry]:
    """conv, conv_1 and so on, and the same for pool."""
    stems = ["pool" if "pool" in entry else "conv" for entry in entries]
    names = (_numbered(stem, stems[:index].count(stem)) for index, stem in enumerate(stems))
    return [entry | {"name": name} for entry, name in zip(entries, names, strict=True)]


def InceptionV3Body(
    net: NetSpec, from_layer: str, output_pred: bool = False, **bn_param: Any
) -> NetSpec:
    """Inception-v3, up to `mixed_10/join`, or with `output_pred` up to its 1008 probabilities."""

    def chain(bottom: str, folder: str, entries: list[_Entry]) -> str:
        InceptionTower(net, bottom, folder, entries, **bn_param)
        return f"{folder}/{entries[-1]['name']}"

    halve = _unpadded(_pool("MAX"))
    stem = [_unpadded(_conv(32, 3)), _unpadded(_conv(32, 3), 1), _conv(64, 3), halve]
    stem += [_conv(80), _unpadded(_conv(192, 3), 1), halve]
    last = from_layer
    for entry in _named(stem):
        name = entry.pop("name")
        if "pool" in entry:
            add(net, name, "Pooling", last, **entry)
        else:
            ConvBNLayer(net, last, name, True, True, use_scale=False, **entry, **bn_param)
        last = name

    for number, towers in enumerate(_modules()):
        module, ends = _numbered("mixed", number), []
        for tower in towers:
            end = chain(last, module + tower.folder, _named(tower.entries))
            if tower.forks:
                folder = f"{module}{tower.folder}/mixed"
                sides = _named([_conv(384, 1, 3), _conv(384, 3, 1)])
                end = add(
                    net, folder, "Concat", *(chain(end, folder, [each]) for each in sides), axis=1
                )
            ends.append(end)
        last = add(net, f"{module}/join", "Concat", *ends, axis=1)
    if output_pred:
        last = add(net, "pool_3", "Pooling", last, pool="AVE", kernel_size=8, pad=0, stride=1)
        last = add(net, "softmax", "InnerProduct", last, num_output=1008)
        add(net, "softmax_prob", "Softmax", last)
    return net
