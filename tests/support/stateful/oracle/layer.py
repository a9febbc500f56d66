"""What the oracle's layers have in common."""

TYPES = {}


class Layer:
    """`forward(x, w)` maps lists of bottoms and parameters to a list of tops, and
    `backward(dy, x, y, w)` gives the lists of the bottoms' and the parameters' gradients, with
    None for a bottom that it sends nothing. Neither changes an array that it is given.

    In `reads` and `steady`, "x", "y" and "w" stand for the bottoms, the tops and the parameters.
    """

    #: What backward reads as it is now; and "s" if it reads what forward saved.
    reads = ""
    #: What must not have changed since forward for the gradient to be defined. These layers may
    #: save a result or compute it again, and may work from their bottom or from their top.
    steady = ""
    #: Whether the tops' shapes can change while the bottoms' stay.
    dynamic = False
    #: Whether the tops are the bottom's values, in the same order.
    view = False
    #: How many of the bottoms count for more than their shape; None for all.
    used = None

    def __init__(self, spec, rounding, training=False, seeds=()):
        """`seeds` start the layer's random stream."""
        self.options, self.rounding = spec.options, rounding
        self.training, self.seeds = training, seeds
        self.top_count = len(spec.tops)
        self.in_place = spec.tops[:1] == spec.bottoms[:1]
        self.setup()

    def __init_subclass__(cls):
        TYPES[cls.__name__] = cls

    def setup(self):
        pass

    def updated(self, w):
        """The parameters after a forward pass, if it changes them."""

    def peek(self, x, w):
        """The tops for these bottoms, without moving on in any data or random stream."""
        return self.forward(x, w)


def along(term, x, axis=1):
    """`term`, shaped to meet the axes of `x` from `axis` on."""
    return term.reshape((1,) * axis + term.shape + (1,) * (x.ndim - axis - term.ndim))


def total(x, term, axis=1):
    """The sum of `x` over the axes that `along` adds to `term`."""
    return x.sum(tuple(i for i in range(x.ndim) if not axis <= i < axis + term.ndim))
