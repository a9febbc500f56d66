"""Net, taught to draw itself in a notebook. `recaffe.net` cannot: drawing is built on top of it."""

from recaffe.net.pycaffe import Net

__all__ = ["Net"]


def _picture(net: Net) -> str | None:
    from recaffe.report.drawing import notebook_svg

    return notebook_svg(net._network)


Net._repr_svg_ = _picture  # type: ignore[attr-defined]
