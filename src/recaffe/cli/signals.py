"""Signals as requests to the solver, which acts on them between steps and between test batches."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from types import FrameType

from recaffe.solvers.requests import Requests

EFFECTS = ("stop", "snapshot", "none")
#: As in Caffe for Windows, Ctrl-Break stands for the SIGHUP which that system lacks.
SIGNALS = {
    "SIGINT": signal.SIGINT,
    "SIGTERM": signal.SIGTERM,
    "SIGHUP": signal.Signals["SIGBREAK" if os.name == "nt" else "SIGHUP"],
}

# One Ctrl-C can arrive twice, from the terminal and from a launcher that passes it on.
_ECHO_SECONDS = 1.0


@contextlib.contextmanager
def signals_as_requests(effects: Mapping[str, str]) -> Iterator[Requests]:
    """Give each named signal one of `EFFECTS` for the length of a block.

    A second Ctrl-C ends the process at once, in case the step that was asked to stop never ends.
    """
    requests = Requests()
    by_number = {int(SIGNALS[name]): effect for name, effect in effects.items()}
    stop_time = float("inf")

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal stop_time
        effect = by_number[number]
        if effect == "snapshot":
            requests.snapshot = True
        elif effect == "stop":
            if number == signal.SIGINT and time.monotonic() - stop_time > _ECHO_SECONDS:
                raise KeyboardInterrupt
            requests.stop = True
            stop_time = min(stop_time, time.monotonic())

    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in by_number:
                restore.callback(signal.signal, number, signal.signal(number, handle))
        yield requests
