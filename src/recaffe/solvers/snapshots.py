"""The names of a run's snapshots, and what a solverstate holds beyond Caffe's own fields."""

import contextlib
import json
import os
import re
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.backslashes import escape_hint
from recaffe.formats.definitions import SolverDefinition
from recaffe.formats.files import resolve
from recaffe.solvers.changes import Change


def snapshot_prefix(definition: SolverDefinition) -> str:
    """The start of every snapshot's path.

    Without a `snapshot_prefix` it is the solver file's path less its extension, and a folder gets
    the solver file's stem added. A folder that exists only beside the solver file is used there.
    """
    prefix = definition.param.snapshot_prefix
    solver_file = str(definition.path or "solver")
    if not prefix:
        return os.path.splitext(solver_file)[0]
    beside = os.path.join(os.path.dirname(solver_file), prefix)
    if not os.path.isdir(os.path.dirname(prefix) or ".") and os.path.isdir(os.path.dirname(beside)):
        prefix = beside
    if os.path.isdir(prefix) or not os.path.basename(prefix):
        return os.path.join(prefix, Path(solver_file).stem)
    return prefix


def snapshot_paths(definition: SolverDefinition, iteration: int) -> tuple[str, str]:
    """The paths of one snapshot's weights and state."""
    stem = f"{snapshot_prefix(definition)}_iter_{iteration}"
    suffix = ".h5" if definition.param.snapshot_format == pb.SolverParameter.HDF5 else ""
    return f"{stem}.caffemodel{suffix}", f"{stem}.solverstate{suffix}"


def prepare_folder(definition: SolverDefinition) -> None:
    """Create the snapshots' folder, and make sure now that it will take a file later."""
    prefix = snapshot_prefix(definition)
    folder = os.path.dirname(prefix) or "."
    try:
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # It has no name for a kill to leave behind.
        with contextlib.suppress(FileNotFoundError):  # A name that is too long is another error.
            os.lstat(f"{prefix}_iter_{definition.param.max_iter}.solverstate.h5")
    except (OSError, ValueError) as error:
        is_file = isinstance(error, FileExistsError)
        cause = "It is a file" if is_file else getattr(error, "strerror", error)
        raise Error(
            f"Cannot write snapshots to the folder {folder!r}: {cause}. Change snapshot_prefix."
            + escape_hint(prefix)
        ) from None


def find_states(definition: SolverDefinition) -> list[str]:
    """This run's solverstate files in either format, the highest iteration first."""
    folder, stem = os.path.split(snapshot_prefix(definition))
    pattern = re.compile(re.escape(stem) + r"_iter_([0-9]+)\.solverstate(\.h5)?")
    names = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    found = [
        (int(match[1]), os.path.join(folder, name))
        for name in names
        if (match := pattern.fullmatch(name))
    ]
    return [path for _, path in sorted(found, reverse=True)]


def find_weights(learned_net: str, state_path: str) -> Path:
    """The weights that a state names. They may have been moved or copied along with it.

    The state's own twin comes first. After a copy, the path as written leads to the original
    folder, where a later run may have put other weights under the same name.
    """
    beside = Path(state_path).with_name(re.split(r"[/\\]", learned_net)[-1] or "_")
    is_twin = beside.name.replace(".caffemodel", ".solverstate") == Path(state_path).name
    if is_twin and beside.is_file():
        return beside
    try:
        return resolve(learned_net, state_path)
    except Error:
        if beside.is_file():
            return beside
        raise


def _checksum(data: bytes) -> bytes:
    return b"%08x" % zlib.crc32(data)


@dataclass
class ResumeState:
    """What makes a resumed run equal an unbroken one. Caffe 1.0 skips it."""

    solver_type: str
    #: For each worker, the data positions and random streams of its train net, or None.
    train_nets: list[Any]
    test_nets: list[Any]
    #: The sizes of the two files, by which `-resume` knows that they are whole.
    history_blobs: int
    weights_bytes: int
    #: The losses that the plateau policy is smoothing. Release 0.1 did not write them.
    losses: list[float]
    #: What a script had changed in the solver's fields. None in release 0.1, which did not say.
    changes: dict[str, Change] | None = None

    def encode(self) -> bytes:
        """A checksum of eight hexadecimal digits, then JSON."""
        text = json.dumps(vars(self), separators=(",", ":"), default=vars).encode()
        return _checksum(text) + text

    @classmethod
    def decode(cls, data: bytes) -> "ResumeState | None":
        """None for a state that Caffe wrote."""
        if not data:
            return None
        try:
            if data[:8] != _checksum(data[8:]):
                raise ValueError
            fields = dict(json.loads(data[8:]))
            changes = fields.get("changes")
            return cls(
                str(fields["solver_type"]),
                list(fields["train_nets"]),
                list(fields["test_nets"]),
                int(fields["history_blobs"]),
                int(fields["weights_bytes"]),
                [float(loss) for loss in fields.get("losses", ())],
                changes and {name: Change(**each) for name, each in changes.items()},
            )
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
            raise Error("its record of data positions and random streams is damaged.") from None
