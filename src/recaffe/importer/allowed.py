"""Which layer types a net may have."""

from collections.abc import Iterable
from dataclasses import dataclass

import recaffe.layers  # noqa: F401 (registers the built-in layers)
from recaffe.errors import Error, did_you_mean
from recaffe.layer import registry

#: The types of BVLC Caffe 1.0 that rules write.
CAFFE_1_0 = frozenset(
    """AbsVal ArgMax BNLL BatchNorm Bias Concat Convolution Crop Deconvolution ELU Eltwise Embed
    Exp Flatten InnerProduct Input LRN Log PReLU Parameter Pooling Power ReLU Reshape
    Scale Sigmoid Silence Slice Softmax Split TanH Threshold Tile""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Allowed:
    extra_types: frozenset[str]
    #: Whether it is our whole schema, with the fields that Caffe 1.0's types lack there.
    everything: bool

    @classmethod
    def named(cls, names: Iterable[str]) -> "Allowed":
        names = frozenset(names)
        for name in sorted(names - {"all", *registry}):
            raise Error(f"there is no layer type {name!r}.{did_you_mean(name, [*registry, 'all'])}")
        return cls(names - {"all"}, "all" in names)

    def __contains__(self, layer_type: str) -> bool:
        return self.everything or layer_type in CAFFE_1_0 or layer_type in self.extra_types
