"""Definitions as plain objects, and as prototxt."""


class Word(str):
    """The name of an enum's value, which prototxt writes without quotes."""


class ParamSpec:
    """`kind` says which contents suit the parameter; see `contents.edit`."""

    def __init__(self, shape, kind="weight", lr_mult=1.0, decay_mult=1.0, name=""):
        self.shape, self.kind, self.name = tuple(shape), kind, name
        self.lr_mult, self.decay_mult = lr_mult, decay_mult


class LayerSpec:
    """`options` holds the fields of the layer's own message. `weights` are the tops' in the loss,
    as written."""

    def __init__(self, name, type, bottoms, tops, options=None, params=(), weights=()):
        self.name, self.type, self.bottoms, self.tops = name, type, list(bottoms), list(tops)
        self.options, self.params, self.weights = options or {}, list(params), list(weights)


class InputSpec:
    """`dims` may hold "N", "H" and "W", for the batch size and the picture's sides."""

    def __init__(self, name, kind, dims):
        self.name, self.kind, self.dims = name, kind, dims

    def shape(self, sizes):
        return tuple(sizes.get(dim, dim) for dim in self.dims)


class NetSpec:
    """`ranges` gives the least and the most that "N", "H" and "W" may be; `sizes`, their first."""

    def __init__(self, ranges, sizes, force_backward):
        self.ranges, self.sizes, self.force_backward = ranges, sizes, force_backward
        self.inputs, self.body = [], []

    @property
    def layers(self):
        """With the Input layer, which always comes first."""
        shapes = [{"dim": list(each.shape(self.sizes))} for each in self.inputs]
        names = [each.name for each in self.inputs]
        return [LayerSpec("input", "Input", [], names, {"shape": shapes})] * bool(names) + self.body

    def has(self, *types):
        return any(layer.type in types for layer in self.body)

    def prototxt(self):
        lines = ["force_backward: true"] * self.force_backward
        return "\n".join(lines + [fields({"layer": _message(each)}) for each in self.layers]) + "\n"


_MESSAGES = {
    "BatchNorm": "batch_norm",
    "Deconvolution": "convolution",
    "ImageData": "image_data",
    "InnerProduct": "inner_product",
    "SoftmaxWithLoss": "loss",
}


def _message(layer):
    message = {"name": layer.name, "type": layer.type, "bottom": layer.bottoms, "top": layer.tops}
    message["loss_weight"] = layer.weights
    message["param"] = [
        {"name": [p.name] * bool(p.name), "lr_mult": p.lr_mult, "decay_mult": p.decay_mult}
        for p in layer.params
    ]
    options = dict(layer.options)
    if "transform_param" in options:
        message["transform_param"] = options.pop("transform_param")
    if options:
        message[_MESSAGES.get(layer.type, layer.type.lower()) + "_param"] = options
    return message


def fields(message):
    """A dict as prototxt. A list is a repeated field."""
    words = []
    for name, values in message.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, dict):
                words.append(f"{name} {{ {fields(value)} }}")
            elif type(value) is str:
                words.append(f'{name}: "{value}"')
            else:
                words.append(f"{name}: {str(value).lower() if type(value) is bool else value}")
    return " ".join(words)
