"""Seeded random configurations of every stock layer but the data layers.

A generator's name starts with the layer type, and may go on after a "/". Adding one here gives it
every check in tests/layers/test_configurations.py.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recaffe.formats import caffe_pb2 as pb
from support.draws import Draw, message, parameter_fields, resized
from support.layers import GRADIENT_TOLERANCE, Case


@dataclass(frozen=True)
class Generator:
    make: Callable[[Draw, str], Case]
    #: Whether Caffe 1.0 has the same behaviour.
    in_caffe: bool = True
    #: How near backward comes to the true slope, or `None` where Caffe's formula is not that.
    tolerance: float | None = GRADIENT_TOLERANCE
    #: Whether the result depends on random draws, which differ between backends.
    draws: bool = False


GENERATORS: dict[str, Generator] = {}


def generates(*names: str, **facts):
    def add(make):
        GENERATORS.update(dict.fromkeys(names, Generator(make, **facts)))
        return make

    return add


def configuration(name: str, seed: int) -> Case:
    return GENERATORS[name].make(Draw(f"{name} {seed}"), name.partition("/")[0])


# Element by element


@generates("AbsVal", "BNLL", "Sigmoid", "TanH")
def _(draw, type):
    return draw.case(type, "", [draw.between((*draw.shape(0, 4), 7), -6, 6)])


@generates("GELU", "HardSigmoid", "HardSwish", "Identity", "Mish", "Softplus", in_caffe=False)
def _(draw, type):
    return draw.case(type, "", [draw.between((*draw.shape(0, 4), 7), -6, 6)])


@generates("ELU")
def _(draw, type):
    return draw.case(type, message("elu_param", alpha=draw.maybe(draw.number())), [draw.shape()])


@generates("ReLU")
def _(draw, type):
    fields = message("relu_param", negative_slope=draw.maybe(draw.number()))
    return draw.case(type, fields, [draw.shape(1, 5)])


@generates("PReLU")
def _(draw, type):
    return draw.case(type, message("prelu_param", channel_shared=draw.chance()), [draw.shape(2)])


@generates("Swish", in_caffe=False)
def _(draw, type):
    return draw.case(type, message("swish_param", beta=draw.maybe(draw.number())), [draw.shape(0)])


@generates("Clip", in_caffe=False)
def _(draw, type):
    fields = message("clip_param", min=draw.number(-1, 0), max=draw.number(0, 1))
    return draw.case(type, fields, [draw.shape(0)])


@generates("Exp", "Log")
def _(draw, type):
    base, scale = draw.choice([None, -1, 2, 10, 0.5]), draw.maybe(draw.number(0.2, 1))
    fields = message(f"{type.lower()}_param", base=base, scale=scale, shift=draw.maybe(0.7))
    return draw.case(type, fields, [draw.between(draw.shape(), -2 if type == "Exp" else 0.2, 3)])


@generates("Power")
def _(draw, type):
    power = draw.choice([None, 0, 2, 3, -1, 0.5, -0.4])
    scale = draw.choice([None, 0, 0.6, -0.3])
    shift = draw.choice([None, -1.5]) if power in (None, 2) else 1.5
    fields = message("power_param", power=power, scale=scale, shift=shift)
    return draw.case(type, fields, [draw.between(draw.shape(), -1, 2)])


@generates("Threshold")
def _(draw, type):
    fields = message("threshold_param", threshold=draw.choice([None, 1, 0.5]))
    return draw.case(type, fields, [draw.labels(draw.shape(), 4) - 1], forced=False)


@generates("Dropout")
def _(draw, type):
    return draw.case(type, "dropout_param { dropout_ratio: 0.3 }", [draw.shape()], phase=pb.TEST)


@generates("Dropout/train", in_caffe=False, draws=True)
def _(draw, type):
    fields = message("dropout_param", dropout_ratio=draw.number(0, 0.9))
    return draw.case(type, fields, [draw.shape()])


@generates("Eltwise")
def _(draw, type):
    count, operation = draw.randint(2, 4), draw.choice([None, "SUM", "PROD", "MAX"])
    coeff = None if operation == "PROD" else draw.maybe([draw.number() for _ in range(count)])
    fields = message(
        "eltwise_param", operation=operation, coeff=coeff, stable_prod_grad=draw.maybe(False)
    )
    return draw.case(type, fields, [draw.shape()] * count)


# Windows


@generates("Convolution", "Deconvolution", "Im2col")
def _(draw, type):
    axes, group = draw.choice([1, 2, 2, 2, 2, 3]), draw.choice([1, 1, 2, 3])
    batch = draw.choice([(1,), (2,), (3,), (), (2, 2)])
    count = draw.choice([1, axes])
    kernel, stride, dilation = ([draw.randint(1, n) for _ in range(count)] for n in (3, 3, 2))
    pad = [draw.randint(0, min(size, 2)) for size in kernel]
    sizes = []
    for axis in range(axes):
        reach = dilation[axis % count] * (kernel[axis % count] - 1) + 1
        least = max(1, reach - 2 * pad[axis % count])
        if type == "Deconvolution":
            least = max(1, 2 * pad[axis % count] - reach + 2)
        sizes.append(least + draw.randint(0, 6 // axes))
    window = {"kernel_size": kernel, "stride": stride, "pad": pad}
    if count == 2 == axes and draw.chance():
        pairs = {"kernel": kernel, "stride": stride, "pad": pad}
        window = {f"{stem}_{a}": v[i] for stem, v in pairs.items() for i, a in enumerate("hw")}
    window |= {"dilation": dilation, "axis": draw.choice([len(batch), -axes - 1])}
    shape = (*batch, group * draw.choice([1, 1, 2, 3]), *sizes)
    if type == "Im2col":
        return draw.case(type, message("convolution_param", **window), [shape])
    window |= {"group": group, "bias_term": draw.maybe(False), "force_nd_im2col": draw.maybe(True)}
    fields = message("convolution_param", num_output=group * draw.choice([1, 2, 5]), **window)
    pairs = draw.choice([1, 1, 1, 2])
    return draw.case(type, fields, [shape] * pairs, pairs)


def pooling_window(draw: Draw) -> dict:
    kernel = [draw.randint(1, 4) for _ in "hw"]
    stride = [draw.randint(1, size) for size in kernel]
    pad = [draw.choice([0, draw.randrange(size)]) for size in kernel]
    if draw.chance(0.15):
        return {"global_pooling": True}
    if draw.chance():
        return {"kernel_size": kernel[0], "stride": draw.maybe(stride[0]), "pad": pad[0]}
    pairs = {"kernel": kernel, "stride": stride, "pad": pad}
    return {f"{stem}_{a}": v[i] for stem, v in pairs.items() for i, a in enumerate("hw")}


@generates("Pooling")
def _(draw, type):
    pool = draw.choice([None, "MAX", "AVE", "AVE"])
    fields = message("pooling_param", pool=pool, **pooling_window(draw))
    return draw.case(type, fields, [draw.image(4)], 2 if pool == "MAX" else 1)


@generates("Convolution/oversized kernel", "Pooling/oversized kernel")
def _(draw, type):
    stride, size = draw.randint(2, 4), draw.randint(1, 4)
    window = {"kernel_size": size + draw.randrange(1, stride), "stride": stride}
    fields = message("convolution_param", num_output=2, **window)
    fields += message("pooling_param", pool=draw.maybe("AVE"), **window)
    return draw.case(type, fields, [(2, 3, size, draw.choice([size, window["kernel_size"]]))])


@generates("Convolution/no spatial axes")
def _(draw, type):
    fields = message("convolution_param", num_output=3, kernel_size=1, axis=-1)
    return draw.case(type, fields, [draw.shape(2, 3)])


@generates("Pooling/gaps between windows")
def _(draw, type):
    window = {"kernel_size": 2, "stride": draw.randint(3, 4), "pad": 1}
    return draw.case(
        type, message("pooling_param", pool=draw.maybe("AVE"), **window), [draw.image()]
    )


@generates("AbsVal/ties", "Eltwise/ties", "Pooling/ties", "PReLU/ties", "ReLU/ties", tolerance=None)
def _(draw, type):
    shape = draw.image(4)
    bottoms = [draw.labels(shape, 3).astype(np.float32) - 1 for _ in range(3)]
    if type == "Eltwise":
        return draw.case(type, "eltwise_param { operation: MAX }", bottoms)
    fields = message("pooling_param", **pooling_window(draw))
    fields += message("relu_param", negative_slope=draw.maybe(0.5))
    return draw.case(type, fields, bottoms[:1], 2 if type == "Pooling" else 1)


@generates("Pooling/floor and 3-D", in_caffe=False)
def _(draw, type):
    window = {"kernel_size": draw.randint(2, 3), "stride": draw.randint(1, 2), "pad": draw.maybe(1)}
    window |= {"pool": draw.choice(["MAX", "AVE"]), "round_mode": draw.maybe("FLOOR")}
    shape = draw.image(3, 5) + draw.shape(0, 1, (3, 4))
    return draw.case(type, message("pooling_param", **window), [shape])


@generates("Pooling/stochastic", "SPP/stochastic", in_caffe=False, draws=True)
def _(draw, type):
    fields = message("pooling_param", pool="STOCHASTIC", **pooling_window(draw))
    if type == "SPP":
        fields = message("spp_param", pool="STOCHASTIC", pyramid_height=draw.randint(1, 2))
    x = draw.between(draw.image(4), 0.1, 2)
    return draw.case(type, fields, [x], phase=draw.choice([pb.TRAIN, pb.TEST]))


@generates("SPP")
def _(draw, type):
    fields = message("spp_param", pyramid_height=draw.randint(1, 3), pool=draw.maybe("AVE"))
    return draw.case(type, fields, [draw.shape(2, 2, (1, 2)) + draw.shape(2, 2, (4, 6, 7, 9, 11))])


# Learned maps and normalisation


@generates("InnerProduct")
def _(draw, type):
    shape = draw.shape()
    fields = {"axis": draw.axis(shape), "transpose": draw.chance(), "bias_term": draw.maybe(False)}
    fields["num_output"] = draw.choice([1, 3, 17])
    return draw.case(type, message("inner_product_param", **fields), [shape])


@generates("Embed")
def _(draw, type):
    rows = draw.randint(1, 6)
    fields = {"input_dim": rows, "num_output": draw.randint(1, 5), "bias_term": draw.maybe(False)}
    indices = draw.labels(draw.shape(1, 3), rows)
    return draw.unforced(type, message("embed_param", **fields), [indices])


@generates("Parameter", in_caffe=False)  # Caffe's has no diff of its own; see `unforced`.
def _(draw, type):
    return draw.case(type, parameter_fields(draw.shape(0)), [])


@generates("Scale", "Bias")
def _(draw, type):
    shape = draw.shape()
    axis = draw.axis(shape)
    rest = shape[axis:]
    count = draw.randint(0, len(rest))
    fields = {"axis": axis, "bias_term": draw.maybe(True) if type == "Scale" else None}
    if draw.chance(0.4):
        return draw.case(type, message(f"{type.lower()}_param", **fields), [shape, rest[:count]])
    fields["num_axes"] = draw.choice([None, -1, count])
    return draw.case(type, message(f"{type.lower()}_param", **fields), [shape])


@generates("BatchNorm")
def _(draw, type):
    fields = message(
        "batch_norm_param",
        use_global_stats=draw.maybe(draw.chance()),
        moving_average_fraction=draw.maybe(0.8),
        eps=draw.maybe(0.1),
    )
    shape = (draw.randint(4, 6), *draw.shape(1, 4, (1, 2, 3)))
    return draw.case(type, fields, [shape], phase=draw.choice([pb.TRAIN, pb.TEST]))


@generates("LRN")
def _(draw, type):
    fields = message(
        "lrn_param",
        local_size=draw.choice([None, 1, 3, 7]),
        alpha=draw.maybe(draw.number(0.1)),
        beta=draw.maybe(draw.number(0.2, 1)),
        k=draw.maybe(draw.number(0.5)),
        norm_region=draw.maybe("WITHIN_CHANNEL"),
    )
    return draw.case(type, fields, [draw.image(2, 5)])


@generates("MVN")
def _(draw, type):
    across = draw.chance()
    fields = message("mvn_param", across_channels=across, normalize_variance=draw.maybe(False))
    return draw.case(type, fields, [draw.shape(2 if across else 3, 4, (4, 5))])


@generates("MVN/large eps", tolerance=None)
def _(draw, type):
    return draw.case(type, message("mvn_param", eps=draw.number(0.01, 1)), [draw.image(2, 4)])


@generates("Softmax")
def _(draw, type):
    shape = draw.shape(2, 5)
    return draw.case(type, message("softmax_param", axis=draw.maybe(draw.axis(shape))), [shape])


# Shapes and selections


@generates("Concat")
def _(draw, type):
    shape = draw.shape()
    axis = draw.axis(shape)
    fields = {"concat_dim" if axis >= 0 and draw.chance(0.2) else "axis": axis}
    shapes = [resized(shape, axis, draw.choice([1, 2, 9])) for _ in range(draw.randint(1, 3))]
    return draw.case(type, message("concat_param", **fields), shapes)


@generates("Slice")
def _(draw, type):
    shape, tops = draw.shape(), draw.randint(1, 3)
    axis, size = draw.axis(shape), tops * draw.randint(1, 4)
    fields = {"slice_dim" if axis >= 0 and draw.chance(0.2) else "axis": axis}
    fields["slice_point"] = draw.maybe(sorted(draw.sample(range(1, size), tops - 1)))
    return draw.case(type, message("slice_param", **fields), [resized(shape, axis, size)], tops)


@generates("Split")
def _(draw, type):
    return draw.case(type, "", [draw.shape()], draw.randint(1, 4))


@generates("Silence")
def _(draw, type):
    return draw.case(type, "", [draw.shape() for _ in range(draw.randint(1, 2))], 0)


@generates("Flatten")
def _(draw, type):
    shape = draw.shape(1, 5)
    start, end = sorted(draw.randrange(len(shape)) for _ in range(2))
    start, end = (draw.choice([axis, axis - len(shape)]) for axis in (start, end))
    return draw.case(type, message("flatten_param", axis=start, end_axis=draw.maybe(end)), [shape])


@generates("Reshape")
def _(draw, type):
    shape = draw.shape(1, 4, (1, 2, 3, 4))
    start, end = sorted(draw.randint(0, len(shape)) for _ in range(2))
    sizes = draw.sample([*shape[start:end], 1], end - start + 1)
    if draw.chance():
        sizes[:2] = [math.prod(sizes[:2])]
    for index, size in enumerate(sizes):
        if shape[start + index : start + index + 1] == (size,) and draw.chance():
            sizes[index] = 0
    if draw.chance():
        sizes[draw.randrange(len(sizes))] = -1
    axis = draw.choice([start, start - len(shape) - 1])
    count = draw.maybe(end - start) if end == len(shape) else end - start
    fields = message("reshape_param", axis=axis, num_axes=count, shape=message("", dim=sizes))
    return draw.case(type, fields, [shape])


@generates("Tile")
def _(draw, type):
    shape = draw.shape()
    fields = message("tile_param", axis=draw.axis(shape), tiles=draw.randint(1, 3))
    return draw.case(type, fields, [shape])


@generates("Crop")
def _(draw, type):
    model = draw.shape(1, 4, (1, 2, 3))
    axis = draw.axis(model)
    offsets = [draw.randint(0, 2) for _ in range(draw.choice([0, 1, len(model[axis:])]))]
    shape = tuple(size + draw.randint(2, 3) for size in model)
    return draw.case(type, message("crop_param", axis=axis, offset=offsets), [shape, model])


@generates("Reduction")
def _(draw, type):
    shape, operation = draw.shape(), draw.choice([None, "ASUM", "SUMSQ", "MEAN"])
    fields = {"axis": draw.maybe(draw.axis(shape)), "coeff": draw.maybe(draw.number())}
    return draw.case(type, message("reduction_param", operation=operation, **fields), [shape])


def argmax_fields(draw: Draw, shape: tuple, values: bool) -> str:
    axis = draw.maybe(draw.axis(shape))
    top_k = draw.randint(1, math.prod(shape[1:]) if axis is None else shape[axis])
    return message("argmax_param", axis=axis, top_k=draw.maybe(top_k), out_max_val=values)


@generates("ArgMax")
def _(draw, type):
    shape = draw.shape()
    ties = draw.labels(shape, 4)
    return draw.case(type, argmax_fields(draw, shape, draw.chance()), [ties], forced=False)


@generates("ArgMax/backward", in_caffe=False)
def _(draw, type):
    shape = draw.shape()
    return draw.case(type, argmax_fields(draw, shape, draw.chance(0.8)), [shape])


@generates("BatchReindex")
def _(draw, type):
    shape = draw.shape()
    return draw.unforced(type, "", [shape, draw.labels((draw.randint(1, 6),), shape[0])])


@generates("Filter")
def _(draw, type):
    items, count = draw.randint(2, 5), draw.randint(1, 2)
    selector = draw.labels((items, *draw.shape(0, 3, (1,))), 3)
    selector.flat[draw.randrange(items)] = 1
    shapes = [(items, *draw.shape(0, 2)) for _ in range(count)]
    return draw.unforced(type, "", [*shapes, selector], count)


# Recurrence


def continuations(draw: Draw, shape: tuple, fractional: bool) -> np.ndarray:
    """A bottom `cont`. Caffe's LSTM has no true gradient for values but 0 and 1."""
    return draw.between(shape, 0, 1) if fractional else np.sign(draw.labels(shape, 4))


