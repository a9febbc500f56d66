"""Where a layer's bottoms come from, in the definition's own names, for its errors."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recaffe.blob import Blob
from recaffe.errors import Error, Place
from recaffe.graph import LayerSpec, Wiring
from recaffe.graph.specs import Port
from recaffe.graph.splits import describe
from recaffe.layers.python import runs_users_code

#: The shape of a blob that no layer has shaped.
_UNSHAPED = (0,)
_MAKERS_SHOWN = 4


class Origins(NamedTuple):
    """A net's graph, from which nothing is worked out until there is an error to word."""

    specs: Sequence[LayerSpec]
    wiring: Wiring
    blobs: Sequence[Blob]

    def error(self, index: int, place: Place, error: Exception) -> Error:
        """The error of layer `index`, without the names of inserted splits.

        If it is about bottoms that do not fit, it names their makers. If a Python layer has left
        one without a shape, it is that layer's error.
        """
        cause, bottoms = str(error), []
        for slot, source in enumerate(self.wiring.sources[index]):
            maker = self._maker(source)
            cause = cause.replace(repr(self.specs[index].param.bottom[slot]), self._name(maker))
            bottoms.append((self._blob(source).dims, maker))
        for layer, slot in list(self._left_unshaped(index))[-1:]:
            return self.specs[layer].place.error(
                f"its `reshape` leaves the top {self._name(Port(layer, slot))} empty. Call "
                f"top[{slot}].reshape(...) there, even if `forward` changes the shape, since later "
                f"layers are set up before any pass. One of them says: {cause}"
            )
        shapes = {maker: dims for dims, maker in bottoms}
        quoted = [maker for maker, dims in shapes.items() if str(dims) in cause]
        empty = [maker for maker, dims in shapes.items() if 0 in dims]
        if empty or (quoted and len(set(shapes.values())) > 1):
            named = [maker for maker in quoted if self._name(maker) in cause]
            shown = next((each for each in (named, quoted) if len(each) > 1), empty or [*shapes])
            makers = [
                f"{self._name(maker)} comes from {describe(self.specs[maker.layer])}"
                for maker in shown[:_MAKERS_SHOWN]
            ]
            cause = f"{cause.removesuffix('.')}. {', and '.join(makers)}."
        return place.error(cause)

    def _maker(self, top: Port) -> Port:
        """The top that made a blob. Inserted splits and layers in place are passed over."""
        while True:
            sources = self.wiring.sources[top.layer]
            if self.specs[top.layer].inserted:
                top = sources[0]
            elif top.slot < len(sources) and self._name(sources[top.slot]) == self._name(top):
                top = sources[top.slot]
            else:
                return top

    def _left_unshaped(self, index: int) -> Iterator[Port]:
        """Python layers' tops that lead here. Layers between may have passed the shape on."""
        layer: int | None = index
        while layer is not None:
            empty = [top for top in self.wiring.sources[layer] if self._blob(top).dims == _UNSHAPED]
            for top in map(self._maker, empty):
                if runs_users_code(self.specs[top.layer].param.type):
                    yield top
            layer = empty[0].layer if empty else None

    def _name(self, top: Port) -> str:
        if self.specs[top.layer].inserted:
            return self._name(self.wiring.sources[top.layer][0])
        return repr(self.specs[top.layer].param.top[top.slot])

    def _blob(self, top: Port) -> Blob:
        return self.blobs[self.wiring.tops[top.layer][top.slot]]
