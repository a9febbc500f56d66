"""What the plateau policy remembers of the training loss."""

from dataclasses import dataclass, field

import numpy as np

from recaffe.formats.solver_state import NO_LOSS_YET


@dataclass
class Plateau:
    #: The lowest smoothed loss so far. It is a float32, as snapshots hold it.
    lowest: float = NO_LOSS_YET
    #: The iteration of that low, or of a later drop of the rate.
    last_event: int = 0
    #: The latest losses. Unlike those that are displayed, they outlast a call and a snapshot, so
    #: the rate does not depend on where a run was broken.
    losses: list[float] = field(default_factory=list)
    #: The iteration of the last of them.
    seen: int | None = None

    @np.errstate(all="ignore")
    def observe(self, loss: float, iteration: int, average_loss: int) -> None:
        """A step that is taken again, after an interrupt, replaces its first loss."""
        earlier = self.losses[:-1] if self.seen == iteration else self.losses
        self.losses, self.seen = [*earlier, loss][-average_loss:], iteration
        smoothed = float(np.float32(sum(self.losses) / len(self.losses)))
        if smoothed < self.lowest:
            self.last_event, self.lowest = iteration, smoothed