def recurrent_case(draw: Draw, type: str, exposed: bool, fractional: bool = False) -> Case:
    steps, streams, size = (draw.randint(1, 4) for _ in range(3))
    bottoms = [
        (steps, streams, *draw.shape(1, 2)),
        continuations(draw, (steps, streams), fractional),
    ]
    bottoms += [(streams, *draw.shape(1, 2))] * draw.chance()
    states = (2 if type == "LSTM" else 1) * exposed
    fields = message("recurrent_param", num_output=size, expose_hidden=exposed)
    return draw.case(type, fields, bottoms + [(1, streams, size)] * states, 1 + states)


@generates("LSTM", "RNN")
def _(draw, type):
    return recurrent_case(draw, type, exposed=False)


@generates("LSTM/exposed", "RNN/exposed", tolerance=None)
def _(draw, type):
    return recurrent_case(draw, type, exposed=True, fractional=draw.chance())


@generates("LSTMUnit")
def _(draw, type):
    streams, size = draw.randint(1, 4), draw.randint(1, 4)
    cont = continuations(draw, (1, streams), fractional=False)
    return draw.case(type, "", [(1, streams, size), (1, streams, 4 * size), cont], 2)


# Losses


def loss_fields(draw: Draw, ignored: int | None, old_form: bool = True, **more) -> str:
    mode = draw.choice([None, None, "FULL", "VALID", "BATCH_SIZE", "NONE"])
    normalize = draw.maybe(draw.chance()) if old_form else None
    return message(
        "loss_param", ignore_label=ignored, normalization=mode, normalize=normalize, **more
    )


