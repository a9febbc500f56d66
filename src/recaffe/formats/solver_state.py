"""Solverstate files, binary and HDF5."""

import os
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import hdf5, wire
from recaffe.formats.files import Buffer, PathLike, atomic_file
from recaffe.formats.identify import Kind, identify, wrong_kind
from recaffe.formats.limits import MAX_ENTRIES
from recaffe.formats.stored import StoredBlob, decode_blob, encode_blob, open_binary

# Field numbers of SolverState.
_ITER, _LEARNED_NET, _HISTORY, _CURRENT_STEP, _RESUME_STATE = 1, 2, 3, 4, 10000
_MINIMUM_LOSS, _ITER_LAST_EVENT = 5, 6
NO_LOSS_YET = pb.SolverState().minimum_loss


@dataclass(eq=False)
class SavedState:
    """What a solver needs, beside its weights, to go on."""

    iter: int = 0
    learned_net: str = ""
    current_step: int = 0
    #: In files from before 2015 these have four axes, padded with ones on the left.
    history: list[np.ndarray] = field(default_factory=list)
    #: Ours; Caffe 1.0 skips it.
    resume_state: bytes = b""
    #: The plateau policy's, as SSD's fork stores them.
    minimum_loss: float = NO_LOSS_YET
    iter_last_event: int = 0

    @property
    def has_plateau(self) -> bool:
        return (self.minimum_loss, self.iter_last_event) != (NO_LOSS_YET, 0)


def read_state(source: PathLike | Buffer) -> SavedState:
    """Read a solverstate. The format is told from the content."""
    with open_binary(source, Kind.STATE) as (file, subject):
        state = _read_hdf5(file, subject) if hdf5.is_hdf5(file) else _read_binary(file)
        for name in ("iter", "current_step", "iter_last_event"):
            if not 0 <= (value := getattr(state, name)) < 2**31:
                raise Error(f"{subject} is damaged: its {name} is {value}.")
        return state


def write_state(path: PathLike, state: SavedState) -> None:
    """Write a solverstate: HDF5 if the name ends in `.h5`, else binary."""
    if os.fspath(path).endswith(".h5"):
        _write_hdf5(path, state)
        return
    pieces: list[bytes | memoryview] = [pb.SolverState(iter=state.iter).SerializeToString()]
    pieces += wire.nested(_LEARNED_NET, [os.fsencode(state.learned_net)])
    # Before the history, so that a cut-off file cannot pass for a whole one without it.
    if state.resume_state:
        pieces += wire.nested(_RESUME_STATE, [state.resume_state])
    policy = pb.SolverState(current_step=state.current_step)
    if state.has_plateau:
        policy.minimum_loss, policy.iter_last_event = state.minimum_loss, state.iter_last_event
    pieces.append(policy.SerializeToString())
    for array in state.history:
        pieces += wire.nested(_HISTORY, encode_blob(StoredBlob(array)))
    with atomic_file(path) as temporary, open(temporary, "wb") as file:
        file.writelines(pieces)


def _read_binary(file: BinaryIO) -> SavedState:
    if identify(file) not in (Kind.STATE, Kind.UNKNOWN):
        raise wire.Malformed("it is another kind of file")
    reader = wire.Reader(file)
    state = SavedState()
    has_iter = False
    for number, wire_type, value in reader.fields(reader.size):
        if wire_type == wire.VARINT and number == _ITER:
            state.iter, has_iter = wire.signed(value), True
        elif wire_type == wire.VARINT and number == _CURRENT_STEP:
            state.current_step = wire.signed(value)
        elif wire_type == wire.VARINT and number == _ITER_LAST_EVENT:
            state.iter_last_event = wire.signed(value)
        elif wire_type == wire.FIXED32 and number == _MINIMUM_LOSS:
            state.minimum_loss = np.frombuffer(reader.read(value), "<f4").item()
        elif wire_type == wire.BYTES and number == _LEARNED_NET:
            state.learned_net = _path(reader.read(value))
        elif wire_type == wire.BYTES and number == _RESUME_STATE:
            state.resume_state = reader.read(value)
        elif wire_type == wire.BYTES and number == _HISTORY:
            if reader.lists_too_many((_HISTORY,), len(state.history) + 1, 0, reader.size):
                raise wire.Malformed(f"it has more than {MAX_ENTRIES:,} blobs")
            state.history.append(decode_blob(reader, value).data)
    if not has_iter:
        raise wire.Malformed("it has no iteration count")
    return state


def _read_hdf5(file: BinaryIO, subject: str) -> SavedState:
    with hdf5.reading(file, subject) as root:
        groups, datasets = hdf5.members(root)
        if "history" not in groups or "iter" not in datasets:
            raise wrong_kind(subject, Kind.WEIGHTS if "data" in groups else Kind.HDF5, Kind.STATE)
        state = SavedState(iter=int(_single(datasets["iter"])))
        if "current_step" in datasets:
            state.current_step = int(_single(datasets["current_step"]))
        if "minimum_loss" in datasets and "iter_last_event" in datasets:
            state.minimum_loss = float(_single(datasets["minimum_loss"]))
            state.iter_last_event = int(_single(datasets["iter_last_event"]))
        if "learned_net" in datasets:
            state.learned_net = _path(_single(datasets["learned_net"]))
        if "resume_state" in datasets:
            state.resume_state = datasets["resume_state"][()].tobytes()
        for index, array in enumerate(hdf5.numbered_arrays(hdf5.members(groups["history"])[1])):
            if array is None:
                raise wire.Malformed(f"/history/{index} is missing")
            state.history.append(array)
        return state


def _single(dataset: Any) -> Any:
    if dataset.size != 1:
        raise wire.Malformed(f"{dataset.name!r} is not a single value")
    return np.asarray(dataset[()]).item()


def _path(content: bytes) -> str:
    return str(content, "utf-8", "surrogateescape")


def _write_hdf5(path: PathLike, state: SavedState) -> None:
    with hdf5.writing(path) as root:
        root["iter"] = np.array([state.iter], "<i4")
        root["current_step"] = np.array([state.current_step], "<i4")
        if state.has_plateau:
            root["minimum_loss"] = np.array([state.minimum_loss], "<f4")
            root["iter_last_event"] = np.array([state.iter_last_event], "<i4")
        name = os.fsencode(state.learned_net)
        root["learned_net"] = np.array(name, f"S{len(name) + 1}")  # Caffe counts on the NUL.
        if state.resume_state:
            root["resume_state"] = np.frombuffer(state.resume_state, np.uint8)
        history = root.create_group("history")
        for index, array in enumerate(state.history):
            history.create_dataset(str(index), data=array, dtype="<f4")
