"""pycaffe's log functions and its stopwatch."""

import time

from recaffe import log as _log
from recaffe.settings import settings


def init_log(level: int | None = None, to_stderr: bool = True) -> None:
    """Show the log from `level` up: 0 is everything, 1 is warnings, 2 is nothing.

    Without a level, `GLOG_minloglevel` decides. The log has no other place than stderr, so turning
    `to_stderr` off silences it.
    """
    _log.enable(level if to_stderr else _log.QUIET)


def log(text: str) -> None:
    """Add lines of your own to the log. They show once `init_log` has been called."""
    for line in str(text).splitlines() or [""]:
        _log.info(line)


class Timer:
    """A stopwatch that waits for the GPU, if one is in use."""

    __module__ = "caffe"

    def __init__(self) -> None:
        self._started: float | None = None
        self._seconds = 0.0

    def start(self) -> None:
        """Start from zero, unless already running."""
        if self._started is None:
            self._started = _now()

    def stop(self) -> None:
        if self._started is not None:
            self._seconds = _now() - self._started
            self._started = None

    @property
    def ms(self) -> float:
        """The milliseconds from `start` to `stop`. Reading it stops a running timer."""
        self.stop()
        return self._seconds * 1000


def _now() -> float:
    if settings.backend is not None:
        settings.backend.synchronize()
    return time.perf_counter()
