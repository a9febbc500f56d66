"""The messages and enums of caffe.proto, under the names protoc would give them.

They live in a pool of their own. Vendors' toolchains bundle another `caffe.proto`, and two files of
one name in protobuf's default pool raise on import.
"""

import base64

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from recaffe.formats.schema_descriptor import SCHEMA

_POOL = descriptor_pool.DescriptorPool()
DESCRIPTOR = _POOL.AddSerializedFile(base64.b64decode(SCHEMA))


def _definitions() -> dict[str, object]:
    names: dict[str, object] = {}
    for name, enum in DESCRIPTOR.enum_types_by_name.items():
        names[name] = EnumTypeWrapper(enum)
        names.update((value.name, value.number) for value in enum.values)
    for name, message in DESCRIPTOR.message_types_by_name.items():
        message_class = message_factory.GetMessageClass(message)
        message_class.__module__ = "caffe.proto.caffe_pb2"  # Where a pickle will look for it.
        names[name] = message_class
    return names


_DEFINITIONS = _definitions()
globals().update(_DEFINITIONS)
__all__ = ["DESCRIPTOR", *_DEFINITIONS]
