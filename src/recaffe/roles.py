"""The parts that a layer can play in a fused step. The plan asks for these, never for a type.

Each role has `fusable`, which `setup` clears if the layer's definition does not fit the role.
"""

import abc

from recaffe.backends.arguments import BatchStatistics, Finish, Rectifier
from recaffe.backends.tensor import Array, Tensor


class Role(abc.ABC):  # noqa: B024 (some roles are only a promise, with nothing to implement)
    fusable = True


class Producer(Role):
    """Computes one top from one bottom, and can finish it on the way out."""

    @property
    @abc.abstractmethod
    def bias(self) -> Tensor | None:
        """What the layer adds to each channel."""

    @abc.abstractmethod
    def produce(self, x: Tensor, y: Tensor, finish: Finish) -> None:
        """The forward pass, with `finish` in place of the bias."""


class ChannelAffine(Role):
    """y = x * scale + shift for each channel, where both depend on the parameters alone."""

    @abc.abstractmethod
    def channel_terms(self) -> tuple[Array | None, Array | None]:
        """The scale and the shift; `None` for one that does nothing."""


class LearnedAffine(ChannelAffine):
    """A `ChannelAffine` whose parameters are the scale and, if there are two, the shift."""


class BatchNormalizer(Role):
    """Standardises each channel, by the batch's statistics if `uses_batch`."""

    uses_batch: bool

    @abc.abstractmethod
    def statistics(self) -> BatchStatistics:
        """Where the batch's statistics are kept."""

    @abc.abstractmethod
    def remember(self, x: Tensor) -> None:
        """Add those statistics, just taken from x, to the running ones."""


class Rectifying(Role):
    """Applies a rectifier."""

    @property
    @abc.abstractmethod
    def rectifier(self) -> Rectifier: ...


class Summing(Role):
    """Adds two bottoms."""


class ChannelJoining(Role):
    """Concatenates its bottoms along the channel axis."""
