"""The kinds of op. Each is a frozen record of named inputs, outputs and attributes.

Images have Caffe's axes: batch, channels, then any number of spatial ones. `dy` is the gradient of
an output y. The outputs' shapes are those of their values, and any value may be empty. An op with
a `total` gives its sum plus that total. An `epilogue` is applied to the first output before it is
stored. `reference` defines the numbers.
"""

from recaffe.schedule.ops.across import ArgMax, Lrn, Normalize, Softmax, SoftmaxGradient
from recaffe.schedule.ops.base import Op, Producer, Shapes, Values
from recaffe.schedule.ops.batch_norm import BatchNorm, BatchNormGradient
from recaffe.schedule.ops.boxes import Detect, PriorBoxes, RegionPool
from recaffe.schedule.ops.groups import GroupMeans
from recaffe.schedule.ops.labels import (
    Checking,
    CrossEntropy,
    Indices,
    Lookup,
    LookupGradient,
    Unpool,
)
from recaffe.schedule.ops.maps import Dropout, Map, Sum
from recaffe.schedule.ops.moves import (
    Concat,
    Constant,
    Copy,
    Crop,
    Permute,
    Resize,
    Shuffle,
    Slice,
    Take,
    Tile,
    View,
)
from recaffe.schedule.ops.narrow import (
    Narrow,
    NarrowAverage,
    NarrowConvolve,
    WeightScales,
    Widen,
    is_narrow,
)
from recaffe.schedule.ops.products import (
    AveragePool,
    Convolve,
    FilterGradient,
    MatrixProduct,
    MaxPool,
    MaxPoolGradient,
)
from recaffe.schedule.ops.recurrent import Lstm, LstmGradient
from recaffe.schedule.ops.solving import Average, SquaredNorm, Update

__all__ = [
    "ArgMax",
    "Average",
    "AveragePool",
    "BatchNorm",
    "BatchNormGradient",
    "Checking",
    "Concat",
    "Constant",
    "Convolve",
    "Copy",
    "Crop",
    "CrossEntropy",
    "Detect",
    "Dropout",
    "FilterGradient",
    "GroupMeans",
    "Indices",
    "Lookup",
    "LookupGradient",
    "Lrn",
    "Lstm",
    "LstmGradient",
    "Map",
    "MatrixProduct",
    "MaxPool",
    "MaxPoolGradient",
    "Narrow",
    "NarrowAverage",
    "NarrowConvolve",
    "Normalize",
    "Op",
    "Permute",
    "PriorBoxes",
    "Producer",
    "RegionPool",
    "Resize",
    "Shapes",
    "Shuffle",
    "Slice",
    "Softmax",
    "SoftmaxGradient",
    "SquaredNorm",
    "Sum",
    "Take",
    "Tile",
    "Unpool",
    "Update",
    "Values",
    "View",
    "WeightScales",
    "Widen",
    "is_narrow",
]
