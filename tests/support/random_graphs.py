"""Seeded random nets, with fan-out, in-place layers, loss weights, shared weights and rules."""

import math

from recaffe.formats import caffe_pb2 as pb
from support.draws import Draw, message, parameter_fields, resized
from support.layers import Case, net_case

#: Layers that keep the shape, whatever it is.
UNARY = [
    ("AbsVal", ""),
    ("BNLL", ""),
    ("BatchNorm", "batch_norm_param { eps: 0.05 }"),
    ("Bias", ""),
    ("ELU", ""),
    ("Exp", "exp_param { scale: 0.1 }"),
    ("PReLU", ""),
    ("Power", "power_param { scale: 0.3 shift: 0.5 power: 2 }"),
    ("Power", "power_param { scale: -0.7 }"),
    ("ReLU", ""),
    ("ReLU", "relu_param { negative_slope: 0.2 }"),
    ("Scale", "scale_param { bias_term: true }"),
    ("Sigmoid", ""),
    ("Softmax", ""),
    ("TanH", ""),
]
#: More of them, which Caffe 1.0 lacks or computes with other random numbers.
OUR_UNARY = [
    ("Clip", "clip_param { min: -0.8 max: 0.9 }"),
    ("Concat", ""),
    ("Dropout", "dropout_param { dropout_ratio: 0.2 }"),
    ("ReLU", "relu_param { negative_slope: -0.5 }"),
    ("Reshape", "reshape_param { shape { dim: 0 } num_axes: 1 }"),
    ("Slice", ""),
    ("Split", ""),
    ("Swish", ""),
]
RULES = [
    "include { phase: TRAIN }",
    "include { phase: TEST }",
    "exclude { phase: TEST }",
    'include { stage: "other" }',
    'include { not_stage: "other" phase: TRAIN }',
    "include { min_level: 1 } include { max_level: 0 phase: TEST }",
]


