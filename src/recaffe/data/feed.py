"""Hands out a source's batches in order, and reads ahead on a thread where that pays."""

import atexit
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Protocol, TypeVar

import numpy as np

from recaffe.data.turn import Turn
from recaffe.schedule.values import Shape

Batch = list[np.ndarray]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MAX_DEPTH = 64
_EXIT_WAIT_SECONDS = 5.0


class Source(Protocol):
    """Where batches come from. Only one thread at a time calls `load`."""

    #: The shape of one record in each top, going by the first.
    item_shapes: list[Shape]
    #: Whether a batch takes long enough to be worth a thread. A thread's Python code keeps the
    #: training thread from the interpreter between kernels, which costs more than a small batch.
    is_slow: bool

    def load(self, turn: Turn) -> Batch:
        """One array for each top."""


class Feed:
    """The batches of a source from `turn` on, at most `depth` of them read ahead."""

    def __init__(self, source: Source, turn: Turn, depth: int = 4) -> None:
        self.source = source
        #: The next batch's turn. Set it to go to another place in the stream.
        self.turn = turn
        self._depth = min(depth, _MAX_DEPTH) if source.is_slow else 0
        self._ahead: _Prefetcher | None = None

    def take(self) -> Batch:
        """The next batch. After a failure, the same batch is tried again."""
        batch = self._load(self.turn)
        self.turn = self.turn.following()
        return batch

    def _load(self, turn: Turn) -> Batch:
        if not self._depth:
            return self.source.load(turn)
        if self._ahead is None or not self._ahead.delivers(turn):
            if self._ahead is not None:
                self._ahead.stop()
            self._ahead = _Prefetcher(self.source, turn, self._depth)
        return self._ahead.get()


class _Prefetcher:
    """A thread that loads consecutive batches. It ends when this object is dropped."""

    def __init__(self, source: Source, turn: Turn, depth: int) -> None:
        self._next: Turn | None = turn
        self._process = os.getpid()
        # The thread must not refer to `self`, or it would never be dropped.
        self._worker = _Worker(source, turn, depth)
        weakref.finalize(self, self._worker.ask_to_stop)
        _workers.add(self._worker)
        self._worker.start()

    def delivers(self, turn: Turn) -> bool:
        """False after a jump, a failure, an interrupted wait, or a fork, which leaves no thread."""
        return turn == self._next and self._process == os.getpid() and not self._worker.stopping

    def get(self) -> Batch:
        assert self._next is not None
        following, self._next = self._next.following(), None
        result = self._worker.results.get()
        if isinstance(result, BaseException):
            raise result
        self._worker.permits.put(None)
        self._next = following
        return result

    def stop(self) -> None:
        """Return once the thread has let go of the source."""
        if self._process == os.getpid():
            self._worker.ask_to_stop()
            self._worker.join()


class _Worker(threading.Thread):
    def __init__(self, source: Source, turn: Turn, depth: int) -> None:
        super().__init__(name="caffe-prefetch", daemon=True)
        self._source, self._turn = source, turn
        self.stopping = False
        self.results: SimpleQueue[Batch | BaseException] = SimpleQueue()
        # One for each batch that may be loaded. A SimpleQueue is safe to use from a finaliser.
        self.permits: SimpleQueue[None] = SimpleQueue()
        for _ in range(depth):
            self.permits.put(None)

    def ask_to_stop(self) -> None:
        self.stopping = True
        self.permits.put(None)

    def run(self) -> None:
        try:
            while True:
                self.permits.get()
                if self.stopping:
                    self.results.put(SystemExit())  # for a daemon thread that is still training
                    return
                self.results.put(self._source.load(self._turn))
                self._turn = self._turn.following()
        except BaseException as error:
            self.results.put(error)


_workers: "weakref.WeakSet[_Worker]" = weakref.WeakSet()


@atexit.register
def _stop_workers() -> None:
    """Let threads leave the decoders before Python shuts down, but do not wait on a dead disk."""
    running = [worker for worker in _workers if worker.is_alive()]
    for worker in running:
        worker.ask_to_stop()
    for worker in running:
        worker.join(_EXIT_WAIT_SECONDS)


def decode_each(decode: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """`map`, with a thread for every four cores: one cannot decode images for a big machine."""
    from recaffe.backends.cpu.threads import thread_count

    threads = min(thread_count() // 4, len(items) // 4, 8)
    if threads < 2:
        return [decode(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads, thread_name_prefix="caffe-decode") as pool:
        return list(pool.map(decode, items))
