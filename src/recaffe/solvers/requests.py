"""What a running solver has been asked to do from outside its loop."""

from dataclasses import dataclass


@dataclass
class Requests:
    """Plain flags, so that a signal handler or another thread can set them at any moment."""

    stop: bool = False
    snapshot: bool = False

    def take(self) -> tuple[bool, bool]:
        """Whether to stop and whether to snapshot. A request that is returned is cleared."""
        stop, snapshot = self.stop, self.snapshot
        if stop:
            self.stop = False
        if snapshot:
            self.snapshot = False
        return stop, snapshot
