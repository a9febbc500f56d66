"""Seeded random nets made of the blocks of published ones, at widths that fill vector registers."""

import math

from recaffe.formats import caffe_pb2 as pb
from support.draws import Draw, message, resized
from support.layers import Case, net_case

WIDTHS = (1, 3, 8, 12, 16, 19, 24, 32, 48, 70)


class ConvnetMaker:
    def __init__(self, seed: int) -> None:
        self.draw = draw = Draw(f"convnet {seed}")
        image = (draw.randint(1, 3), draw.choice([1, 3, 3, 16]), *draw.choices(range(7, 24), k=2))
        self.shapes = {"data": image}
        self.lines: list[str] = []
        self.parameters: dict = {}

    def make(self, phase: int) -> Case:
        """In TEST the net ends in its scores, and in TRAIN in a loss."""
        draw = self.draw
        blocks = [self.convolution, self.separable, self.residual, self.inception, self.dense]
        blocks += [self.pooling, self.response, self.gate, self.upsampling]
        blob = self.convolution("data")
        for _ in range(draw.randint(2, 4)):
            blob = draw.choice(blocks)(blob)
        blob = self.linear(self.linear(blob, draw.choice(WIDTHS), "ReLU"), 10)
        inputs = {"data": self.shapes["data"]}
        if phase == pb.TRAIN:
            inputs["label"] = draw.labels(self.shapes["data"][:1], 10)
            self.add("SoftmaxWithLoss", [blob, "label"], ())
        return net_case(self.lines, inputs, phase=phase, forced=False, parameters=self.parameters)

    def add(self, type: str, bottoms: list, shape: tuple, fields: str = "", in_place=False) -> str:
        name = f"{type.lower()}{len(self.lines)}"
        top = bottoms[0] if in_place else name
        self.lines.append(f"{name} {type}: {' '.join(bottoms)} -> {top}; {fields}")
        self.shapes[top] = shape
        return top

    def with_weights(self, blob: str, shape: tuple, inputs: int) -> str:
        bound = math.sqrt(4 / inputs)
        self.parameters[f"{blob}/0"] = self.draw.between(shape, -bound, bound)
        return blob

    def convolution(self, blob: str, outputs=None, keep_size=False, group=None, kernel=None) -> str:
        draw, (batch, channels, *sizes) = self.draw, self.shapes[blob]
        outputs = outputs or draw.choice(WIDTHS)
        group = group or draw.choice([1, 1, 1, math.gcd(channels, outputs, 4)])
        kernel = kernel or draw.choice([[1, 1], [1, 1], [3, 3], [3, 3], [5, 5], [1, 7], [7, 1]])
        stride, dilation = 1 if keep_size else draw.choice([1, 1, 2]), draw.choice([1, 1, 1, 2])
        pad = [dilation * (size // 2) for size in kernel]
        if not keep_size and min(sizes) > 2 * max(pad) + 3 and draw.chance(0.3):
            pad = [0, 0]
        sizes = [
            (size + 2 * p - dilation * (k - 1) - 1) // stride + 1
            for size, k, p in zip(sizes, kernel, pad, strict=True)
        ]
        window = {"kernel_size": kernel, "stride": stride, "pad": pad, "dilation": dilation}
        fields = message(
            "convolution_param", num_output=outputs, group=group, bias_term=draw.chance(), **window
        )
        top = self.add("Convolution", [blob], (batch, outputs, *sizes), fields)
        shape = (outputs, channels // group, *kernel)
        return self.finished(self.with_weights(top, shape, math.prod(shape[1:])))

    def finished(self, blob: str) -> str:
        draw, shape, in_place = self.draw, self.shapes[blob], self.draw.chance(0.8)
        if draw.chance():
            fields = message("batch_norm_param", eps=0.05, use_global_stats=draw.maybe(True))
            blob = self.add("BatchNorm", [blob], shape, fields, in_place)
            blob = self.add("Scale", [blob], shape, "scale_param { bias_term: true }", in_place)
        type = draw.choice(["ReLU", "ReLU", "ReLU", "PReLU", "ELU", None, None])
        fields = message("relu_param", negative_slope=draw.choice([None, None, 0.1]))
        return self.add(type, [blob], shape, fields, in_place) if type else blob

    def separable(self, blob: str) -> str:
        channels = self.shapes[blob][1]
        outputs = channels * self.draw.choice([1, 1, 1, 2])
        return self.convolution(self.convolution(blob, outputs, group=channels), kernel=[1, 1])

    def residual(self, blob: str) -> str:
        shape = self.shapes[blob]
        branch = self.convolution(self.convolution(blob, keep_size=True), shape[1], keep_size=True)
        total = self.add("Eltwise", self.draw.sample([blob, branch], 2), shape)
        return self.add("ReLU", [total], shape, in_place=True) if self.draw.chance() else total

    def inception(self, blob: str) -> str:
        fields = "pooling_param { pool: AVE kernel_size: 3 pad: 1 }"
        pooled = self.add("Pooling", [blob], self.shapes[blob], fields)
        return self.joined([self.convolution(x, keep_size=True) for x in (blob, blob, pooled)])

    def dense(self, blob: str) -> str:
        for _ in range(2):
            blob = self.joined([blob, self.convolution(blob, keep_size=True)])
        return blob

    def joined(self, blobs: list[str]) -> str:
        channels = sum(self.shapes[blob][1] for blob in blobs)
        return self.add("Concat", blobs, resized(self.shapes[blobs[0]], 1, channels))

    def pooling(self, blob: str) -> str:
        batch, channels, *sizes = self.shapes[blob]
        kernel = min(self.draw.randint(2, 3), *sizes)
        stride, pool = min(2, kernel), self.draw.choice(["MAX", "MAX", "AVE"])
        sizes = [math.ceil((size - kernel) / stride) + 1 for size in sizes]
        fields = message("pooling_param", pool=pool, kernel_size=kernel, stride=stride)
        return self.add("Pooling", [blob], (batch, channels, *sizes), fields)

    def response(self, blob: str) -> str:
        fields = message("lrn_param", alpha=0.5, norm_region=self.draw.maybe("WITHIN_CHANNEL"))
        return self.add("LRN", [blob], self.shapes[blob], fields)

    def gate(self, blob: str) -> str:
        shape = self.shapes[blob]
        fields = "pooling_param { pool: AVE global_pooling: true }"
        means = self.add("Pooling", [blob], (*shape[:2], 1, 1), fields)
        gates = self.linear(means, shape[1], "Sigmoid")
        return self.add("Scale", [blob, gates], shape, "scale_param { axis: 0 }")

    def upsampling(self, blob: str) -> str:
        batch, channels, *sizes = shape = self.shapes[blob]
        group = self.draw.choice([1, channels])
        window = {"kernel_size": 4, "stride": 2, "pad": 1, "group": group}
        fields = message("convolution_param", num_output=channels, **window)
        top = self.add("Deconvolution", [blob], (batch, channels, *(2 * n for n in sizes)), fields)
        self.with_weights(top, (channels, channels // group, 4, 4), 4 * channels // group)
        return self.add("Crop", [self.finished(top), blob], shape, "crop_param { offset: 1 }")

    def linear(self, blob: str, outputs: int, activation: str = "") -> str:
        batch, *rest = self.shapes[blob]
        fields = message("inner_product_param", num_output=outputs)
        top = self.add("InnerProduct", [blob], (batch, outputs), fields)
        self.with_weights(top, (outputs, math.prod(rest)), math.prod(rest))
        return self.add(activation, [top], (batch, outputs), in_place=True) if activation else top


def convnet(seed: int, phase: int) -> Case:
    return ConvnetMaker(seed).make(phase)
