"""Locks that a forked child finds open, since the threads that held them are not there."""

import os
import threading
import weakref

_locks: "weakref.WeakSet[Lock]" = weakref.WeakSet()


class Lock:
    """Use it as `with lock.held:`. It may be taken again by the thread that has it.

    What it guards must be right after an interruption at any point, as that is what a child sees.
    """

    def __init__(self) -> None:
        self.held = threading.RLock()
        _locks.add(self)


def _open_all() -> None:
    for lock in _locks:
        lock.held = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open_all)
