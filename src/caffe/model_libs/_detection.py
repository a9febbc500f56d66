"""The two ends of an SSD: its data layer, and its head."""

from collections.abc import Mapping, Sequence
from typing import Any

from caffe.model_libs._blocks import ConvBNLayer, Pair, add, constant
from caffe.net_spec import NetSpec, Top, assign_proto, layers
from recaffe.formats import caffe_pb2 as pb
from recaffe.layers.forks.ssd import box_sizes


def CreateAnnotatedDataLayer(
    source: str,
    batch_size: int = 32,
    backend: int = pb.DataParameter.LMDB,
    output_label: bool = True,
    train: bool = True,
    label_map_file: str = "",
    anno_type: int | None = None,
    transform_param: Mapping[str, Any] | None = None,
    batch_sampler: Sequence[Mapping[str, Any]] = ({},),
) -> Any:
    """The images and labels of an AnnotatedData layer called "data", or the images alone."""
    annotated = {"label_map_file": label_map_file, "batch_sampler": batch_sampler}
    return layers.AnnotatedData(
        name="data",
        ntop=2 if output_label else 1,
        include={"phase": pb.TRAIN if train else pb.TEST},
        data_param={"source": source, "batch_size": batch_size, "backend": backend},
        transform_param=transform_param or {},
        annotated_data_param=annotated | ({} if anno_type is None else {"anno_type": anno_type}),
    )


def CreateMultiBoxHead(
    net: NetSpec,
    data_layer: str = "data",
    num_classes: int = 0,
    from_layers: Sequence[str] = (),
    use_objectness: bool = False,
    normalizations: Sequence[float] = (),
    use_batchnorm: bool = True,
    lr_mult: float = 1,
    use_scale: bool = True,
    min_sizes: Sequence[Any] = (),
    max_sizes: Sequence[Any] = (),
    prior_variance: Sequence[float] = (0.1,),
    aspect_ratios: Sequence[Any] = (),
    steps: Sequence[Any] = (),
    img_height: int = 0,
    img_width: int = 0,
    share_location: bool = True,
    flip: bool = True,
    clip: bool = True,
    offset: float = 0.5,
    inter_layer_depth: Sequence[int] = (),
    kernel_size: Pair = 1,
    pad: Pair = 0,
    conf_postfix: str = "",
    loc_postfix: str = "",
    **bn_param: Any,
) -> list[Top]:
    """Predict on each of `from_layers`, and return `mbox_loc`, `mbox_conf` and `mbox_priorbox`.

    `use_objectness` adds `mbox_objectness`. The lists have an entry for each of `from_layers`, and
    all but `min_sizes` may be left out. A normalization of -1 or a depth of 0 adds no such layer.
    As in the fork, a BatchNorm here is always followed by a Scale, whatever `use_scale` is.
    """
    if not num_classes or num_classes < 0:
        raise ValueError("num_classes must be given, and counts the background too")
    if data_layer not in net:
        raise ValueError(f"the net has no top {data_layer!r}. Give the images' name as data_layer.")

    def column(name: str, values: Sequence[Any], absent: Any = None) -> Sequence[Any]:
        if not len(values) and absent is not None:
            return [absent] * len(from_layers)
        if len(values) != len(from_layers):
            raise ValueError(f"{name} has {len(values)} entries for {len(from_layers)} from_layers")
        return values

    shared: dict[str, Any] = {"clip": clip, "variance": prior_variance, "offset": offset}
    if img_height and img_height == img_width:
        shared["img_size"] = img_height
    elif img_height and img_width:
        shared |= {"img_h": img_height, "img_w": img_width}
    priors = []
    for least, most, ratios, step in zip(
        column("min_sizes", min_sizes),
        column("max_sizes", max_sizes, ()),
        column("aspect_ratios", aspect_ratios, ()),
        column("steps", steps, 0),
        strict=True,
    ):
        fields = {"min_size": _many(least), "max_size": _many(most), "aspect_ratio": _many(ratios)}
        priors.append(shared | fields)
        priors[-1] |= ({"flip": flip} if _many(ratios) else {}) | ({"step": step} if step else {})
    counts = [_boxes_per_cell(fields) for fields in priors]
    scales = column("normalizations", normalizations, -1)
    depths = column("inter_layer_depth", inter_layer_depth, 0)

    def convolve(bottom: str, name: str, use_relu: bool, outputs: int, *window: Any) -> str:
        options = {"stride": 1, "lr_mult": lr_mult, **bn_param}
        ConvBNLayer(net, bottom, name, use_batchnorm, use_relu, outputs, *window, **options)
        return name

    def predict(bottom: str, suffix: str, outputs: int) -> str:
        name = convolve(bottom, f"{bottom}_mbox_{suffix}", False, outputs, kernel_size, pad)
        permuted = add(net, f"{name}_perm", "Permute", name, order=[0, 2, 3, 1])
        return add(net, f"{name}_flat", "Flatten", permuted, axis=1)

    parts: dict[str, list[str]] = {"loc": [], "conf": [], "priorbox": []}
    for last, fields, count, scale, depth in zip(
        from_layers, priors, counts, scales, depths, strict=True
    ):
        if scale != -1:
            options = {
                "scale_filler": constant(scale),
                "across_spatial": False,
                "channel_shared": False,
            }
            last = add(net, f"{last}_norm", "Normalize", last, norm_param=options)
        if depth > 0:
            last = convolve(last, f"{last}_inter", True, depth, 3, 1)
        offsets = 4 * count * (1 if share_location else num_classes)
        parts["loc"].append(predict(last, f"loc{loc_postfix}", offsets))
        parts["conf"].append(predict(last, f"conf{conf_postfix}", count * num_classes))
        parts["priorbox"].append(
            add(net, f"{last}_mbox_priorbox", "PriorBox", last, data_layer, **fields)
        )
        if use_objectness:
            parts.setdefault("objectness", []).append(predict(last, "objectness", 2 * count))
    return [
        net[add(net, f"mbox_{kind}", "Concat", *names, axis=2 if kind == "priorbox" else 1)]
        for kind, names in parts.items()
    ]


def _many(value: Any) -> list[float]:
    return list(value) if hasattr(value, "__len__") else [value]


def _boxes_per_cell(fields: Mapping[str, Any]) -> int:
    """PriorBox is asked, since it leaves out a ratio that it already has."""
    names = fields.keys() & {"min_size", "max_size", "aspect_ratio", "flip"}
    param = pb.PriorBoxParameter()
    for name in names:
        assign_proto(param, name, fields[name])
    return len(box_sizes(param))
