"""What a picture's boxes say about their layers, and in which colour."""

from collections.abc import Sequence

from recaffe.formats import caffe_pb2 as pb
from recaffe.graph import LayerSpec
from recaffe.net.building import has_implied_loss
from recaffe.report.graphviz import label_text

_TIMES = "\N{MULTIPLICATION SIGN}"
_COLOURS = {
    "#cfe2f6": ("Convolution", "Deconvolution", "ConvolutionDepthwise", "DepthwiseConvolution"),
    "#ddd3f0": ("InnerProduct", "Embed", "LSTM", "RNN"),
    "#d3ebd0": ("Pooling", "SPP", "ROIPooling", "PSROIPooling"),
    "#fbe0c3": ("Concat", "Eltwise", "Slice"),
    "#fff3a8": ("Split",),
}
_SOURCE, _LOSS, _OTHER = "#dcdfe3", "#f6d0cd", "#f5f5f2"


def box(specs: Sequence[LayerSpec], multipliers: bool) -> str:
    """The label of a layer, with a strip below it for each that follows it in place."""
    rows = []
    for spec in specs:
        param = spec.param
        name, details = label_text(param.name), [_details(param)]
        if spec.inserted:
            details = ["Split, inserted by the net"]
        if rules := _rules(param):
            details.append(rules)
        if multipliers and param.param:
            details.append("lr_mult " + ", ".join(f"{entry.lr_mult:g}" for entry in param.param))
        small = "<br/>".join(map(label_text, details))
        if spec is specs[0]:
            text = f'<b>{name}</b><br/><font point-size="9">{small}</font>'
        else:
            text = f'<font point-size="9">{name}: {small}</font>'
        rows.append(f'<tr><td bgcolor="{_colour(param)}">{text}</td></tr>')
    frame = 'border="0" cellborder="1" cellspacing="0" cellpadding="4" color="#8a9099"'
    return f"<<table {frame}>{''.join(rows)}</table>>"


def _colour(param: pb.LayerParameter) -> str:
    if not param.bottom:
        return _SOURCE
    if has_implied_loss(param.type):
        return _LOSS
    return next((colour for colour, types in _COLOURS.items() if param.type in types), _OTHER)


def _details(param: pb.LayerParameter) -> str:
    """The type, and the settings that the shapes on the arrows do not show."""
    words = []
    if param.HasField("convolution_param"):
        conv = param.convolution_param
        words = _window(
            list(conv.kernel_size) or [conv.kernel_h, conv.kernel_w],
            list(conv.stride) or [conv.stride_h, conv.stride_w],
        )
        if any(dilation > 1 for dilation in conv.dilation):
            words.append("dilation " + _TIMES.join(map(str, conv.dilation)))
        if conv.group > 1:
            words.append(f"{conv.group} groups")
        words.append(f"{conv.num_output} maps")
    elif param.type == "Pooling":
        pool = param.pooling_param
        words = _window(
            [pool.kernel_size] if pool.kernel_size else [pool.kernel_h, pool.kernel_w],
            [pool.stride_h, pool.stride_w] if pool.stride_h else [pool.stride],
        )
        extent = "global" if pool.global_pooling else words[0]
        words[0] = f"{pb.PoolingParameter.PoolMethod.Name(pool.pool)} {extent}"
    elif param.type == "InnerProduct":
        words = [str(param.inner_product_param.num_output)]
    elif param.type == "Eltwise":
        words = [pb.EltwiseParameter.EltwiseOp.Name(param.eltwise_param.operation)]
    elif param.type == "Dropout":
        words = [f"{param.dropout_param.dropout_ratio:g}"]
    elif param.type == "Python":
        words = [f"{param.python_param.module}.{param.python_param.layer}"]
    return f"{param.type} {', '.join(words)}".rstrip()


def _window(kernel: list[int], stride: list[int]) -> list[str]:
    words = [_TIMES.join(map(str, kernel * 2 if len(kernel) == 1 else kernel))]
    if any(step > 1 for step in stride):
        words.append("stride " + _TIMES.join(map(str, stride)))
    return words


def _rules(param: pb.LayerParameter) -> str:
    """The one phase to which the rules confine a layer, if they do."""
    phases = {pb.Phase.Name(rule.phase) if rule.HasField("phase") else "" for rule in param.include}
    return f"only in {phases.pop()}" if len(phases) == 1 and "" not in phases else ""
