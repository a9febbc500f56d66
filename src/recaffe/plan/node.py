"""Node: a layer in its place in a net, and everything that running it there involves."""

from typing import Any

from recaffe.backends.tensor import Shape, Tensor
from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.layer import Layer, Reads


class Loss:
    """A top that counts in the loss.

    As in Caffe its weight normally lives in its diff, where a script may change it. If another
    layer also writes that diff, the weight is `private`, and is added to it on the way down.
    """

    def __init__(self, blob: Blob, weight: float, private: bool, reader: int | None) -> None:
        self.blob = blob
        self.weight = weight
        self.private = private
        #: The index of the layer that reads the top.
        self.reader = reader
        self._filled: tuple[Shape, Any] | None = None
        #: The last version of the diff that is known to hold nothing from the reader.
        self._spent = -1

    def value(self) -> Any:
        values = self.blob.values
        if self.private:
            self._spent = self.blob.gradient.storage.version
            return self.weight * values.read().sum()
        self.fill_diff()
        return values.backend.dot(values, self.blob.gradient)

    def fill_diff(self) -> None:
        """Put the weight in the diff, once for each shape that the top takes."""
        shape = (self.blob.dims, self.blob.gradient.storage)
        if not self.private and shape != self._filled:
            self.blob.gradient.write_host().fill(self.weight)
            self._filled = shape

    def add_to_diff(self, first_layer: int) -> None:
        """`first_layer` is where the backward pass began. A reader above it has sent nothing,
        unless this pass goes on from an earlier one."""
        gradient = self.blob.gradient
        spent = gradient.storage.version == self._spent
        if self.reader is None or (self.reader > first_layer and spent):
            gradient.clear()
        gradient.assign(gradient.read() + self.weight)
        self._spent = gradient.storage.version


class Node:
    """`plan.overwrites` and `plan.losses` fill in what the neighbours of the layer decide."""

    def __init__(self, layer: Layer, bottoms: list[Blob], tops: list[Blob]) -> None:
        self.layer = layer
        self.bottoms = bottoms
        self.tops = tops
        self.loss_weights = [0.0] * len(tops)
        self.needs_backward = False
        self.propagate_down = [False] * len(bottoms)

        #: Whether the tops use the bottom's storage, so that the forward pass has nothing to do.
        self.shares_values = False
        #: Blobs that this layer overwrites, each with a stand-in that takes its values first.
        self.saves: list[tuple[Blob, Blob]] = []
        #: The bottoms and tops with stand-ins for those that are overwritten in time.
        self.kept_bottoms = list(bottoms)
        self.kept_tops = list(tops)
        #: Diffs to copy before backward, for a layer that cannot work in place.
        self.diff_saves: list[tuple[Tensor, Tensor]] = []
        self.losses: list[Loss] = []
        #: Bottoms that must pass zeros down, because this layer sends them nothing.
        self.silenced: list[Blob] = []
        #: Tops whose diffs a backward pass that starts midway must find empty.
        self.branches: list[Blob] = []
        #: Computes the input that backward needs, if a fused forward pass did not store it.
        self.restore_input: Any = None

        #: Whether the caller chose the tops' shapes in the layer's place.
        self.shapes_given = False
        self._parameter_shapes: list[Shape] | None = None
        self._shapes: list[Any] = []

    def reshape_if_changed(self) -> None:
        if self._current_shapes() != self._shapes:
            self.reshape()

    def forget_shapes(self) -> None:
        self._shapes = []

    def reshape(self) -> None:
        self.forget_shapes()
        if not self.shapes_given:
            self._check_parameters()
            before = [blob.dims for blob in self.bottoms]
            self.layer.reshape(self.bottoms, self.tops)
            self._check_in_place(before)
        self.follow_shapes()

    def follow_shapes(self) -> None:
        """Bring aliases and stand-ins in line with the blobs."""
        if self.shares_values:
            for top in self.tops:
                top.values.storage = self.bottoms[0].values.storage
        for blob, stand_in in self.saves:
            stand_in.dims = blob.dims
            stand_in.values.resize(blob.dims)
        self._shapes = self._current_shapes()

    def save_bottoms(self) -> None:
        for blob, stand_in in self.saves:
            self.layer.backend.copy(blob.values, stand_in.values)

    def inputs(self, saved_already: bool) -> list[Blob]:
        """The blobs that the forward pass reads."""
        if saved_already or not self.layer.in_place:
            stand_ins = {id(blob): stand_in for blob, stand_in in self.saves}
            return [stand_ins.get(id(blob), blob) for blob in self.bottoms]
        return self.bottoms

    def backward(self, first_layer: int) -> None:
        if self.needs_backward:
            for loss in self.losses:
                if loss.private:
                    loss.add_to_diff(first_layer)
            if self.restore_input is not None:
                self.restore_input()
            if self.diff_saves:
                self._save_diffs()
            self.layer.backward(self.kept_tops, self.propagate_down, self.kept_bottoms)
        for blob in self.silenced:
            blob.gradient.clear()

    def reads_in_backward(self, what: Reads) -> bool:
        return self.needs_backward and bool(self.layer.backward_reads & what)

    def backward_tensors(self) -> list[Tensor]:
        """The tensors of blobs that `backward` touches."""
        if not self.needs_backward:
            return []
        tensors = [blob.gradient for blob in self.bottoms + self.tops]
        for what, blobs in ((Reads.BOTTOMS, self.kept_bottoms), (Reads.TOPS, self.kept_tops)):
            if self.reads_in_backward(what):
                tensors += [blob.values for blob in blobs]
        return tensors

    def located(self, error: Error) -> Error:
        """`error`, with this layer's file, line and name in front."""
        return error if error.located else self.layer.place.error(error)

    def _save_diffs(self) -> None:
        for diff, copy in self.diff_saves:
            copy.backend = diff.backend
            copy.resize(diff.shape)
            diff.backend.copy(diff, copy)
        for kept, top in zip(self.kept_tops, self.tops, strict=True):
            kept.dims = top.dims

    def _current_shapes(self) -> list[Any]:
        blobs = (*self.bottoms, *self.tops, *self.layer.blobs)
        return [(blob.dims, blob.values.storage) for blob in blobs]

    def _check_parameters(self) -> None:
        shapes = [blob.dims for blob in self.layer.blobs]
        if self._parameter_shapes is None or self.layer.keeps_blobs:
            self._parameter_shapes = shapes
        elif shapes != self._parameter_shapes:
            raise Error(
                f"its parameters must have the shapes {self._parameter_shapes}, but were reshaped "
                f"to {shapes}. Change the definition, and copy the values into a new net."
            )

    def _check_in_place(self, before: list[Shape]) -> None:
        for name, blob, dims in zip(self.layer.param.bottom, self.bottoms, before, strict=True):
            if blob.dims != dims and blob in self.tops:
                after = blob.dims
                blob.reshape(dims)
                raise Error(
                    f"it cannot work in place on {name!r}, because it turns the shape {dims} "
                    f"into {after}. Give the top a name of its own."
                )
