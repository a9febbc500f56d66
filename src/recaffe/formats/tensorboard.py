"""Training logs as TensorBoard's events, written with its own package."""

import os
import time
from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.formats.json_log import Record, writing_log

#: An output with more elements than this gets no curves.
_MOST_CURVES = 32


class EventLog:
    """A folder of event files. Each start of a run adds one, and none is ever rewritten."""

    def __init__(self, folder: str) -> None:
        try:
            from tensorboard.compat.proto import event_pb2
            from tensorboard.summary.writer.record_writer import RecordWriter
        except ImportError:
            raise Error('it needs TensorBoard: pip install "recaffe[tensorboard]"') from None
        self._events, self._writer = event_pb2, RecordWriter
        self._folder, self._path = folder, ""
        with writing_log(folder):
            os.makedirs(folder, exist_ok=True)

    def rewind(self, iteration: int) -> None:
        """TensorBoard hides the earlier events from the step of a START on."""
        if not self._path:
            # TensorBoard reads the files in the order of their names.
            seconds, rest = divmod(time.time_ns(), 10**9)
            name = f"events.out.tfevents.{seconds:010d}.{rest:09d}.{os.getpid()}"
            self._path = os.path.join(self._folder, name)
            self._add(file_version="brain.Event:2")
        self._add(step=iteration, session_log={"status": self._events.SessionLog.START})

    def write(self, record: Record) -> None:
        net = record.get("net")
        group = f"test_{net}" if net else record["phase"]
        scalars = {f"solver/{name}": record[name] for name in ("loss", "lr") if name in record}
        for name, value in record["outputs"].items():
            if np.ndim(value) == 0:
                scalars[f"{group}/{name}"] = value
            elif value.size <= _MOST_CURVES:
                scalars |= {f"{group}/{name}/{at}": each for at, each in enumerate(value.flat)}
        values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
        self._add(step=record["iteration"], summary={"value": values})

    def _add(self, **fields: Any) -> None:
        event = self._events.Event(wall_time=time.time(), **fields)
        with writing_log(self._path), open(self._path, "ab") as file:
            self._writer(file).write(event.SerializeToString())
