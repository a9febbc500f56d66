"""The forks' hints, their names for Caffe's fields, their blobs, and what is still missing."""

import struct

import numpy as np
import pytest
from google.protobuf import text_format

import caffe
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.definitions import parse_net, parse_solver
from recaffe.formats.missing_types import forks_by_name
from recaffe.formats.weights import read_blob


def upgraded(text):
    return parse_net(text, known_types=caffe.layer_type_list()).param


@pytest.mark.parametrize(
    ("text", "fork"),
    [
        ('layer { type: "DenseCRF" }', "DeepLab"),
        ("layers { type: DENSE_CRF }", "DeepLab"),
        ("layers { type: RELU multi_stage_meanfield_param { } }", "CRF-RNN"),
        ('layer { type: "Pooling" pooling_param { torch_pooling: true } }', "NVIDIA's fork"),
        ("compile_net_state { }", "Intel's fork"),
    ],
)
def test_what_a_fork_has_is_named_as_its_own(text, fork):
    with pytest.raises(caffe.Error, match=f"It belongs to {fork}, and is not supported") as raised:
        upgraded(text)
    assert "Did you mean" not in str(raised.value)


def test_nothing_that_exists_is_listed_as_missing():
    messages, types = pb.DESCRIPTOR.message_types_by_name, caffe.layer_type_list()
    listed = forks_by_name()
    assert [name for _, name in listed if name in types] == []
    assert [key for key in listed if key[1] in messages[key[0]].fields_by_name] == []


def test_hints_change_nothing():
    text = """%s input: "x" input_dim: [1, 2, 3, 3]
        layer { name: "y" type: "Convolution" bottom: "x" top: "y" %s convolution_param {
        num_output: 2 kernel_size: 2 weight_filler { value: 2 } bias_filler { value: 1 } %s } }"""
    hints = (
        'engine: "MKLDNN" mem_param { optimize_test: true exclude_blob: "y" } reduce_buckets: 2',
        'engine: "CAFFE" cudnn_math_override: 1',
        'engine: MKL2017 conv_algorithm: "winograd" cudnn_convolution_algo_seeker: GET',
    )
    net = caffe.Net(upgraded(text % hints), caffe.TEST)
    net.blobs["x"].data[...] = 1
    assert (net.forward()["y"] == 17).all()


@pytest.mark.parametrize("text", ["device_id: [2, 3, 5]", "device_id: 2 device_id: [3, 5]"])
def test_several_devices(text):
    solver = parse_solver(f"base_lr: 1 {text}").param
    assert (solver.device_id, solver.further_device_id) == (2, [3, 5])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "type: CONVOLUTION strict_dim: false convolution_param { hole: 2 }",
            'type: "Convolution" convolution_param { dilation: 2 }',
        ),
        (
            "type: CONVOLUTION convolution_param { hole_h: 2 hole_w: 3 }",
            'type: "Convolution" convolution_param { dilation: [2, 3] }',
        ),
        (
            "type: SOFTMAX_LOSS softmaxloss_param { ignore_label: 255 }",
            'type: "SoftmaxWithLoss" loss_param { ignore_label: 255 }',
        ),
        (
            "type: IMAGE_SEG_DATA image_data_param { has_label: false }",
            'type: "ImageSegData" image_data_param { label_type: NONE }',
        ),
        (
            'type: UNPOOLING bottom: ["x", "mask"] unpooling_param { stride: 2 unpool_size: 14 }',
            'type: "Upsample" bottom: ["x", "mask"] upsample_param {upsample_h: 14 upsample_w: 14}',
        ),
        (
            "type: CONVOLUTION3D convolution_param { kernel_size: 3 kernel_depth: 2 pad: 1 }",
            """type: "Convolution3D"
            convolution_param { kernel_size: [2, 3, 3] stride: [1, 1, 1] pad: [0, 1, 1] }""",
        ),
        (
            "type: POOLING3D pooling_param { kernel_size: 2 kernel_depth: 1 stride: 2 }",
            """type: "Pooling3D"
            pooling_param { kernel_size: 2 stride: 2 kernel_d: 1 stride_d: 1 pad_d: 0 }""",
        ),
    ],
)
def test_old_spellings_become_caffes(old, new):
    assert upgraded(f"layers {{ {old} }}").layer[0] == text_format.Parse(new, pb.LayerParameter())


