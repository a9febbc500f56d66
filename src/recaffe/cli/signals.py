"""Signals as requests to the solver, which acts on them between steps and between test batches."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from types import FrameType

from recaffe.solvers.requests import Requests

EFFECTS = ("stop", "snapshot", "none")

# One Ctrl-C can arrive twice, from the terminal and from a launcher that passes it on.
_ECHO_SECONDS = 1.0


@contextlib.contextmanager
def signals_as_requests(effects: Mapping[str, str]) -> Iterator[Requests]:
    """Give each named signal one of `EFFECTS` for the length of a block.

    A second Ctrl-C ends the process at once, in case the step that was asked to stop never ends.
    """
    requests = Requests()
    stop_time = float("inf")

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal stop_time
        effect = effects[signal.Signals(number).name]
        if effect == "snapshot":
            requests.snapshot = True
        elif effect == "stop":
            if number == signal.SIGINT and time.monotonic() - stop_time > _ECHO_SECONDS:
                raise KeyboardInterrupt
            requests.stop = True
            stop_time = min(stop_time, time.monotonic())

    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for name in effects:
                if number := getattr(signal, name, None):  # Windows has no SIGHUP.
                    restore.callback(signal.signal, number, signal.signal(number, handle))
        yield requests