class GraphMaker:
    """Grows a net layer by layer.

    With `like_caffe` it avoids every arrangement in which Caffe 1.0 aborts or gives a wrong number,
    and blocks some gradients. Without, it seeks those arrangements out, and every parameter's diff
    should be the true gradient. Without `draws` there is no Dropout.
    """

    def __init__(self, seed: int, like_caffe: bool, draws: bool = True) -> None:
        self.draw = draw = Draw(f"graph {seed} {like_caffe}")
        self.like_caffe = like_caffe
        ours = [entry for entry in OUR_UNARY if draws or entry[0] != "Dropout"]
        self.unary = UNARY if like_caffe else UNARY + ours
        shape = (draw.randint(3, 4), draw.randint(2, 3), draw.randint(2, 4), draw.randint(2, 4))
        self.inputs: dict = {"data": shape}
        self.shapes = {"data": shape}
        self.unread = ["data"]
        self.lines: list[str] = []
        #: Tops of Reshape and Flatten, whose diffs Caffe 1.0 loses when one feeds another.
        self.aliases: set[str] = set()

    def make(self, force_backward: bool) -> Case:
        draw = self.draw
        steps = [self.learned, self.activation, self.activation, self.combine, self.cut]
        steps += [self.reshape, self.pool, self.residual, self.loss, self.parameter]
        self.learned("data")
        for _ in range(draw.randint(3, 12)):
            draw.choice(steps)(self.pick())
        for index, blob in enumerate(list(self.unread)):
            if index == 0 or draw.chance(0.7):
                self.loss(blob)
            elif draw.chance():
                self.add("Silence", [blob], [])
        options = {"forced": False, "force_backward": force_backward, "seed": draw.getrandbits(30)}
        return net_case(self.lines, self.inputs, phase=draw.choice([pb.TRAIN, pb.TEST]), **options)

    def pick(self) -> str:
        unread = self.unread and self.draw.chance(0.6)
        return self.draw.choice(self.unread if unread else list(self.shapes))

    def add(self, type: str, bottoms: list, shapes: list, fields: str = "", in_place=False) -> list:
        name = f"{type.lower()}{len(self.lines)}"
        tops = [name + "_abc"[index].strip("_") for index in range(len(shapes))]
        if in_place:
            tops[0] = bottoms[0]
        self.lines.append(f"{name} {type}: {' '.join(bottoms)} -> {' '.join(tops)}; {fields}")
        self.unread = [blob for blob in self.unread if blob not in bottoms]
        for top, shape in zip(tops, shapes, strict=True):
            if shape:
                self.shapes[top] = shape
                self.unread.append(top)
        return tops

    def weights(self, tops: int = 1) -> str:
        """Now and then, loss weights for a layer's tops."""
        if self.draw.chance(0.85) or (self.like_caffe and tops > 1):
            return ""
        return "".join(f" loss_weight: {self.draw.choice([0, 0.5, -0.2])}" for _ in range(tops))

    def in_place(self) -> bool:
        return not self.like_caffe and self.draw.chance(0.6)

    def learned(self, blob: str, outputs: int | None = None) -> str:
        draw, shape = self.draw, self.shapes[blob]
        if len(shape) == 4 and (outputs or draw.chance(0.8)):
            type, outputs = draw.choice(["Convolution"] * 3 + ["Deconvolution"]), outputs or 3
            kernel = draw.choice([1, 3])
            sizes = {"num_output": outputs, "kernel_size": kernel, "pad": kernel // 2}
            fields, top = message("convolution_param", **sizes), resized(shape, 1, outputs)
            key = f"{type}{shape[1]}x{outputs}x{kernel}"
        else:
            type, outputs = "InnerProduct", draw.choice([2, 4])
            fields, top = message("inner_product_param", num_output=outputs), (shape[0], outputs)
            key = f"{type}{math.prod(shape[1:])}x{outputs}"
        if draw.chance():
            fields += f' param {{ name: "{key}" }}'
        elif draw.chance(0.2):
            fields += " param { lr_mult: 0 } param { lr_mult: 0 }"
        if self.like_caffe and draw.chance(0.1):
            fields += " propagate_down: false"
        (top,) = self.add(type, [blob], [top], fields, top == shape and self.in_place())
        self.finish(top)
        return top

    def finish(self, blob: str) -> None:
        """Some of the chain that follows a convolution in real nets, and that the passes fuse."""
        draw = self.draw
        chain = [
            ("BatchNorm", "batch_norm_param { eps: 0.05 }"),
            ("Scale", message("scale_param", bias_term=draw.chance())),
            (draw.choice(["ReLU", "ReLU", "PReLU", "TanH"]), ""),
        ]
        in_place = draw.chance(0.7)
        for type, fields in chain:
            if draw.chance():
                if type in ("ReLU", "TanH") and in_place and draw.chance(0.3):
                    fields += draw.choice(RULES)
                (blob,) = self.add(type, [blob], [self.shapes[blob]], fields, in_place)

    def activation(self, blob: str) -> None:
        shape = self.shapes[blob]
        spatial = [("LRN", "lrn_param { local_size: 3 }")] * (len(shape) == 4)
        type, fields = self.draw.choice(self.unary + spatial)
        self.add(type, [blob], [shape], fields + self.weights(), self.in_place())

    def combine(self, blob: str) -> None:
        draw, shape = self.draw, self.shapes[blob]
        if draw.chance(0.3):
            alike = [b for b, s in self.shapes.items() if resized(s, 1, 0) == resized(shape, 1, 0)]
            bottoms = [blob, draw.choice(alike)]
            top = resized(shape, 1, sum(self.shapes[bottom][1] for bottom in bottoms))
            self.add("Concat", bottoms, [top], self.weights())
            return
        alike = [other for other, size in self.shapes.items() if size == shape]
        bottoms = [blob, *draw.choices(alike, k=draw.randint(1, 2))]
        operation = draw.choice(["SUM", "SUM", "PROD", "MAX"])
        coeff = draw.maybe([draw.number() for _ in bottoms]) if operation == "SUM" else None
        fields = message("eltwise_param", operation=operation, coeff=coeff)
        self.add("Eltwise", bottoms, [shape], fields + self.weights(), self.in_place())

    def residual(self, blob: str) -> None:
        shape = self.shapes[blob]
        if len(shape) == 4:
            self.learned(blob, shape[1])
            bottoms = self.draw.sample([blob, self.unread[-1]], 2)
            (top,) = self.add("Eltwise", bottoms, [shape], in_place=self.in_place())
            self.add("ReLU", [top], [shape], in_place=True)

    def cut(self, blob: str) -> None:
        shape = self.shapes[blob]
        if shape[1] == 1 or self.draw.chance(0.3):
            self.add("Split", [blob], [shape] * 2, self.weights(2))
        else:
            point = self.draw.randrange(1, shape[1])
            parts = [resized(shape, 1, point), resized(shape, 1, shape[1] - point)]
            self.add(
                "Slice", [blob], parts, f"slice_param {{ slice_point: {point} }}" + self.weights(2)
            )

    def reshape(self, blob: str) -> None:
        if self.like_caffe and blob in self.aliases:
            return
        shape = self.shapes[blob]
        size, weights = math.prod(shape[1:]), "" if self.like_caffe else self.weights()
        if self.draw.chance():
            (top,) = self.add("Flatten", [blob], [(shape[0], size)], weights)
        else:
            fields = f"reshape_param {{ shape {{ dim: [0, {shape[-1]}, -1, 1] }} }}" + weights
            (top,) = self.add(
                "Reshape", [blob], [(shape[0], shape[-1], size // shape[-1], 1)], fields
            )
        self.aliases.add(top)
        if not self.like_caffe and self.draw.chance():
            self.draw.choice([self.reshape, self.activation])(top)

    def pool(self, blob: str) -> None:
        shape = self.shapes[blob]
        if len(shape) == 4:
            pool = self.draw.choice(["MAX", "AVE"])
            fields = message("pooling_param", pool=pool, kernel_size=3, pad=1) + self.weights()
            self.add("Pooling", [blob], [shape], fields, self.in_place())

    def parameter(self, blob: str) -> None:
        shape = self.shapes[blob]
        (top,) = self.add("Parameter", [], [shape], parameter_fields(shape))
        if self.like_caffe:  # Only a reader that writes the diff straight away keeps it whole.
            self.add("Eltwise", [blob, top], [shape])
            del self.shapes[top]

    def loss(self, blob: str) -> None:
        draw, shape = self.draw, self.shapes[blob]
        target = f"target{len(self.lines)}"
        fields = draw.choice(["", "", "loss_weight: 0.3"])
        if draw.chance():
            self.inputs[target] = draw.labels(resized(shape, 1, 1), shape[1])
            (top,) = self.add("SoftmaxWithLoss", [blob, target], [()], fields)
        else:
            self.inputs[target] = shape
            (top,) = self.add("EuclideanLoss", [blob, target], [()], fields)
        if not self.like_caffe and draw.chance(0.2):
            self.add("TanH", [top], [()], "loss_weight: 2", self.in_place())


def graph_like_caffe(seed: int) -> Case:
    return GraphMaker(seed, like_caffe=True).make(force_backward=seed % 3 == 0)


def wild_graph(seed: int, force_backward: bool = False, draws: bool = True) -> Case:
    return GraphMaker(seed, like_caffe=False, draws=draws).make(force_backward)
