"""The names of a run's snapshots, and what a solverstate holds beyond Caffe's own fields."""

import contextlib
import json
import os
import re
import tempfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from recaffe import log
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.backslashes import escape_hint
from recaffe.formats.definitions import SolverDefinition
from recaffe.formats.files import resolve
from recaffe.solvers.best import Watch
from recaffe.solvers.changes import Change
from recaffe.solvers.history import Measurements
from recaffe.solvers.retention import Written


class Files(NamedTuple):
    """The paths of one snapshot."""

    state: str
    #: The weights that tests see: the average, if there is one.
    weights: str
    #: Where the train net's own weights go in that case.
    raw: str


def output_path(definition: SolverDefinition, path: str) -> str:
    """A folder that exists only beside the solver file is used there."""
    beside = os.path.join(os.path.dirname(str(definition.path or "")), path)
    is_here = os.path.isdir(os.path.dirname(path) or ".")
    return beside if not is_here and os.path.isdir(os.path.dirname(beside)) else path


def set_aside(path: str) -> None:
    """Rename an earlier run's file, which a new run would replace with next to nothing."""
    found = Path(path)
    stem, dot, suffixes = found.name.rpartition(
        ".caffemodel" if ".caffemodel" in found.name else "."
    )
    aside = found.with_name(f"{stem}_previous{dot}{suffixes}" if stem else f"{found.name}_previous")
    if found.is_file():
        try:
            os.replace(found, aside)
        except OSError as error:
            raise Error(f"Cannot rename an earlier run's {path}: {error.strerror}.") from None
        log.info(f"Renaming an earlier run's {path} to {aside}")


def snapshot_prefix(definition: SolverDefinition) -> str:
    """The start of every snapshot's path.

    Without a `snapshot_prefix` it is the solver file's path less its extension, and a folder gets
    the solver file's stem added.
    """
    prefix = definition.param.snapshot_prefix
    solver_file = str(definition.path or "solver")
    if not prefix:
        return os.path.splitext(solver_file)[0]
    prefix = output_path(definition, prefix)
    if os.path.isdir(prefix) or not os.path.basename(prefix):
        return os.path.join(prefix, Path(solver_file).stem)
    return prefix


def snapshot_files(definition: SolverDefinition, label: str, is_hdf5: bool | None = None) -> Files:
    """The label is "iter_100" or "best"."""
    if is_hdf5 is None:
        is_hdf5 = definition.param.snapshot_format == pb.SolverParameter.HDF5
    stem, suffix = f"{snapshot_prefix(definition)}_{label}", ".h5" * is_hdf5
    endings = ".solverstate", ".caffemodel", "_raw.caffemodel"
    return Files(*(f"{stem}{ending}{suffix}" for ending in endings))


def average_beside(raw: Path) -> Path:
    return raw.with_name(re.sub(r"_raw(?=\.caffemodel(\.h5)?$)", "", raw.name))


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
    is_twin = average_beside(beside).name.replace(".caffemodel", ".solverstate") == (
        Path(state_path).name
    )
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


class BestRecord(NamedTuple):
    """The test that PREFIX_best was written for."""

    name: str
    net: int
    sign: int
    iteration: int
    score: float

    @property
    def watch(self) -> Watch:
        return Watch(self.name, self.net, self.sign)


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
    # Older snapshots have none of the rest.
    measurements: Measurements = field(default_factory=Measurements)
    best: BestRecord | None = None
    #: The snapshots that `snapshot_keep` may remove, this one last.
    written: list[Written] = field(default_factory=list)
    #: How many updates the average of the weights has taken in.
    average_steps: int = 0
    #: Those of the weights' files, if a later snapshot will have the same name.
    checksums: list[int | None] = field(default_factory=list)

    def encode(self) -> bytes:
        """A checksum of eight hexadecimal digits, then JSON."""
        fields = vars(self) | {"measurements": self.measurements.encode()}
        text = json.dumps(fields, separators=(",", ":"), default=vars).encode()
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
            changes, best = fields.get("changes"), fields.get("best")
            if best is not None:
                name, net, sign, iteration, score = best
                best = BestRecord(str(name), int(net), int(sign), int(iteration), float(score))
            return cls(
                str(fields["solver_type"]),
                list(fields["train_nets"]),
                list(fields["test_nets"]),
                int(fields["history_blobs"]),
                int(fields["weights_bytes"]),
                [float(loss) for loss in fields.get("losses", ())],
                changes and {name: Change(**each) for name, each in changes.items()},
                Measurements.decode(fields.get("measurements")),
                best,
                [
                    Written(dict(each["files"].items()), bool(each["is_finite"]))
                    for each in fields.get("written", ())
                ],
                max(int(fields.get("average_steps", 0)), 0),
                list(fields.get("checksums", ())),
            )
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
            raise Error("its record of data positions and random streams is damaged.") from None
