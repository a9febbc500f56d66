"""Training logs with one JSON object on each line."""

import contextlib
import json
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from recaffe.errors import Error, printable

#: It has `iteration`, `phase`, `outputs` and `loss_weights`. One of the phase "train" also has
#: `loss` and `lr`, and one of "test" the number of its `net`.
Record = dict[str, Any]
_START = b'{"iteration": '


class JsonLog:
    """The file is open only while a line is written, so a kill loses at most that line."""

    def __init__(self, path: str) -> None:
        """Changes no file. Raises unless this one is a log, or could become one."""
        self.path = path
        with writing_log(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if os.path.isdir(path):
                raise Error(f"{printable(path)} is a folder. Name a file.")
            if self.has_records():
                with open(path, "rb") as file:
                    if not _START.startswith(file.read(len(_START))):
                        raise Error(
                            f"{printable(path)} exists and is not a training log. Name another "
                            "file."
                        )

    def has_records(self) -> bool:
        return os.path.isfile(self.path) and os.path.getsize(self.path) > 0

    def rewind(self, iteration: int) -> None:
        """Cut the file before its first line of this iteration or later, or one that is torn."""
        if not self.has_records():
            return
        with writing_log(self.path), open(self.path, "rb+") as file:
            end = 0
            for line in file:
                record = parse_record(line)
                if not line.endswith(b"\n") or (record and record["iteration"] >= iteration):
                    break
                end += len(line)
            file.truncate(end)

    def write(self, record: Record) -> None:
        with writing_log(self.path), open(self.path, "ab") as file:
            file.write(json.dumps(_plain(record)).encode() + b"\n")


def parse_record(line: str | bytes) -> Record | None:
    """None for any other line."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    is_record = isinstance(record, dict) and type(record.get("iteration")) is int
    return record if is_record and isinstance(record.get("outputs"), dict) else None


@contextlib.contextmanager
def writing_log(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Error(f"cannot write the log {printable(path)}: {cause}.") from None


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so those become the strings that most parsers of floats take."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, np.ndarray | list):
        return [_plain(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    return value
