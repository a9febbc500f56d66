"""The parts of random nets. Each adds layers to a draft, or nothing if no top suits it."""

from support.stateful import contents
from support.stateful.drafts import Draft, alike, losses, regridded, source
from support.stateful.specs import ParamSpec, Word


def random_net(rng, bvlc=False, deploy=False):
    draft = Draft(rng, bvlc)
    if deploy:
        draft.deploy, draft.spec.force_backward = True, False
    source(draft)
    length = rng.randint(3, 8 if draft.wide else 13)
    while len(draft.spec.body) < length:
        rng.choices(list(PARTS), list(PARTS.values()))[0](draft)
    if not draft.deploy:
        losses(draft)
    return draft.spec


def _picture(draft, least=1):
    return draft.pick(lambda value: value.is_picture and min(value.shape[2:]) >= least)


def _convolve(draft, x, window, outputs=None, type="Convolution", tied=None, **tags):
    """`window` is the kernel, the stride and the padding."""
    (kernel, stride, pad), channels = window, x.shape[1]
    if tied:
        outputs, group = tied.shape[0], channels // tied.shape[1]
    elif outputs is None and draft.chance(0.2):
        outputs, group = channels * draft.rng.choice([1, 1, 2] if channels < 9 else [1]), channels
    else:
        outputs = outputs or draft.channels()
        group = draft.rng.choice([g for g in (1, 1, 1, 2, 4) if not channels % g + outputs % g])
    rows, columns = (outputs, channels) if type == "Convolution" else (channels, outputs)
    params = [tied or draft.param((rows, columns // group, kernel, kernel))]
    params += [draft.param((outputs,), "small")] * draft.chance(0.7)
    options = {"num_output": outputs, "kernel_size": kernel, "stride": stride, "pad": pad}
    options.update(group=group, bias_term=len(params) > 1)
    if (stride, kernel) != (1, 2 * pad + 1):
        tags.setdefault("grid", regridded(x, type, window))
    return draft.add(type, [x], options, params, **tags)


def convolution(draft):
    windows = [(1, 1, 0), (1, 1, 0), (3, 1, 1), (3, 1, 1), (3, 1, 1), (3, 1, 0), (3, 2, 1)]
    window = draft.rng.choice([*windows, (1, 2, 0), (5, 1, 2)])
    x = _picture(draft, window[0] - 2 * window[2])
    if x:
        _epilogue(draft, _convolve(draft, x, window))


def tied_convolution(draft):
    """Use an earlier layer's filters again, in as many groups as the bottom calls for."""
    earlier = [layer for layer in draft.spec.body if layer.type == "Convolution"]
    if not earlier:
        return
    layer = draft.rng.choice(earlier)
    outputs, depth, kernel, _ = layer.params[0].shape

    def suits(value):
        channels = value.shape[1]
        return value.is_picture and not (channels % depth or outputs % (channels // depth))

    regrouped = draft.pick(lambda v: suits(v) and v.shape[1] != depth * layer.options["group"])
    x = regrouped or draft.pick(suits)
    if x:
        layer.params[0].name = layer.params[0].name or layer.name + "_filters"
        _epilogue(draft, _convolve(draft, x, (kernel, 1, kernel // 2), tied=layer.params[0]))


def regrouped_pair(draft):
    """The same filters twice in a row, the second time in more groups."""
    x = draft.pick(lambda value: value.is_picture and value.shape[1] <= 16)
    if x:
        channels, kernel = x.shape[1], draft.rng.choice([1, 3, 3])
        depth = draft.rng.choice([d for d in (1, 2, channels) if channels % d == 0])
        filters = draft.param((2 * channels, depth, kernel, kernel))
        filters.name = f"filters{len(draft.spec.body)}"
        for _ in range(2):
            x = _epilogue(draft, _convolve(draft, x, (kernel, 1, kernel // 2), tied=filters))


def deconvolution(draft):
    x = draft.pick(lambda value: value.is_picture and max(value.shape[2:]) <= 5)
    if x:
        window = draft.rng.choice([(2, 2, 0), (4, 2, 1), (3, 1, 1), (3, 1, 0)])
        _epilogue(draft, _convolve(draft, x, window, type="Deconvolution"))


def skip_connection(draft):
    """Down, up, and cropped to where it began, as in FCN."""
    x = _picture(draft)
    if x:
        down = _convolve(draft, x, (3, 2, 1))
        up = _convolve(draft, down, (4, 2, 0), x.shape[1], "Deconvolution")
        top = draft.add("Crop", [up, x], {"offset": draft.rng.randint(0, 2)}, grid=x.grid)
        if draft.chance(0.5):
            draft.add("Eltwise", [top, x], {"operation": Word("SUM")})


def residual(draft):
    x = _picture(draft)
    if x:
        window = draft.rng.choice([(1, 1, 0), (3, 1, 1)])
        y = _convolve(draft, x, window, x.shape[1])
        y = batch_norm(draft, y) if draft.chance(0.4) else _epilogue(draft, y)
        bottoms = draft.rng.sample([x, y], 2)
        _epilogue(draft, draft.add("Eltwise", bottoms, {"operation": Word("SUM")}))


def inception(draft):
    """Convolutions side by side, joined by one Concat or by two."""
    x = _picture(draft)
    if not x:
        return
    tops = []
    for _ in range(draft.rng.randint(2, 3)):
        y = _convolve(draft, x, draft.rng.choice([(1, 1, 0), (3, 1, 1)]))
        tops.append(relu(draft, y) if draft.chance(0.4) else y)
    if len(tops) == 3 and draft.chance(0.6):
        tops = draft.rng.sample([draft.add("Concat", tops[:2], {"axis": 1}), tops[2]], 2)
    joined = draft.add("Concat", tops, {"axis": 1})
    if draft.chance(0.4):
        _epilogue(draft, joined)


def inner_product(draft):
    x = draft.pick()
    if not x.is_fixed:
        if not x.is_picture:
            return
        x = _global_pooling(draft, x)
    inputs, outputs, transpose = 1, draft.channels(), draft.chance(0.2)
    for dim in x.shape[1:]:
        inputs *= int(dim)
    if inputs > 1500:
        return
    weights = draft.param((inputs, outputs) if transpose else (outputs, inputs))
    for layer in draft.spec.body:
        if layer.type == "InnerProduct" and layer.params[0].shape == weights.shape:
            weights = layer.params[0]
            weights.name = weights.name or layer.name + "_weights"
    params = [weights] + [draft.param((outputs,), "small")] * draft.chance(0.7)
    options = {"num_output": outputs, "transpose": transpose, "bias_term": len(params) > 1}
    _epilogue(draft, draft.add("InnerProduct", [x], options, params))


def _global_pooling(draft, x):
    options = {"pool": Word(draft.rng.choice(["AVE", "MAX"])), "global_pooling": True}
    return draft.add("Pooling", [x], options, grid=None)


def pooling(draft):
    kernel, stride, pad = window = draft.rng.choice([(2, 2, 0), (3, 2, 0), (3, 1, 1), (3, 2, 1)])
    x = _picture(draft, kernel - 2 * pad)
    if x:
        options = {"pool": Word(draft.rng.choice(["AVE", "MAX", "MAX"]))}
        options.update(kernel_size=kernel, stride=stride, pad=pad)
        grid = x.grid if stride == 1 else regridded(x, "Pooling", window)
        draft.add("Pooling", [x], options, grid=grid)


def _epilogue(draft, x):
    """What often follows a product, mostly in place."""
    for step, share in ((batch_norm, 0.25), (scale, 0.1), (bias, 0.05)):
        x = step(draft, x) if draft.chance(share) else x
    if draft.chance(0.6):
        x = draft.rng.choice([relu, relu, relu, prelu, activation])(draft, x)
    return dropout(draft, x) if draft.chance(0.1) else x


def batch_norm(draft, x=None):
    x = x or draft.pick()
    options = {"moving_average_fraction": 0.875}
    if draft.chance(0.3):
        options["use_global_stats"] = draft.chance(0.6)
    blobs = [(x.shape[1:2], "small"), (x.shape[1:2], "positive"), ((1,), "positive")]
    params = [ParamSpec(shape, kind, 0.0, 0.0) for shape, kind in blobs]
    y = draft.add("BatchNorm", [x], options, params, in_place=0.7)
    return scale(draft, y) if draft.chance(0.7) else y


def scale(draft, x=None):
    x = x or draft.pick()
    if draft.bvlc and x.batch != "input":  # At batch size 1, Caffe overwrites the factors' diff.
        return x
    params = [draft.param(x.shape[1:2])] + [draft.param(x.shape[1:2], "small")] * draft.chance(0.7)
    return draft.add("Scale", [x], {"axis": 1, "bias_term": len(params) > 1}, params, in_place=0.7)


def gate(draft):
    """Scale each channel of each item by a number computed from it."""
    x = _picture(draft)
    if x:
        factors = draft.add("Flatten", [_global_pooling(draft, x)])
        if draft.chance(0.6):
            factors = draft.add("Sigmoid", [factors], in_place=0.5)
        draft.add("Scale", [x, factors], {"axis": 0})


def bias(draft, x=None):
    x = x or draft.pick()
    return draft.add("Bias", [x], None, [draft.param(x.shape[1:2], "small")], in_place=0.7)


def relu(draft, x=None):
    options = {"negative_slope": 0.125} if draft.chance(0.3) else None
    return draft.add("ReLU", [x or draft.pick()], options, in_place=0.75)


def prelu(draft, x=None):
    x, shared = x or draft.pick(), draft.chance(0.25)
    params = [draft.param(() if shared else x.shape[1:2], "small")]
    return draft.add("PReLU", [x], {"channel_shared": shared}, params, in_place=0.7)


def activation(draft, x=None):
    type = draft.rng.choice(["ELU", "TanH", "Sigmoid", "Power", "AbsVal", "Softmax"])
    options = None
    if type == "ELU":
        options = {"alpha": draft.rng.choice([1.0, 0.5])}
    elif type == "Power":
        options = {"power": draft.rng.choice([1, 2]), "scale": draft.rng.choice([0.5, -0.75])}
        options["shift"] = draft.rng.choice([0.0, 0.25])
    in_place = 0.0 if draft.bvlc and type in ("Power", "AbsVal") else 0.6
    return draft.add(type, [x or draft.pick()], options, in_place=in_place)


def dropout(draft, x=None):
    ratio = 0.0 if draft.bvlc else draft.rng.choice([0.25, 0.5])
    return draft.add("Dropout", [x or draft.pick()], {"dropout_ratio": ratio}, in_place=0.7)


def lrn(draft):
    x = _picture(draft)
    if x:
        options = {"local_size": draft.rng.choice([3, 5]), "alpha": 0.5, "k": 1.5}
        options["beta"] = draft.rng.choice([0.75, 0.5])
        draft.add("LRN", [x], options, in_place=0.0 if draft.bvlc else 0.2)


def eltwise(draft):
    x = draft.pick()
    others = [value for value in draft.values if alike(x, value)]
    bottoms = [x] + [draft.rng.choice(others) for _ in range(1 + draft.chance(0.25))]
    options = {"operation": Word(draft.rng.choice(["SUM", "SUM", "PROD", "MAX"]))}
    if options["operation"] == "SUM" and draft.chance(0.5):
        options["coeff"] = [draft.rng.choice([1.0, -0.75, 2.0]) for _ in bottoms]
    draft.add("Eltwise", bottoms, options, in_place=0.0 if draft.bvlc else 0.3)


def concat(draft):
    x, axis = draft.pick(), int(draft.chance(0.85))
    other = draft.rng.choice([v for v in draft.values if alike(x, v, but_channels=axis == 1)])
    if x.shape[1] + other.shape[1] <= 48:
        batch = x.batch if axis else (x.batch, "twice")
        draft.add("Concat", draft.rng.sample([x, other], 2), {"axis": axis}, batch=batch)


def slice_or_split(draft):
    x = draft.pick()
    if x.shape[1] > 1 and draft.chance(0.7):
        draft.add("Slice", [x], {"slice_point": [draft.rng.randrange(1, x.shape[1])]}, tops=2)
    else:
        draft.add("Split", [x], tops=2)


def rearrangement(draft):
    x = draft.pick(lambda value: value.is_picture)
    if not x or (draft.bvlc and x.layer and x.layer.view):
        return
    type = draft.rng.choice(["Flatten", "Reshape"] + ["Permute"] * (not draft.bvlc))
    if type == "Reshape":
        options = {"shape": {"dim": [0, 0, -1, 1]}}
        draft.add(type, [x], options, grid=regridded(x, type))
    elif type == "Permute":
        order = [0, 2, 3, 1] if x.is_fixed else [0, 1, 3, 2]
        draft.add(type, [x], {"order": order}, grid=regridded(x, type))
    elif x.is_fixed and x.shape[1] * x.shape[2] * x.shape[3] <= 256:
        draft.add(type, [x])


def python_layer(draft):
    x = _picture(draft, contents.DEEPEST_CUT + 1)
    if x and not draft.spec.has("Python"):
        options = {"module": "support.stateful.python_layers"}
        options["layer"] = draft.rng.choice(["CutInReshape", "CutInForward"])
        draft.add("Python", [x, draft.input("knob", (1,))], options, batch="cut", grid="cut")
        convolution(draft)


def filter_layer(draft):
    x = draft.pick(lambda value: value.batch == "input")
    if x and not draft.spec.has("Filter") and not (draft.bvlc and draft.spec.force_backward):
        draft.add("Filter", [x, draft.input("selector", ("N",))], batch="kept")
        draft.rng.choice([convolution, inner_product])(draft)


#: How often each part is chosen.
PARTS = {
    convolution: 10,
    tied_convolution: 5,
    regrouped_pair: 2,
    deconvolution: 2,
    skip_connection: 1,
    residual: 2,
    inception: 5,
    inner_product: 3,
    pooling: 4,
    batch_norm: 1,
    scale: 1,
    gate: 1,
    bias: 1,
    relu: 1,
    prelu: 1,
    activation: 4,
    dropout: 1,
    lrn: 1,
    eltwise: 4,
    concat: 2,
    slice_or_split: 2,
    rearrangement: 3,
    python_layer: 2,
    filter_layer: 2,
}
