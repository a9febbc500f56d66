"""Writing a file anew in the current syntax, as the three upgrade tools do.

Each function answers with what it upgraded. Source and target may be the same file.
"""

from collections.abc import Sequence

from google.protobuf import text_format
from google.protobuf.message import DecodeError, Message

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import load_net, load_solver
from recaffe.formats.files import PathLike, atomic_file
from recaffe.formats.hdf5 import is_hdf5
from recaffe.formats.identify import Kind, wrong_kind
from recaffe.formats.stored import open_binary
from recaffe.formats.upgrade import NetUpgrade
from recaffe.formats.weights import read_layers


def rewrite_net(source: PathLike, target: PathLike) -> Sequence[str]:
    net = load_net(source)
    _write_text(net.param, target)
    return net.upgrades


def rewrite_solver(source: PathLike, target: PathLike) -> Sequence[str]:
    """Nets written inside the solver are upgraded too."""
    solver = load_solver(source)
    upgrades = list(solver.upgrades)
    inline = [("test_net_param", i, net) for i, net in enumerate(solver.param.test_net_param)]
    for field, value in solver.param.ListFields():
        if field.name in ("net_param", "train_net_param"):
            inline.append((field.name, 0, value))
    for name, index, net in inline:
        upgraded = solver.inline_net(name, index)
        net.CopyFrom(upgraded.param)
        upgrades += upgraded.upgrades
    _write_text(solver.param, target)
    return list(dict.fromkeys(upgrades))


def rewrite_caffemodel(source: PathLike, target: PathLike) -> Sequence[str]:
    """A file that needs nothing is copied byte for byte."""
    with open_binary(source, Kind.WEIGHTS) as (file, subject):
        if is_hdf5(file):
            raise wrong_kind(subject, Kind.HDF5, Kind.WEIGHTS)
        read_layers(file)  # For its account of what is wrong with a bad file.
        file.seek(0)
        content = file.read()
    try:
        net = pb.NetParameter.FromString(content)
        upgrade = NetUpgrade(net, str(source), [None] * (len(net.layer) + len(net.layers)))
        upgrade.run()
    except (DecodeError, ValueError):
        raise Error(
            f"{subject} cannot be rewritten: its layers' settings do not follow Caffe's schema, "
            "so a fork probably wrote it. Its weights load as they are."
        ) from None
    with atomic_file(target) as temporary:
        temporary.write_bytes(net.SerializePartialToString() if upgrade.done else content)
    return upgrade.done


def _write_text(message: Message, target: PathLike) -> None:
    with atomic_file(target) as temporary:
        temporary.write_bytes(text_format.MessageToString(message, as_utf8=True).encode())
