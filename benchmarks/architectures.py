"""The nets that are timed, each from the image to the class scores, after its paper."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import caffe
from caffe import layers as L
from caffe import params as P
from caffe.net_spec import Top


class Builder:
    """A NetSpec with shorthand for the usual runs of layers. Activations work in place."""

    def __init__(self) -> None:
        self.spec = caffe.NetSpec()

    def add(self, name: str, top: Top) -> Top:
        self.spec[name] = top
        return top

    def relu(self, name: str, x: Top) -> Top:
        return self.add(f"{name}_relu", L.ReLU(x, in_place=True))

    def dropout(self, name: str, x: Top, ratio: float = 0.5) -> Top:
        return self.add(f"{name}_drop", L.Dropout(x, dropout_ratio=ratio, in_place=True))

    def lrn(self, name: str, x: Top) -> Top:
        return self.add(name, L.LRN(x, local_size=5, alpha=1e-4, beta=0.75))

    def linear(self, name: str, x: Top, outputs: int) -> Top:
        return self.add(name, L.InnerProduct(x, num_output=outputs))

    def conv(self, name: str, x: Top, outputs: int, kernel: int, **options: Any) -> Top:
        """A convolution, padded to keep the size unless `pad` is given."""
        options.setdefault("pad", kernel // 2)
        return self.add(name, L.Convolution(x, num_output=outputs, kernel_size=kernel, **options))

    def conv_relu(self, name: str, x: Top, outputs: int, kernel: int, **options: Any) -> Top:
        return self.relu(name, self.conv(name, x, outputs, kernel, **options))

    def conv_norm(self, name: str, x: Top, outputs: int, kernel: int, **options: Any) -> Top:
        x = self.conv(name, x, outputs, kernel, bias_term=False, **options)
        x = self.add(f"{name}_bn", L.BatchNorm(x, in_place=True))
        return self.add(f"{name}_scale", L.Scale(x, bias_term=True, in_place=True))

    def conv_norm_relu(self, name: str, x: Top, outputs: int, kernel: int, **options: Any) -> Top:
        return self.relu(name, self.conv_norm(name, x, outputs, kernel, **options))

    def max_pool(self, name: str, x: Top, kernel: int = 3, stride: int = 2, pad: int = 0) -> Top:
        pool = L.Pooling(x, pool=P.Pooling.MAX, kernel_size=kernel, stride=stride, pad=pad)
        return self.add(name, pool)

    def average_pool(self, name: str, x: Top) -> Top:
        return self.add(name, L.Pooling(x, pool=P.Pooling.AVE, kernel_size=3, stride=2))

    def global_average(self, name: str, x: Top) -> Top:
        return self.add(name, L.Pooling(x, pool=P.Pooling.AVE, global_pooling=True))

    def dense_head(self, x: Top) -> Top:
        for name in ("fc6", "fc7"):
            x = self.dropout(name, self.relu(name, self.linear(name, x, 4096)))
        return self.linear("fc8", x, 1000)


def lenet(net: Builder, x: Top) -> Top:
    x = net.max_pool("pool1", net.conv("conv1", x, 20, 5, pad=0), kernel=2)
    x = net.max_pool("pool2", net.conv("conv2", x, 50, 5, pad=0), kernel=2)
    return net.linear("ip2", net.relu("ip1", net.linear("ip1", x, 500)), 10)


def cifar10_quick(net: Builder, x: Top) -> Top:
    x = net.relu("pool1", net.max_pool("pool1", net.conv("conv1", x, 32, 5)))
    x = net.average_pool("pool2", net.conv_relu("conv2", x, 32, 5))
    x = net.average_pool("pool3", net.conv_relu("conv3", x, 64, 5))
    return net.linear("ip2", net.linear("ip1", x, 64), 10)


def caffenet(net: Builder, x: Top) -> Top:
    x = net.lrn("norm1", net.max_pool("pool1", net.conv_relu("conv1", x, 96, 11, stride=4, pad=0)))
    x = net.lrn("norm2", net.max_pool("pool2", net.conv_relu("conv2", x, 256, 5, group=2)))
    x = net.conv_relu("conv3", x, 384, 3)
    x = net.conv_relu("conv4", x, 384, 3, group=2)
    x = net.conv_relu("conv5", x, 256, 3, group=2)
    return net.dense_head(net.max_pool("pool5", x))


# The widths of the 1x1, 3x3 reduction, 3x3, 5x5 reduction, 5x5 and pooled branches.
_INCEPTION = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}


def googlenet(net: Builder, x: Top) -> Top:
    """Without the auxiliary classifiers."""
    x = net.lrn("norm1", net.max_pool("pool1", net.conv_relu("conv1", x, 64, 7, stride=2)))
    x = net.conv_relu("conv2", net.conv_relu("conv2_reduce", x, 64, 1), 192, 3)
    x = net.lrn("norm2", x)
    for stage, (one, reduce3, three, reduce5, five, pooled) in _INCEPTION.items():
        name = f"inception_{stage}"
        if stage.endswith("a"):
            x = net.max_pool(f"{name}_shrink", x)
        branches = [net.conv_relu(f"{name}_1x1", x, one, 1)]
        for kernel, reduced, width in ((3, reduce3, three), (5, reduce5, five)):
            branch = f"{name}_{kernel}x{kernel}"
            narrow = net.conv_relu(f"{branch}_reduce", x, reduced, 1)
            branches.append(net.conv_relu(branch, narrow, width, kernel))
        pool = net.max_pool(f"{name}_pool", x, stride=1, pad=1)
        branches.append(net.conv_relu(f"{name}_pool_proj", pool, pooled, 1))
        x = net.add(name, L.Concat(*branches))
    return net.linear("classifier", net.dropout("pool5", net.global_average("pool5", x), 0.4), 1000)


def squeezenet(net: Builder, x: Top) -> Top:
    """Version 1.1."""
    x = net.conv_relu("conv1", x, 64, 3, stride=2, pad=0)
    for number, squeezed in enumerate((16, 16, 32, 32, 48, 48, 64, 64), start=2):
        name = f"fire{number}"
        if number in (2, 4, 6):
            x = net.max_pool(f"pool{number - 1}", x)
        x = net.conv_relu(f"{name}_squeeze", x, squeezed, 1)
        wide = [net.conv_relu(f"{name}_expand{k}x{k}", x, 4 * squeezed, k) for k in (1, 3)]
        x = net.add(name, L.Concat(*wide))
    return net.global_average("pool10", net.conv_relu("conv10", net.dropout("fire9", x), 1000, 1))


def resnet50(net: Builder, x: Top) -> Top:
    """As first published, with the stride in each block's first 1x1 convolution."""
    x = net.max_pool("pool1", net.conv_norm_relu("conv1", x, 64, 7, stride=2))
    for stage, (width, blocks) in enumerate(((64, 3), (128, 4), (256, 6), (512, 3)), start=2):
        for letter in "abcdef"[:blocks]:
            name = f"res{stage}{letter}"
            stride = 2 if letter == "a" and stage > 2 else 1
            shortcut = x
            if letter == "a":
                shortcut = net.conv_norm(f"{name}_branch1", x, 4 * width, 1, stride=stride)
            x = net.conv_norm_relu(f"{name}_branch2a", x, width, 1, stride=stride)
            x = net.conv_norm_relu(f"{name}_branch2b", x, width, 3)
            x = net.conv_norm(f"{name}_branch2c", x, 4 * width, 1)
            x = net.relu(name, net.add(name, L.Eltwise(shortcut, x)))
    return net.linear("fc1000", net.global_average("pool5", x), 1000)


