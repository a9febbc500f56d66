"""For each kind of op, a function that adds its programs and operands to a `Binding`."""

from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.operations import (
    across,
    batch_norm,
    boxes,
    channels,
    filter_gradient,
    maps,
    moves,
    narrow,
    products,
    recurrent,
    rounding,
    solving,
    strided_maps,
    windows,
)
from recaffe.backends.cpu.operations.fallback import in_numpy
from recaffe.backends.cpu.paired import PairChannels, PairFilters
from recaffe.backends.cpu.passes import sums
from recaffe.backends.cpu.passes.chains import Chain
from recaffe.backends.cpu.passes.crops import CroppingMap
from recaffe.backends.cpu.passes.orders import Orders
from recaffe.backends.cpu.passes.rounding import RoundFilters
from recaffe.schedule import ops

_OPERATIONS: dict[type[ops.Op], Callable[[Any, Binding], None]] = {
    ops.Map: strided_maps.map_,
    CroppingMap: strided_maps.cropping_map,
    ops.Sum: maps.sum_,
    ops.Dropout: maps.dropout,
    ops.Convolve: windows.convolve,
    sums.SummingConvolve: windows.convolve,
    Chain: windows.chain,
    sums.ParameterGradients: filter_gradient.filter_gradient,
    PairChannels: windows.pair_channels,
    PairFilters: rounding.pair_filters,
    RoundFilters: rounding.round_filters,
    ops.MatrixProduct: products.matrix_product,
    ops.MaxPool: windows.max_pool,
    ops.MaxPoolGradient: channels.max_pool_gradient,
    sums.Sums: batch_norm.sums,
    sums.SummingMap: batch_norm.sums,
    ops.BatchNorm: batch_norm.batch_norm,
    ops.BatchNormGradient: batch_norm.batch_norm_gradient,
    ops.AveragePool: windows.average_pool,
    ops.Lrn: channels.lrn,
    ops.Softmax: across.softmax,
    ops.ArgMax: across.arg_max,
    ops.Normalize: across.normalize,
    ops.GroupMeans: channels.group_means,
    ops.SoftmaxGradient: channels.softmax_gradient,
    ops.Indices: channels.indices,
    ops.CrossEntropy: channels.cross_entropy,
    ops.View: lambda op, binding: None,
    ops.Copy: moves.copy,
    ops.Concat: moves.concat,
    ops.Slice: moves.slice_,
    ops.Shuffle: moves.shuffle,
    ops.Tile: moves.tile,
    ops.Resize: moves.resize,
    ops.Unpool: moves.unpool,
    ops.Lookup: moves.lookup,
    ops.LookupGradient: moves.lookup_gradient,
    ops.Crop: moves.crop,
    ops.Permute: moves.permute,
    ops.PriorBoxes: boxes.prior_boxes,
    ops.RegionPool: boxes.region_pool,
    ops.Detect: boxes.detect,
    ops.Lstm: recurrent.lstm,
    ops.LstmGradient: recurrent.lstm_gradient,
    ops.Constant: moves.constant,
    ops.SquaredNorm: solving.squared_norm,
    ops.Update: solving.update,
    ops.Average: solving.average,
}


def is_compiled(op: ops.Op, orders: Orders) -> bool:
    """Weights are packed and unpacked in NumPy, and two rare gradients have no kernel."""
    if isinstance(op, ops.RegionPool):
        return op.dy is None
    if isinstance(op, ops.Tile):
        return not op.transposed
    if isinstance(op, ops.Copy) and orders[op.x] != orders[op.y]:
        return not (orders[op.x].groups or orders[op.y].groups)
    return type(op) in _OPERATIONS or type(op) in narrow.OPERATIONS


def add_op(op: ops.Op, binding: Binding) -> None:
    """`op` is bound, and so has been checked."""
    if ops.is_narrow(op):
        narrow.OPERATIONS[type(op)](op, binding)
    elif is_compiled(op, binding.placement.orders):
        _OPERATIONS[type(op)](op, binding)
    else:
        in_numpy(op, binding)
    binding.finish_op(op)
