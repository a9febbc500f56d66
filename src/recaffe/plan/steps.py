"""The steps of a plan: one layer as it is, or several fused."""

from collections.abc import Sequence
from typing import Any, cast

from recaffe.backends.arguments import BatchStatistics, Finish
from recaffe.backends.tensor import Tensor
from recaffe.blob import Blob
from recaffe.plan.node import Node
from recaffe.roles import (
    BatchNormalizer,
    ChannelAffine,
    LearnedAffine,
    Producer,
    Rectifying,
    Summing,
)


class Step:
    """Runs one layer's own passes."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.first, self.last = nodes[0], nodes[-1]
        self.always_reshapes = any(node.layer.always_reshapes for node in nodes)
        #: The reading of the net's `ShapeClock` when the shapes were last checked.
        self.ticks = -1
        self.inputs = self.first.inputs(saved_already=False)
        self.saves_first = bool(self.first.saves)

    @property
    def replayable(self) -> bool:
        """Whether `forward` only calls the backend, as `Layer.replayable` describes."""
        if self.always_reshapes or self.last.losses or self.last.needs_backward:
            return False
        return not self.first.needs_backward and self._only_calls_backend()

    def read_saved_input(self) -> None:
        """Expect the step before to have written straight into the stand-in."""
        self.inputs = self.first.inputs(saved_already=True)
        self.saves_first = False

    def forward(self) -> None:
        node = self.first
        node.restore_input = None
        if self.saves_first:
            node.save_bottoms()
        self._compute()

    def backward(self, first_layer: int) -> None:
        for node in reversed(self.nodes):
            node.backward(first_layer)

    def read_tensors(self) -> list[Tensor]:
        """The tensors of blobs whose earlier contents `forward` reads."""
        return [blob.values for blob in (self.first.bottoms if self.saves_first else self.inputs)]

    def written_tensors(self) -> list[Tensor]:
        stand_ins = [stand_in for _, stand_in in self.first.saves if self.saves_first]
        return [blob.values for blob in (*stand_ins, *self._outputs())]

    def forward_tensors(self) -> list[Tensor]:
        return self.read_tensors() + self.written_tensors()

    def backward_tensors(self) -> list[Tensor]:
        return [tensor for node in self.nodes for tensor in node.backward_tensors()]

    def _outputs(self) -> Sequence[Blob]:
        return self.last.tops

    def _only_calls_backend(self) -> bool:
        return self.first.shares_values or self.first.layer.replayable

    def _compute(self) -> None:
        node = self.first
        if not node.shares_values:
            node.layer.forward(self.inputs, node.tops)
        for blob in node.branches:
            blob.gradient.clear()


class Chain(Step):
    """A product, per-channel maps, a sum and a rectifier in one pass. Any of them may be absent.

    The per-channel maps are composed into one scale and one shift, again whenever a parameter has
    changed. The weights themselves are left alone, so there is no second copy of them.
    """

    def __init__(self, nodes: Sequence[Node], residual: Blob | None) -> None:
        super().__init__(nodes)
        layers: list[Any] = [node.layer for node in nodes]
        self.output = self.last.tops[0]
        self.residual = residual
        self.producer = layers[0] if isinstance(layers[0], Producer) else None
        self.affines: list[Any] = [layer for layer in layers if isinstance(layer, ChannelAffine)]
        self.rectifying = layers[-1] if isinstance(layers[-1], Rectifying) else None
        self.sums_inputs = isinstance(layers[0], Summing)
        self._versions: list[int] = []
        self._terms: tuple[Tensor | None, Tensor | None] = (None, None)

    def read_tensors(self) -> list[Tensor]:
        tensors = super().read_tensors()
        return tensors if self.residual is None else [*tensors, self.residual.values]

    def _outputs(self) -> Sequence[Blob]:
        return [self.output]

    def _only_calls_backend(self) -> bool:
        return True

    def _compute(self) -> None:
        bias = None if self.producer is None else self.producer.bias
        scale, shift = self._composed(bias) if self.affines else (None, bias)
        residual = self.inputs[1] if self.sums_inputs else self.residual
        finish = Finish(
            scale,
            shift,
            None if residual is None else residual.values,
            None if self.rectifying is None else self.rectifying.rectifier,
        )
        if self.output.dims != (dims := self.last.tops[0].dims):
            # It is the next step's stand-in, and that step has yet to see the new shape.
            self.output.values.resize(dims)
            self.output.dims = dims
        x, y = self.inputs[0].values, self.output.values
        if self.producer is None:
            self.first.layer.backend.apply(x, y, finish)
        else:
            self.producer.produce(x, y, finish)

    def _composed(self, bias: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
        versions = [blob.values.version for layer in self.affines for blob in layer.blobs]
        if bias is not None:
            versions.append(bias.version)
        if versions != self._versions:
            scale, shift = None, None if bias is None else bias.read()
            for affine in self.affines:
                factor, term = affine.channel_terms()
                if factor is not None:
                    scale = factor if scale is None else scale * factor
                    shift = None if shift is None else shift * factor
                if term is not None:
                    shift = term if shift is None else shift + term
            self._terms = self._stored(scale, self._terms[0]), self._stored(shift, self._terms[1])
            self._versions = versions
        return self._terms

    def _stored(self, array: Any, tensor: Tensor | None) -> Tensor | None:
        if array is None:
            return None
        tensor = tensor or Tensor(self.first.layer.backend, tuple(array.shape))
        tensor.assign(array)
        return tensor


class BatchNormStep(Step):
    """BatchNorm on a batch's own statistics, with the Scale and the ReLU after it, both ways.

    Only the input is kept: the backward pass works out the rest from it again.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        super().__init__(nodes)
        self.normalizer = cast(BatchNormalizer, self.first.layer)
        self.affine = next((node for node in nodes if isinstance(node.layer, LearnedAffine)), None)

    def backward(self, first_layer: int) -> None:
        first, last = self.first, self.last
        if not first.needs_backward or last.losses or not first.propagate_down[0]:
            super().backward(first_layer)
            return
        dscale = dshift = None
        if self.affine is not None:
            dscale, dshift = map(self.affine.layer.wanted_gradient, (0, 1))
        x, dy, dx = first.kept_bottoms[0].values, last.tops[0].gradient, first.bottoms[0].gradient
        first.layer.backend.batch_norm_backward(x, dy, dx, self._statistics(), dscale, dshift)

    def backward_tensors(self) -> list[Tensor]:
        if len(self.nodes) == 1 or not self.first.needs_backward:
            return super().backward_tensors()
        bottom = self.first.kept_bottoms[0]
        return [bottom.values, bottom.gradient, self.last.tops[0].gradient]

    def _compute(self) -> None:
        x = self.inputs[0].values
        self.first.layer.backend.batch_norm(x, self.last.tops[0].values, self._statistics())
        self.normalizer.remember(x)
        if self.affine is not None:
            self.affine.restore_input = self._restore_affine_input

    def _only_calls_backend(self) -> bool:
        return False

    def _restore_affine_input(self) -> None:
        assert self.affine is not None
        x, y = self.first.kept_bottoms[0].values, self.affine.kept_bottoms[0].values
        if self.affine.kept_bottoms[0] is not self.last.tops[0]:
            self.first.layer.backend.batch_norm(x, y, self.normalizer.statistics())

    def _statistics(self) -> BatchStatistics:
        terms = [] if self.affine is None else [blob.values for blob in self.affine.layer.blobs]
        last = self.last.layer
        rectifier = last.rectifier if isinstance(last, Rectifying) else None
        scale, shift = (*terms, None, None)[:2]
        return BatchStatistics(*self.normalizer.statistics()[:3], scale, shift, rectifier)
