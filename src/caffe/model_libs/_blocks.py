"""The pieces that bodies and heads are made of."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from caffe.net_spec import NetSpec, Top, layers

Pair = int | Sequence[int]


def add(net: NetSpec, name: str, kind: str, *bottoms: str, **fields: Any) -> str:
    """Append a layer, and return its name for the next."""
    net[name] = getattr(layers, kind)(*(net[bottom] for bottom in bottoms), **fields)
    return name


def rates(*pairs: tuple[float, float]) -> list[dict[str, float]]:
    return [{"lr_mult": rate, "decay_mult": decay} for rate, decay in pairs]


def constant(value: float) -> dict[str, Any]:
    return {"type": "constant", "value": value}


def weights_and_bias(rate: float = 1, decay: float = 1) -> dict[str, Any]:
    """The fields of a product that has no BatchNorm after it."""
    return {
        "param": rates((rate, decay), (2 * rate, 0)),
        "weight_filler": {"type": "xavier"},
        "bias_filler": constant(0),
    }


def UnpackVariable(var: Any, num: int) -> list[Any]:
    """A list of `num` values, from that many or from one."""
    values = list(var) if isinstance(var, list | tuple) else [var]
    if len(values) not in (1, num):
        raise ValueError(f"expected 1 or {num} values, but got {var!r}")
    return values if len(values) == num else values * num


def ConvBNLayer(
    net: NetSpec,
    from_layer: str,
    out_layer: str,
    use_bn: bool,
    use_relu: bool,
    num_output: int,
    kernel_size: Pair,
    pad: Pair,
    stride: Pair,
    dilation: int = 1,
    use_scale: bool = True,
    lr_mult: float = 1,
    conv_prefix: str = "",
    conv_postfix: str = "",
    bn_prefix: str = "",
    bn_postfix: str = "_bn",
    scale_prefix: str = "",
    scale_postfix: str = "_scale",
    bias_prefix: str = "",
    bias_postfix: str = "_bias",
    **bn_params: Any,
) -> None:
    """A Convolution, then in place a BatchNorm with a Scale or a Bias, then a ReLU.

    Each is named `out_layer` between its prefix and postfix. `bn_params` may hold `eps`,
    `moving_average_fraction` and `use_global_stats`, which also freezes the Scale or Bias.
    """
    given = {"kernel": kernel_size, "pad": pad, "stride": stride}
    pairs = {name: UnpackVariable(value, 2) for name, value in given.items()}
    fields: dict[str, Any] = {}
    if all(height == width for height, width in pairs.values()):
        fields |= zip(
            ("kernel_size", "pad", "stride"), (pair[0] for pair in pairs.values()), strict=True
        )
    else:
        for name, (height, width) in pairs.items():
            fields |= {f"{name}_h": height, f"{name}_w": width}
    if dilation > 1:
        fields["dilation"] = dilation
    if use_bn:
        filler = {"type": "gaussian", "std": 0.01}
        fields |= {"param": rates((lr_mult, 1)), "weight_filler": filler, "bias_term": False}
    else:
        fields |= weights_and_bias(lr_mult)
    name = f"{conv_prefix}{out_layer}{conv_postfix}"
    last = add(net, name, "Convolution", from_layer, num_output=num_output, **fields)

    if use_bn:
        fields = {"param": rates((0, 0)) * 3, "eps": bn_params.get("eps", 0.001)}
        if is_frozen := bn_params.get("use_global_stats"):
            fields["use_global_stats"] = True
        else:
            fields["moving_average_fraction"] = bn_params.get("moving_average_fraction", 0.999)
        last = add(
            net, f"{bn_prefix}{out_layer}{bn_postfix}", "BatchNorm", last, in_place=True, **fields
        )
        learned = rates((0 if is_frozen else lr_mult, 0))
        if use_scale:
            kind, affine = "Scale", f"{scale_prefix}{out_layer}{scale_postfix}"
            fields = {
                "param": learned * 2,
                "filler": constant(1),
                "bias_term": True,
                "bias_filler": constant(0),
            }
        else:
            kind, affine = "Bias", f"{bias_prefix}{out_layer}{bias_postfix}"
            fields = {"param": learned, "filler": constant(0)}
        last = add(net, affine, kind, last, in_place=True, **fields)
    if use_relu:
        add(net, f"{name}_relu", "ReLU", last, in_place=True)


def ResBody(
    net: NetSpec,
    from_layer: str,
    block_name: str,
    out2a: int,
    out2b: int,
    out2c: int,
    stride: int,
    use_branch1: bool,
    dilation: int = 1,
    **bn_param: Any,
) -> None:
    """ResNet's bottleneck block, which ends in `res<block_name>`. With `use_branch1`, its shortcut
    is a convolution."""
    names: dict[str, Any] = {}
    for part, stem in (("conv", "res"), ("bn", "bn"), ("scale", "scale")):
        names |= {f"{part}_prefix": f"{stem}{block_name}_", f"{part}_postfix": ""}

    def branch(bottom: str, label: str, outputs: int, step: int = 1) -> str:
        size, pad, spread = (3, dilation, dilation) if label == "2b" else (1, 0, 1)
        shape = {"num_output": outputs, "kernel_size": size, "pad": pad, "stride": step}
        fields: dict[str, Any] = names | shape | {"dilation": spread}
        ConvBNLayer(
            net, bottom, f"branch{label}", True, label in ("2a", "2b"), **fields, **bn_param
        )
        return f"res{block_name}_branch{label}"

    shortcut = branch(from_layer, "1", out2c, stride) if use_branch1 else from_layer
    narrowed = branch(from_layer, "2a", out2a, stride)
    residual = branch(branch(narrowed, "2b", out2b), "2c", out2c)
    total = add(net, f"res{block_name}", "Eltwise", shortcut, residual)
    add(net, f"{total}_relu", "ReLU", total, in_place=True)


def InceptionTower(
    net: NetSpec,
    from_layer: str,
    tower_name: str,
    layer_params: Iterable[Mapping[str, Any]],
    **bn_param: Any,
) -> Top:
    """A chain of layers called `<tower_name>/<name>`, and its last top.

    Each entry has a `name`, and then `ConvBNLayer`'s arguments or, without `num_output`, Pooling's.
    """
    for entry in layer_params:
        fields = dict(entry)
        name = f"{tower_name}/{fields.pop('name')}"
        if "num_output" in fields:
            ConvBNLayer(net, from_layer, name, True, True, use_scale=False, **fields | bn_param)
        else:
            add(net, name, "Pooling", from_layer, **fields)
        from_layer = name
    return net[from_layer]
