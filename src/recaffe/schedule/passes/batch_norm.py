"""Fusing BatchNorm on a batch's statistics with the Scale and the ReLU after it, both ways.

Backward then reads just the input and one gradient, twice, in place of six passes over memory.
"""

from collections.abc import Sequence

from recaffe.schedule.formula import (
    CHANNEL,
    Formula,
    per_channel,
    rectify,
    rectify_gradient,
    sqrt,
)
from recaffe.schedule.ops import BatchNorm, BatchNormGradient, Map, Op, Sum
from recaffe.schedule.passes.pruning import drop_dead_work
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Term, Value


def standardized(x: Value, mean: Value, variance: Value, eps: float) -> Term:
    """What a `BatchNorm` gave, from the statistics that it took."""
    return (x - per_channel(mean)) * (1 / sqrt(per_channel(variance) + eps))


_A, _B, _C = (Value.of_shape() for _ in range(3))
_SCALED = Formula.of(_A * per_channel(_B))
_SCALED_AND_SHIFTED = Formula.of(_A * per_channel(_B) + per_channel(_C))
_STANDARDIZED = Formula.of(standardized(_A, _B, _C, 0))
_PLAIN, _PRODUCT = Formula.of(_A), Formula.of(_A * _B)
_RECTIFIED, _RECTIFIER_GRADIENT = Formula.of(rectify(_A)), Formula.of(rectify_gradient(_A, _B))

#: Ops and what takes their places, if anything.
_Changes = dict[Op, Op | None]


def fuse_batch_norm(segment: Segment) -> Segment:
    for kind, rewrite in ((BatchNorm, _take_scale), (BatchNormGradient, _take_gradients)):
        if matches := [op for op in segment.ops if type(op) is kind]:
            uses = Uses(segment)
            changes: _Changes = {}
            for op in matches:
                changes |= rewrite(op, uses)
            ops = (changes.get(op, op) for op in segment.ops)
            segment = drop_dead_work(segment._replace(ops=tuple([op for op in ops if op])))
    return segment


def _as_map(op: Op | None, *forms: Formula) -> Map | None:
    return op if isinstance(op, Map) and any(map(op.formula.has_form_of, forms)) else None


def _take_scale(op: Op, uses: Uses) -> _Changes:
    assert isinstance(op, BatchNorm)
    affine = _as_map(uses.only_reader(op.y), _SCALED, _SCALED_AND_SHIFTED)
    if affine is None or op.scale is not None or op.shift is not None:
        return {}
    x, scale, *shift = affine.formula.operands
    if x is not op.y or not all(uses.is_ready(value, op) for value in (scale, *shift)):
        return {}
    fused = op.replace(
        y=affine.y, scale=scale, shift=shift[0] if shift else None, layers=op.layers + affine.layers
    )
    return {op: fused, affine: None}


def _take_gradients(op: Op, uses: Uses) -> _Changes:
    """Scale's backward pass is a map for the bottom, and a sum for each parameter."""
    assert isinstance(op, BatchNormGradient)
    scaling = _as_map(uses.writer.get(op.dy), _SCALED)
    if scaling is None or op.scale is not None or uses.only_reader(op.dy) is not op:
        return {}
    dy, scale = scaling.formula.operands
    fused = op.replace(dy=dy, scale=scale, layers=op.layers + scaling.layers)
    changes: _Changes = {scaling: None}
    for reader in uses.readers[dy]:
        if not isinstance(reader, Sum) or reader.span != CHANNEL or reader.layers != scaling.layers:
            continue
        if any(uses.position[each] <= uses.position[op] for each in uses.readers.get(reader.y, ())):
            continue
        if reader.formula.has_form_of(_PLAIN):
            fused = fused.replace(dshift=reader.y, shift_total=reader.total)
            changes[reader] = None
        elif reader.formula.has_form_of(_PRODUCT) and _is_standardized(reader.inputs, op, uses):
            fused = fused.replace(dscale=reader.y, scale_total=reader.total)
            changes[reader] = None
    if dy not in uses.stored and all(reader in changes for reader in uses.readers[dy]):
        fused = _take_rectifier(fused, uses)
    return changes | {op: fused}


def _is_standardized(operands: Sequence[Value], op: BatchNormGradient, uses: Uses) -> bool:
    writer = _as_map(uses.writer.get(operands[1]), _STANDARDIZED)
    return writer is not None and writer.formula.operands == (op.x, op.mean, op.variance)


def _take_rectifier(op: BatchNormGradient, uses: Uses) -> BatchNormGradient:
    """Only if the forward pass is in sight is it certain what the rectifier was given."""
    gradient = _as_map(uses.writer.get(op.dy), _RECTIFIER_GRADIENT)
    if gradient is None:
        return op
    dy, rectified = gradient.formula.operands
    rectifier = _as_map(uses.writer.get(rectified), _RECTIFIED)
    norm = None if rectifier is None else uses.writer.get(rectifier.inputs[0])
    if not isinstance(norm, BatchNorm) or (norm.x, norm.mean, norm.scale) != (
        op.x,
        op.mean,
        op.scale,
    ):
        return op
    return op.replace(
        dy=dy,
        shift=norm.shift,
        ceiling=gradient.formula.numbers[0],
        rectified=rectified,
        layers=op.layers + gradient.layers,
    )