def scores_and_labels(draw: Draw) -> tuple[tuple, int, np.ndarray, int | None]:
    """The scores' shape, the class axis, labels, and a value to ignore that some of them have."""
    shape = draw.shape(2, 4, (1, 2, 3))
    axis = draw.randrange(1, len(shape))
    shape = resized(shape, axis, draw.randint(2, 5))
    values = draw.labels(resized(shape, axis, 1), shape[axis])
    ignored = draw.choice([None, None, 0, -1, 255])
    if ignored is not None:
        values[draw.labels(values.shape, 3) == 0] = ignored
    values = values.squeeze(axis) if draw.chance() else values
    return shape, draw.choice([axis, axis - len(shape)]), values, ignored


@generates("SoftmaxWithLoss")
def _(draw, type):
    shape, axis, values, ignored = scores_and_labels(draw)
    fields = message("softmax_param", axis=axis) + loss_fields(draw, ignored)
    return draw.case(type, fields, [shape, values])


@generates("SoftmaxWithLoss/weights and second top", in_caffe=False)
def _(draw, type):
    shape, axis, values, ignored = scores_and_labels(draw)
    weights = draw.maybe([draw.number(0, 3) for _ in range(shape[axis])])
    fields = message("softmax_param", axis=axis) + loss_fields(draw, ignored, class_weight=weights)
    return draw.case(type, fields, [shape, values], draw.randint(1, 2))


