"""What a running solver has been asked to do from outside its loop."""

from dataclasses import dataclass


@dataclass
class Requests:
    """Plain flags, so that a signal handler or another thread can set them at any moment."""

    #: Break off, with a snapshot to go on from.
    stop: bool = False
    snapshot: bool = False
    #: End as if at `max_iter`: because a script says so, or because the tests no longer improve.
    finish: bool = False
    patience: bool = False

    def take(self) -> tuple[bool, ...]:
        """The flags, in their order. A request that is returned is cleared."""
        flags = self.stop, self.snapshot, self.finish, self.patience
        if any(flags):
            for name, is_set in zip(("stop", "snapshot", "finish", "patience"), flags, strict=True):
                if is_set:
                    setattr(self, name, False)
        return flags
