"""Small nets with seeded weights, for the tests of calibration and of the int8 export."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import caffe
from recaffe.formats.definitions import load_net

INPUT = (
    'layer { name: "data" type: "Input" top: "data" input_param { shape { dim: [2, 3, 8, 8] } } }\n'
)


def layer(name: str, kind: str, bottoms: str, options: str = "", top: str = "") -> str:
    wiring = "".join(f'bottom: "{bottom}" ' for bottom in bottoms.split())
    return f'layer {{ name: "{name}" type: "{kind}" {wiring}top: "{top or name}" {options} }}\n'


def conv(name: str, bottom: str, outputs: int = 8, kernel: int = 3, more: str = "") -> str:
    sizes = f"num_output: {outputs} kernel_size: {kernel} pad: {kernel // 2}"
    return layer(name, "Convolution", bottom, f"convolution_param {{ {sizes} {more} }}")


def linear(name: str, bottom: str, outputs: int = 5, more: str = "") -> str:
    options = f"inner_product_param {{ num_output: {outputs} {more} }}"
    return layer(name, "InnerProduct", bottom, options)


def relu(blob: str) -> str:
    return layer(f"{blob}_relu", "ReLU", blob, top=blob)


def normalized(blob: str) -> str:
    scale = layer(f"{blob}_scale", "Scale", blob, "scale_param { bias_term: true }", blob)
    return layer(f"{blob}_bn", "BatchNorm", blob, top=blob) + scale


PLAIN = INPUT + conv("a", "data") + relu("a") + conv("b", "a") + relu("b") + linear("fc", "b")
#: Any size goes through it.
MIXED = (
    INPUT
    + (conv("stem", "data", more="bias_term: false") + normalized("stem") + relu("stem"))
    + (conv("dw", "stem", more="group: 8") + normalized("dw") + relu("dw"))
    + (conv("pw", "dw", kernel=1) + layer("sum", "Eltwise", "stem pw") + relu("sum"))
    + layer("max", "Pooling", "sum", "pooling_param { pool: MAX kernel_size: 3 pad: 1 }")
    + (conv("side", "sum", kernel=1) + relu("side") + layer("both", "Concat", "max side"))
    + (conv("last", "both") + relu("last"))
    + layer("mean", "Pooling", "last", "pooling_param { pool: AVE global_pooling: true }")
    + linear("fc", "mean", more="transpose: true")
)


class Files(NamedTuple):
    """The first arguments of `caffe.quantize`."""

    prototxt: Path
    weights: Path
    output: Path

    def net(self, precision: str = "int8", source: Path | None = None) -> caffe.Net:
        source = source or self.output
        return caffe.Net(source, caffe.TEST, weights=self.weights, lean=True, precision=precision)

    def ranges(self) -> dict[str, dict[int, tuple[float, float]]]:
        """By layer and bottom."""
        return {
            layer.name: {each.bottom: (each.min, each.max) for each in layer.int8_param.range}
            for layer in load_net(self.output).param.layer
            if layer.int8_param.range
        }

    def error(self, samples: list[np.ndarray], source: Path | None = None) -> float:
        """Of the only output, from public calls alone."""
        nets = self.net(source=source), self.net("float32", self.prototxt)
        found, wanted = (np.concatenate([run(net, x).ravel() for x in samples]) for net in nets)
        return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))


def run(net: caffe.Net, x: np.ndarray) -> np.ndarray:
    net.blobs["data"].reshape(*x.shape)
    (y,) = net.forward(data=x).values()
    return y.copy()


def make(folder: Path, text: str, change=lambda params: None) -> Files:
    """`change` may alter the weights before they are saved."""
    files = Files(folder / "net.prototxt", folder / "net.caffemodel", folder / "int8.prototxt")
    files.prototxt.write_text(text)
    net, rng = caffe.Net(files.prototxt, caffe.TEST), np.random.default_rng(0)
    for name, blobs in net.params.items():
        for blob in blobs:
            fan_in = blob.data[0].size if blob.data.ndim > 1 else 25
            blob.data[...] = rng.standard_normal(blob.shape) * (2 / fan_in) ** 0.5
        if name.endswith("_bn"):
            blobs[1].data[...], blobs[2].data[...] = rng.uniform(1, 3, blobs[1].shape), 2
        elif name.endswith("_scale"):
            blobs[0].data[...] = rng.choice([-1, 0.8, 1.2], blobs[0].shape)
    change(net.params)
    net.save(files.weights)
    return files


def batches(count: int, shape: tuple[int, ...] = (2, 3, 8, 8), seed: int = 1) -> list[np.ndarray]:
    return list(np.random.default_rng(seed).standard_normal((count, *shape), np.float32))
