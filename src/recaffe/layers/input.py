"""The layer through which a script feeds a net."""

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, Reads, register


@register("Input")
class Input(Layer):
    """Tops that the caller fills. One `shape` serves them all, or there is one for each.

    Without any, the caller reshapes them.
    """

    fields = ("input_param",)
    bottom_count = Count(0, 0)
    top_count = Count(1, None)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        shapes = list(self.param.input_param.shape)
        if len(shapes) not in (0, 1, len(top)):
            raise Error(f"it has {len(top)} tops but {len(shapes)} shapes; give one, or one each")
        for blob, shape in zip(top, shapes * len(top), strict=False):
            blob.reshape(*shape.dim)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """The tops keep whatever shape the caller gave them."""
