import importlib.util
import os
import pickle
import subprocess
import sys

import pytest
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from support.peers import ROOT, needs_caffe, run_caffe_python

from caffe.proto import caffe_pb2 as pb


def test_messages_pickle():
    layer = pb.LayerParameter(name="pool", phase=pb.TEST, pooling_param={"pool": "AVE"})
    assert pickle.loads(pickle.dumps(layer)) == layer
    assert pickle.loads(pickle.dumps(layer.pooling_param)).pool == pb.PoolingParameter.AVE
    assert not any(message.nested_types for message in pb.DESCRIPTOR.message_types_by_name.values())


def test_the_default_pool_stays_free_for_another_caffe_proto():
    with pytest.raises(KeyError):
        descriptor_pool.Default().FindMessageTypeByName("caffe.NetParameter")


def test_works_on_pure_python_protobuf():
    script = (
        "from recaffe.formats.definitions import parse_net;"
        "text = 'input: \"x\" input_dim: [1,2,3,4] layers { type: RELU blobs_lr: 1 }';"
        "print([layer.type for layer in parse_net(text).param.layer])"
    )
    environment = os.environ | {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.strip() == "['Input', 'ReLU']"


def test_the_generated_descriptor_is_up_to_date():
    pytest.importorskip("grpc_tools")
    spec = importlib.util.spec_from_file_location("generator", ROOT / "tools/generate_schema.py")
    generator = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(generator)
    schema, _ = generator.compile_schema()
    committed = (generator.FORMATS / "schema_descriptor.py").read_text()
    assert generator.descriptor_module(schema) == committed, "run tools/generate_schema.py"


@pytest.mark.live
@needs_caffe
def test_every_field_of_caffe_1_0_is_the_same_here():
    script = "from caffe.proto import caffe_pb2 as pb; print(pb.DESCRIPTOR.serialized_pb.hex())"
    theirs = FileDescriptorProto.FromString(bytes.fromhex(run_caffe_python(script).stdout))
    ours = FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    messages = {message.name: message for message in ours.message_type}
    assert all(enum in ours.enum_type for enum in theirs.enum_type)
    assert len(theirs.message_type) > 50
    for message in theirs.message_type:
        fields = {field.name: field for field in messages[message.name].field}
        for field in message.field:
            mine = fields[field.name]
            if field.type == field.TYPE_FLOAT and field.default_value:
                assert float(mine.default_value) == pytest.approx(
                    float(field.default_value), 1e-7, 0
                )
                field.default_value = mine.default_value
            assert mine == field
        enums = {enum.name: enum for enum in messages[message.name].enum_type}
        for enum in message.enum_type:
            assert list(enum.value) == enums[enum.name].value[: len(enum.value)]