@generates("InfogainLoss")
def _(draw, type):
    shape, axis, values, ignored = scores_and_labels(draw)
    fields = message("infogain_loss_param", axis=axis) + loss_fields(draw, ignored, old_form=False)
    return draw.unforced(type, fields, [shape, values, draw.labels((shape[axis],) * 2, 5)])


@generates("InfogainLoss/learned matrix", in_caffe=False)
def _(draw, type):
    shape, axis, values, ignored = scores_and_labels(draw)
    fields = message("infogain_loss_param", axis=axis) + loss_fields(draw, ignored)
    return draw.unforced(type, fields, [shape, values, (shape[axis],) * 2], draw.randint(1, 2))


@generates("Accuracy")
def _(draw, type):
    shape, axis, values, ignored = scores_and_labels(draw)
    values.flat[0] = 1  # Caffe 1.0 gives NaN if all are ignored.
    top_k = draw.maybe(draw.randint(1, shape[axis]))
    fields = message("accuracy_param", axis=axis, top_k=top_k, ignore_label=ignored)
    return draw.case(type, fields, [shape, values], draw.randint(1, 2), forced=False)


@generates("EuclideanLoss")
def _(draw, type):
    shape = draw.shape()
    return draw.case(type, "", [shape, draw.choice([shape, (shape[0], math.prod(shape[1:]))])])


