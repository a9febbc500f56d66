"""The messages and enums of caffe.proto."""

import typing as _typing

from recaffe.formats.caffe_pb2 import *  # noqa: F403
from recaffe.formats.caffe_pb2 import DESCRIPTOR


def _add_descriptors(prefix: str, messages: _typing.Any, enums: _typing.Any) -> None:
    """Under protoc's names: `_LAYERPARAMETER`, `_POOLINGPARAMETER_POOLMETHOD`."""
    for each in (*messages, *enums):
        globals()[f"{prefix}_{each.name.upper()}"] = each
    for each in messages:
        _add_descriptors(f"{prefix}_{each.name.upper()}", each.nested_types, each.enum_types)


_add_descriptors(
    "", DESCRIPTOR.message_types_by_name.values(), DESCRIPTOR.enum_types_by_name.values()
)
