"""Nets and solvers as their prototxts define them: parsed, upgraded, and with their lines."""

import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from google.protobuf.message import Message

from recaffe.errors import Error, printable
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import text, tokens
from recaffe.formats.faults import MOST_SHOWN, Fault, report
from recaffe.formats.files import Buffer, PathLike, open_input
from recaffe.formats.identify import Kind, identify, wrong_kind
from recaffe.formats.limits import MAX_TEXT_BYTES
from recaffe.formats.missing_types import type_hint
from recaffe.formats.paths import AnyPath, as_path, is_contents
from recaffe.formats.text import FieldPath
from recaffe.formats.upgrade import NetUpgrade, upgrade_solver

_Message = TypeVar("_Message", bound=Message)


@dataclass(frozen=True)
class NetDefinition:
    """A net in the current syntax."""

    param: pb.NetParameter
    path: str | None = None
    #: The line of each of `param.layer`, where it is known.
    layer_lines: Sequence[int | None] = ()
    #: The kinds of old syntax that were upgraded, such as "V1 layers".
    upgrades: Sequence[str] = ()


@dataclass(frozen=True)
class SolverDefinition:
    """A solver in the current syntax."""

    param: pb.SolverParameter
    path: str | None = None
    upgrades: Sequence[str] = ()
    lines: Mapping[FieldPath, list[int]] = field(default_factory=dict, repr=False)

    def inline_net(
        self, field: str, index: int = 0, known_types: Collection[str] | None = None
    ) -> NetDefinition:
        """The net in `net_param`, `train_net_param` or `test_net_param[index]`."""
        inline = getattr(self.param, field)
        net = pb.NetParameter()
        net.CopyFrom(inline[index] if field == "test_net_param" else inline)
        lines = {key[2:]: value for key, value in self.lines.items() if key[:2] == (field, index)}
        return _finish(net, self.path, text.Parsed(lines), known_types)

    def line(self, field: str) -> int | None:
        """Where a field of the solver is first written."""
        return self.lines.get((field,), [None])[0]


def load_net(
    source: AnyPath | pb.NetParameter | NetDefinition, known_types: Collection[str] | None = None
) -> NetDefinition:
    """An upgraded copy of a net, from a message or from a prototxt's path or text.

    With `known_types`, layers of other types are reported together with the file's other faults.
    They are let through if that is all, and each has state rules: Caffe does not mind a layer
    that is filtered out.
    """
    if isinstance(source, NetDefinition):
        net = pb.NetParameter()
        net.CopyFrom(source.param)
        lines = list(source.layer_lines)
        if len(lines) != len(net.layer):
            lines = [None] * len(net.layer)
        _raise_faults([], net, lines, source.path, known_types)
        return NetDefinition(net, source.path, lines, source.upgrades)
    if isinstance(source, Message):
        return _finish(_copy(source, pb.NetParameter()), None, text.Parsed(), known_types)
    return parse_net(*_contents(source), known_types)


def parse_net(
    content: str | Buffer, path: str | None = None, known_types: Collection[str] | None = None
) -> NetDefinition:
    """`load_net` for the text of a prototxt. `path` names it in messages."""
    net = pb.NetParameter()
    return _finish(net, path, _parse(content, net, path, Kind.NET), known_types)


def load_solver(source: AnyPath | pb.SolverParameter | SolverDefinition) -> SolverDefinition:
    """An upgraded copy of a solver."""
    solver = pb.SolverParameter()
    if isinstance(source, SolverDefinition):
        solver.CopyFrom(source.param)
        return SolverDefinition(solver, source.path, source.upgrades, source.lines)
    if isinstance(source, Message):
        return SolverDefinition(solver, None, upgrade_solver(_copy(source, solver), None))
    return parse_solver(*_contents(source))


def parse_solver(content: str | Buffer, path: str | None = None) -> SolverDefinition:
    """`load_solver` for the text of a prototxt. `path` names it in messages."""
    solver = pb.SolverParameter()
    parsed = _parse(content, solver, path, Kind.SOLVER)
    if parsed.faults:
        raise report(parsed.faults, path)
    return SolverDefinition(solver, path, upgrade_solver(solver, path), parsed.lines)


def _copy(source: Message, target: _Message) -> _Message:
    """Through bytes, so that a message of another copy of the schema is accepted."""
    wanted, given = target.DESCRIPTOR.name, source.DESCRIPTOR.name
    if given != wanted:
        raise Error(f"expected a {wanted} or the path of its file, but got a {given}.")
    if type(source) is type(target):
        target.CopyFrom(source)
    else:
        target.MergeFromString(source.SerializePartialToString())
    return target


def _contents(source: AnyPath) -> tuple[str | bytes, str | None]:
    """A prototxt's text, and its path if it has one."""
    if isinstance(source, str | bytes) and is_contents(source):
        return source, None
    return _read(as_path(source)), str(as_path(source))


def _read(path: PathLike) -> bytes:
    with open_input(path) as file:
        content = file.read(2**16)
        if len(content) == 2**16:
            content += file.read(MAX_TEXT_BYTES)
    return content


def _parse(content: str | Buffer, message: Message, path: str | None, kind: Kind) -> text.Parsed:
    subject = "the text" if path is None else printable(path)
    raw = content.encode("utf-8", "replace") if isinstance(content, str) else bytes(content)
    found = identify(io.BytesIO(raw))
    if found not in (kind, Kind.NET, Kind.SOLVER, Kind.TEXT, Kind.UNKNOWN):
        raise wrong_kind(subject, found, kind)
    if len(raw) > MAX_TEXT_BYTES:
        raise Error(f"{subject} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB.")
    parsed = text.parse(content if isinstance(content, str) else tokens.decode(raw), message, path)
    if parsed.faults and not parsed.lines and found not in (kind, Kind.TEXT):
        raise wrong_kind(subject, found, kind)
    return parsed


def _finish(
    net: pb.NetParameter, path: str | None, parsed: text.Parsed, known_types: Collection[str] | None
) -> NetDefinition:
    """Report the faults of a freshly parsed or copied net, or upgrade it."""
    name, count = ("layer", len(net.layer)) if net.layer else ("layers", len(net.layers))
    lines: list[int | None] = [*parsed.lines.get((name,), [None] * count)]
    _raise_faults(parsed.faults, net, lines, path, known_types)
    upgrade = NetUpgrade(net, path, lines, parsed.lines.get(("input",), [None])[0])
    upgrade.run()
    return NetDefinition(net, path, upgrade.lines, tuple(upgrade.done))


def _raise_faults(
    faults: list[Fault],
    net: pb.NetParameter,
    lines: Sequence[int | None],
    path: str | None,
    known_types: Collection[str] | None,
) -> None:
    unknown = [
        (layer, line)
        for layer, line in zip(net.layer, lines, strict=False)
        if known_types is not None and layer.type not in known_types and (layer.type or not faults)
    ]
    if not faults and all(layer.include or layer.exclude for layer, _ in unknown):
        return
    causes = {"": "a layer needs a `type`."}
    for layer, _ in unknown:
        if layer.type not in causes:
            hint = type_hint(layer.type, known_types or ()) if len(causes) < MOST_SHOWN else ""
            causes[layer.type] = f"unknown layer type {tokens.show(layer.type)}.{hint}"
    faults = faults + [Fault(line, causes[layer.type], layer) for layer, line in unknown]
    raise report(faults, path)