@generates("SigmoidCrossEntropyLoss")
def _(draw, type):
    shape, ignored = draw.shape(), draw.choice([None, -1, 0])
    targets = draw.labels(shape, 3) - 1 if ignored == -1 else draw.labels(shape, 2)
    return draw.case(type, loss_fields(draw, ignored), [draw.between(shape, -8, 8), targets])


@generates("SigmoidCrossEntropyLoss/soft targets", tolerance=None)
def _(draw, type):
    shape = draw.shape()
    return draw.case(type, loss_fields(draw, None), [shape, draw.between(shape, 0, 1)])


@generates("SigmoidCrossEntropyLoss/learned targets", in_caffe=False)
def _(draw, type):
    shape = draw.shape()
    return draw.unforced(type, loss_fields(draw, None), [shape, shape])


@generates("HingeLoss", "MultinomialLogisticLoss")
def _(draw, type):
    shape = draw.shape(2)
    values = draw.labels((shape[0], *draw.shape(0, 3, (1,))), math.prod(shape[1:]))
    if type == "HingeLoss":
        return draw.case(type, message("hinge_loss_param", norm=draw.maybe("L2")), [shape, values])
    return draw.case(type, "", [draw.between(shape, 0.05, 1), values])


@generates("ContrastiveLoss", tolerance=1e-3)  # Its gradient divides by d + 1e-4.
def _(draw, type):
    shape = (draw.randint(1, 6), draw.randint(3, 5), *draw.shape(0, 2, (1,)))
    fields = {"margin": draw.maybe(draw.number(2, 9)), "legacy_version": draw.maybe(True)}
    bottoms = [shape, shape, draw.labels(shape[:1], 2)]
    return draw.case(type, message("contrastive_loss_param", **fields), bottoms)
