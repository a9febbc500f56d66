"""The classifiers that SSD is built on, with the layer names of their published weights."""

from collections.abc import Iterable
from typing import Any

from caffe.model_libs._blocks import ConvBNLayer, ResBody, add, weights_and_bias
from caffe.net_spec import NetSpec

_LRN = {
    "local_size": 3,
    "alpha": 5e-5,
    "beta": 0.75,
    "norm_region": "WITHIN_CHANNEL",
    "engine": "CAFFE",
}
_VGG_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))


def ZFNetBody(
    net: NetSpec,
    from_layer: str,
    need_fc: bool = True,
    fully_conv: bool = False,
    reduced: bool = False,
    dilated: bool = False,
    dropout: bool = True,
    need_fc8: bool = False,
    freeze_layers: Iterable[str] = (),
) -> NetSpec:
    """Zeiler and Fergus's net. The arguments are as in `VGGNetBody`; `need_fc8` adds the scores."""
    last = from_layer
    for number, (outputs, size) in enumerate(((96, 7), (256, 5)), 1):
        last = _convolve(net, f"conv{number}", last, outputs, size, pad=size // 2, stride=2)
        last = add(net, f"norm{number}", "LRN", _rectify(net, number, last), **_LRN)
        last = _pool(net, f"pool{number}", last, 3, 2, pad=1)
    for number, outputs in enumerate((384, 384, 256), 3):
        last = _rectify(net, number, _convolve(net, f"conv{number}", last, outputs, 3, pad=1))
    if need_fc:
        last = _pool(net, "pool5", last, 3, 1 if dilated else 2, pad=1)
        window = {"size": 3 if reduced else 6, "pad": 5 if dilated else 2}
        if dilated or reduced:
            window["dilation"] = 5 if dilated and reduced else 2
        last = _classifier(net, last, window if fully_conv else None, reduced, dropout)
    if need_fc8:
        if fully_conv:
            _convolve(net, "fc8", last, 1000, 1)
        else:
            add(net, "fc8", "InnerProduct", last, num_output=1000)
        add(net, "prob", "Softmax", "fc8")
    return _freeze(net, freeze_layers)


def VGGNetBody(
    net: NetSpec,
    from_layer: str,
    need_fc: bool = True,
    fully_conv: bool = False,
    reduced: bool = False,
    dilated: bool = False,
    nopool: bool = False,
    dropout: bool = True,
    freeze_layers: Iterable[str] = (),
    dilate_pool4: bool = False,
) -> NetSpec:
    """VGG-16, up to `relu5_3`, or with `need_fc` up to `fc7`.

    `fully_conv` makes fc6 and fc7 convolutions, and `reduced` smaller ones. `dilated` and
    `dilate_pool4` keep the resolution at pool5 and pool4, and dilate what follows. `nopool` puts
    convolutions in the poolings' places. The `freeze_layers` do not learn.
    """
    last, dilation = from_layer, 1
    for stage, (outputs, depth) in enumerate(_VGG_STAGES, 1):
        window = {"pad": dilation} | ({"dilation": dilation} if stage == 5 else {})
        for label in (f"{stage}_{number + 1}" for number in range(depth)):
            last = _rectify(net, label, _convolve(net, f"conv{label}", last, outputs, 3, **window))
        if stage == 5 and not need_fc:
            return _freeze(net, freeze_layers)
        keeps_size = {4: dilate_pool4 and not nopool, 5: dilated}.get(stage, False)
        if nopool:
            name, stride = f"conv{stage}_{depth + 1}", 1 if keeps_size else 2
            last = _convolve(net, name, last, outputs, 3, pad=1, stride=stride)
        elif keeps_size:
            last = _pool(net, f"pool{stage}", last, 3, 1, pad=1)
        else:
            last = _pool(net, f"pool{stage}", last, 2, 2)
        dilation *= 2 if keeps_size else 1
    # Every third tap of the 7 by 7 window makes the reduced one.
    size, dilation = (3, 3 * dilation) if reduced else (7, dilation)
    window = {"size": size, "pad": size // 2 * dilation, "dilation": dilation}
    _classifier(net, last, window if fully_conv else None, reduced, dropout)
    return _freeze(net, freeze_layers)


def ResNet101Body(
    net: NetSpec,
    from_layer: str,
    use_pool5: bool = True,
    use_dilation_conv5: bool = False,
    **bn_param: Any,
) -> NetSpec:
    """ResNet-101, up to `res5c` or `pool5`. The last stage may dilate in place of its stride."""
    return _resnet(net, from_layer, (4, 23), use_pool5, use_dilation_conv5, bn_param)


def ResNet152Body(
    net: NetSpec,
    from_layer: str,
    use_pool5: bool = True,
    use_dilation_conv5: bool = False,
    **bn_param: Any,
) -> NetSpec:
    """As `ResNet101Body`, with 152 layers."""
    return _resnet(net, from_layer, (8, 36), use_pool5, use_dilation_conv5, bn_param)


def _resnet(
    net: NetSpec,
    last: str,
    depths: tuple[int, int],
    pools: bool,
    dilates: bool,
    bn_param: dict[str, Any],
) -> NetSpec:
    names: dict[str, Any] = {
        "bn_prefix": "bn_",
        "bn_postfix": "",
        "scale_prefix": "scale_",
        "scale_postfix": "",
    }
    ConvBNLayer(net, last, "conv1", True, True, 64, 7, 3, 2, **names, **bn_param)
    last = _pool(net, "pool1", "conv1", 3, 2)
    middle = [["a", *(f"b{number}" for number in range(1, depth))] for depth in depths]
    for stage, labels in enumerate((list("abc"), *middle, list("abc")), 2):
        width, dilation = 16 << stage, 2 if dilates and stage == 5 else 1
        for label in labels:
            is_first = label == "a"
            stride = 2 if is_first and stage > 2 and dilation == 1 else 1
            shape = width, width, 4 * width, stride, is_first, dilation
            ResBody(net, last, f"{stage}{label}", *shape, **bn_param)
            last = f"res{stage}{label}"
    if pools:
        add(net, "pool5", "Pooling", last, pool="AVE", global_pooling=True)
    return net


def _classifier(
    net: NetSpec, last: str, window: dict[str, int] | None, reduced: bool, dropout: bool
) -> str:
    """fc6 and fc7. They are convolutions if fc6 has a `window`."""
    for number, shape in ((6, window), (7, window and {"size": 1})):
        if shape:
            last = _convolve(net, f"fc{number}", last, 1024 if reduced else 4096, **shape)
        else:
            last = add(net, f"fc{number}", "InnerProduct", last, num_output=4096)
        last = _rectify(net, number, last)
        if dropout:
            last = add(net, f"drop{number}", "Dropout", last, dropout_ratio=0.5, in_place=True)
    return last


def _convolve(net: NetSpec, name: str, bottom: str, outputs: int, size: int, **window: int) -> str:
    fields = {"num_output": outputs, "kernel_size": size, **window, **weights_and_bias()}
    return add(net, name, "Convolution", bottom, **fields)


def _rectify(net: NetSpec, label: int | str, bottom: str) -> str:
    return add(net, f"relu{label}", "ReLU", bottom, in_place=True)


def _pool(net: NetSpec, name: str, bottom: str, size: int, stride: int, **pad: int) -> str:
    return add(net, name, "Pooling", bottom, pool="MAX", kernel_size=size, stride=stride, **pad)


def _freeze(net: NetSpec, names: Iterable[str]) -> NetSpec:
    for name in names:
        if name in net:
            net[name].fn.params.update(weights_and_bias(0, 0))
    return net