def mobilenet_v1(net: Builder, x: Top) -> Top:
    channels = 32
    x = net.conv_norm_relu("conv1", x, channels, 3, stride=2)
    for number, width in enumerate((64, 128, 128, 256, 256, *[512] * 6, 1024, 1024), start=2):
        stride = 2 if width > channels > 32 else 1
        x = net.conv_norm_relu(f"conv{number}_dw", x, channels, 3, stride=stride, group=channels)
        x = net.conv_norm_relu(f"conv{number}_sep", x, width, 1)
        channels = width
    return net.conv("fc7", net.global_average("pool6", x), 1000, 1)


def vgg16(net: Builder, x: Top) -> Top:
    stages = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
    for stage, (width, depth) in enumerate(stages, start=1):
        for number in range(1, depth + 1):
            x = net.conv_relu(f"conv{stage}_{number}", x, width, 3)
        x = net.max_pool(f"pool{stage}", x, kernel=2)
    return net.dense_head(x)


@dataclass(frozen=True)
class Architecture:
    title: str
    build: Callable[[Builder, Top], Top]
    image: tuple[int, int, int]
    #: The batch size of a training step.
    batch: int


ARCHITECTURES = {
    "lenet": Architecture("LeNet", lenet, (1, 28, 28), 64),
    "cifar10_quick": Architecture("cifar10_quick", cifar10_quick, (3, 32, 32), 100),
    "caffenet": Architecture("CaffeNet", caffenet, (3, 227, 227), 32),
    "googlenet": Architecture("GoogLeNet", googlenet, (3, 224, 224), 16),
    "squeezenet": Architecture("SqueezeNet 1.1", squeezenet, (3, 227, 227), 16),
    "resnet50": Architecture("ResNet-50", resnet50, (3, 224, 224), 8),
    "mobilenet_v1": Architecture("MobileNet v1", mobilenet_v1, (3, 224, 224), 16),
    "vgg16": Architecture("VGG-16", vgg16, (3, 224, 224), 2),
}
