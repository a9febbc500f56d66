"""Node: a layer in its place in a net."""

from recaffe.backends.storage import Storage
from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.layer import Layer, Reads
from recaffe.net.origins import Origins
from recaffe.schedule.values import Shape


class Loss:
    """A top that counts in the loss.

    As in Caffe its weight normally lives in its diff, where a script may change it. If another
    layer also writes that diff, the weight is `private`, and is added to it on the way down.
    """

    def __init__(self, blob: Blob, weight: float, private: bool, is_read: bool) -> None:
        self.blob, self.weight, self.private, self.is_read = blob, weight, private, is_read
        #: The weight in the definition.
        self.written = weight
        self._filled: object = None

    @property
    def is_filled(self) -> bool:
        return (self.blob.dims, self.blob.diff_storage.capacity) == self._filled

    def set_weight(self, weight: float) -> None:
        """A schedule that has a private weight in it must be made again."""
        self._filled = None
        self.weight = weight
        self.fill_diff()

    def fill_diff(self) -> None:
        """Put the weight in the diff, once for each shape that the top takes."""
        blob = self.blob
        if not (self.private or self.is_filled):
            blob.gradient.write_host().fill(self.weight)
            self._filled = blob.dims, blob.diff_storage.capacity


class Node:
    """`net.dataflow` fills in what the neighbours of the layer decide."""

    def __init__(self, layer: Layer, bottoms: list[Blob], tops: list[Blob]) -> None:
        self.layer = layer
        self.bottoms = bottoms
        self.tops = tops
        self.origins: Origins | None = None
        self.loss_weights = [0.0] * len(tops)
        self.needs_backward = False
        self.propagate_down = [False] * len(bottoms)

        #: Whether the tops use the bottom's storage, so that the forward pass has nothing to do.
        self.shares_values = False
        #: Where bottoms and tops that get overwritten are saved for the backward pass, by index.
        self.saved_bottoms: dict[int, Storage] = {}
        self.saved_tops: dict[int, Storage] = {}
        #: The layer that can work out bottom 0 again, so that it need not be saved.
        self.recomputer: Node | None = None
        self.losses: list[Loss] = []
        #: Bottoms that must pass zeros down, because this layer sends them nothing.
        self.silenced: list[Blob] = []

        #: Whether the caller chose the tops' shapes in the layer's place.
        self.shapes_given = False
        #: The shapes of `blobs()` when the layer was last reshaped, if that went through.
        self.shapes: list[Shape] = []
        self._parameter_shapes: list[Shape] | None = None
        self.is_in_place = not set(bottoms).isdisjoint(tops)
        #: Whether all that the layer's `reshape` does is give every top its one bottom's shape.
        self.passes_shape_on = len(bottoms) == 1 and (
            (type(layer).reshape is Layer.reshape and len(tops) == 1) or layer.keeps_shape
        )

    def blobs(self) -> tuple[Blob, ...]:
        return *self.bottoms, *self.tops, *self.layer.blobs

    def reshape_if_changed(self) -> None:
        if self.present_shapes() != self.shapes:
            self.reshape()

    def reshape(self) -> None:
        layer, bottoms, tops = self.layer, self.bottoms, self.tops
        self.shapes = []
        if not self.shapes_given:
            try:
                shapes = [blob.dims for blob in layer.blobs]
                if shapes != self._parameter_shapes:
                    self._check_parameters(shapes)
                if self.is_in_place:
                    self.reshape_in_place(bottoms, tops)
                else:
                    layer.reshape(bottoms, tops)
            except Error as error:
                raise self.located(error) from error.__cause__
        self.shapes = self.present_shapes()

    def present_shapes(self) -> list[Shape]:
        return [blob.dims for blob in self.bottoms + self.tops + self.layer.blobs]

    def accept_shapes(self) -> None:
        """The layer is ready for the shapes that its blobs have now."""
        self.shapes = self.present_shapes()

    def reads_in_backward(self, what: Reads) -> bool:
        return self.needs_backward and bool(self.layer.backward_reads & what)

    def located(self, error: Exception) -> Exception:
        """`error`, with this layer's file, line and name in front."""
        if getattr(error, "located", False):
            return error
        if self.origins is None:
            return self.layer.place.error(error)
        return self.origins.error(self.layer.index, self.layer.place, error)

    def _check_parameters(self, shapes: list[Shape]) -> None:
        if self._parameter_shapes is None or self.layer.keeps_blobs:
            self._parameter_shapes = shapes
        else:
            pairs = zip(shapes, self._parameter_shapes, strict=False)
            odd = [f"a parameter of shape {new} does not fit: " for new, old in pairs if new != old]
            raise Error(
                f"{''.join(odd[:1])}its parameters must have the shapes {self._parameter_shapes}, "
                f"but were reshaped to {shapes}. Change the definition, and copy the values into a "
                "new net."
            )

    def reshape_in_place(self, bottoms: list[Blob], tops: list[Blob]) -> None:
        """The layer's `reshape`, which must leave the blobs that it works on as they are."""
        before = [blob.dims for blob in bottoms]
        self.layer.reshape(bottoms, tops)
        for index, (blob, dims) in enumerate(zip(bottoms, before, strict=True)):
            if blob.dims != dims and blob in self.tops:
                after = blob.dims
                blob.reshape(dims)
                raise Error(
                    f"it cannot work in place on {self.layer.param.bottom[index]!r}, because it "
                    f"turns the shape {dims} into {after}. Give the top a name of its own."
                )
