"""Compile caffe.proto into the two files that stand for it at run time.

    python tools/generate_schema.py

`schema_descriptor.py` holds the compiled schema and its comments, and `caffe_pb2.pyi` the types.
protoc's own Python output is not used: it is tied to one version of protobuf and to the default
descriptor pool.
"""

import base64
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet

FORMATS = Path(__file__).resolve().parent.parent / "src" / "recaffe" / "formats"
NOTICE = "Generated from caffe.proto by tools/generate_schema.py. Do not edit."


def compile_schema() -> tuple[FileDescriptorProto, str]:
    """The schema's descriptor, with its comments, and its type stub."""
    with tempfile.TemporaryDirectory() as folder:
        descriptors = Path(folder, "descriptors")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "--include_source_info"]
        outputs = [f"--descriptor_set_out={descriptors}", f"--pyi_out={folder}"]
        subprocess.run([*protoc, *outputs, f"-I{FORMATS}", "caffe.proto"], check=True)
        (schema,) = FileDescriptorSet.FromString(descriptors.read_bytes()).file
        return schema, Path(folder, "caffe_pb2.pyi").read_text()


def comments(schema: FileDescriptorProto) -> dict[str, str]:
    """The comment on each message and field, under `Message` or `Message.field`."""
    found = {}
    for location in schema.source_code_info.location:
        text = " ".join((location.leading_comments + location.trailing_comments).split())
        match list(location.path):
            case [FileDescriptorProto.MESSAGE_TYPE_FIELD_NUMBER, index] if text:
                found[schema.message_type[index].name] = text
            case [
                FileDescriptorProto.MESSAGE_TYPE_FIELD_NUMBER,
                index,
                DescriptorProto.FIELD_FIELD_NUMBER,
                field,
            ] if text:
                message = schema.message_type[index]
                found[f"{message.name}.{message.field[field].name}"] = text
    return found


def descriptor_module(schema: FileDescriptorProto) -> str:
    """The text of `schema_descriptor.py`."""
    bare = FileDescriptorProto()
    bare.CopyFrom(schema)
    bare.ClearField("source_code_info")
    for message in bare.message_type:
        for field in message.field:
            field.ClearField("json_name")
    encoded = textwrap.wrap(base64.b64encode(bare.SerializeToString()).decode(), 96)
    lines = [f'"""{NOTICE}"""', "", "#: A FileDescriptorProto, in base 64.", 'SCHEMA = """']
    lines += [*encoded, '"""', "", "#: By `Message` or `Message.field`.", "COMMENTS = {"]
    lines += [f"    {name!r}: {text!r}," for name, text in comments(schema).items()]
    return "\n".join([*lines, "}", ""])


def main() -> None:
    schema, stub = compile_schema()
    (FORMATS / "schema_descriptor.py").write_text(descriptor_module(schema))
    (FORMATS / "caffe_pb2.pyi").write_text(f"# {NOTICE}\n{stub}")


if __name__ == "__main__":
    main()