@pytest.mark.parametrize(
    ("old", "complaint"),
    [
        ("CONVOLUTION convolution_param { hole: 2 dilation: 2 }", "either hole or dilation"),
        ("CONVOLUTION convolution_param { temporal_pad: 1 }", "kernel_size and kernel_depth"),
        ("SOFTMAX_LOSS softmaxloss_param { ignore_label: [1, 2] }", "can ignore one label"),
        ("IMAGE_DATA image_data_param { has_label: false }", "only in DeepLab's"),
        ("UNPOOLING unpooling_param { unpool: AVE }", "unpool: MAX"),
        ('CROP bottom: ["a", "b"]', "cannot be aligned"),
    ],
)
def test_what_cannot_be_respelled_is_refused(old, complaint):
    with pytest.raises(caffe.Error, match=f"line 1: layer 'it'.*{complaint}"):
        upgraded(f'layers {{ name: "it" type: {old} }}')


def test_old_crops_get_the_offsets_of_the_published_fcn_8s():
    def layer(type, bottoms, top, fields=""):
        return f"layers {{ type: {type} bottom: {bottoms.split()} top: '{top}' {fields} }}"

    def window(type, bottom, top, kernel, stride=1, pad=0):
        field = "pooling_param" if type == "POOLING" else "convolution_param"
        fields = f"{field} {{ kernel_size: {kernel} stride: {stride} pad: {pad} }}"
        return layer(type, bottom, top, fields)

    lines = [window("CONVOLUTION", "data", "p0", 3, pad=100), layer("RELU", "p0", "p0")]
    lines += [window("POOLING", f"p{level}", f"p{level + 1}", 2, 2) for level in range(5)]
    lines.append(window("CONVOLUTION", "p5", "sum5", 7))
    for level in (4, 3):
        lines.append(window("DECONVOLUTION", f"sum{level + 1}", f"up{level}", 4, 2))
        lines.append(layer("CROP", f"p{level} up{level}", f"cut{level}"))
        lines.append(layer("ELTWISE", f"up{level} cut{level}", f"sum{level}"))
    lines += [window("DECONVOLUTION", "sum3", "big", 16, 8), layer("CROP", "big data", "score")]
    crops = [each for each in upgraded("\n".join(lines)).layer if each.type == "Crop"]
    assert [crop.crop_param.offset for crop in crops] == [[5, 5], [9, 9], [31, 31]]


def c3d_blob(array):
    """C3D 1.0's BlobProto: five sizes in fields 1 to 5, and the values in field 6."""
    sizes = b"".join(bytes([8 * number, size]) for number, size in enumerate(array.shape, 1))
    return sizes + nested(6, struct.pack(f"<{array.size}f", *array.flat))


def nested(number, content):
    return bytes([8 * number + 2, len(content)]) + content


def test_a_c3d_net_reads_the_blobs_of_its_fork(tmp_path):
    weights, bias = (
        np.arange(4.0).reshape(2, 1, 2, 1, 1),
        np.array([10.0, 20]).reshape(1, 1, 1, 1, 2),
    )
    blobs = {"conv": [weights, bias], "fc": [np.array([1.0, -1]).reshape(1, 1, 1, 1, 2)]}
    layers = (
        nested(4, name.encode()) + b"".join(nested(6, c3d_blob(array)) for array in arrays)
        for name, arrays in blobs.items()
    )
    (tmp_path / "weights").write_bytes(b"".join(nested(2, layer) for layer in layers))
    (tmp_path / "net").write_text("""input: "x" input_dim: [1, 1, 2, 1, 1]
        layers { name: "conv" type: CONVOLUTION3D bottom: "x" top: "y"
                 convolution_param { num_output: 2 kernel_size: 1 kernel_depth: 2 } }
        layers { name: "fc" type: INNER_PRODUCT bottom: "y" top: "z"
                 inner_product_param { num_output: 1 bias_term: false } }""")
    net = caffe.Net(tmp_path / "net", caffe.TEST, weights=tmp_path / "weights")
    net.blobs["x"].data.flat = [1, 2]
    assert net.forward()["z"].item() == 12 - 28
    with pytest.raises(caffe.Error, match="holds 1 values"):
        read_blob(c3d_blob(bias)[:10] + nested(6, bytes(4)))


def test_the_layer_numbers_of_one_fork_are_not_read_as_anothers():
    """Most forks took the numbers after Caffe's last, and R-FCN those from 10000."""
    stock = {*range(1, 12), *range(100, 149)}
    uncontested = {600, 601, 602, 6661, 6662}
    numbers = set(pb.LayerParameter.DESCRIPTOR.fields_by_number) - stock - uncontested
    assert all(11000 <= number < 19000 for number in numbers)
