import numpy as np
import pytest
from google.protobuf import text_format
from support.peers import needs_caffe, needs_zoo, run_caffe_tool, zoo_files, zoo_id

from recaffe.cli import main
from recaffe.errors import CaffeWarning, Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import load_net, load_solver, parse_net, parse_solver
from recaffe.formats.weights import read_weights

V0 = """name: "old" input: "x" input_dim: [1, 2, 5, 5]
layers { layer { name: "pad" type: "padding" pad: 2 } bottom: "x" top: "padded" }
layers { bottom: "padded" top: "c" layer { name: "c" type: "conv" num_output: 3 kernelsize: 3
  stride: 2 group: 1 biasterm: false weight_filler { type: "xavier" } blobs_lr: 2 weight_decay: 0 }}
layers { layer { name: "p" type: "pool" pool: AVE kernelsize: 2 } bottom: "c" top: "p" }
layers { layer { name: "i" type: "images" source: "list" shuffle_images: true cropsize: 4 } }
layers { layer { name: "w" type: "window_data" det_fg_fraction: 0.5 meanfile: "m" batchsize: 2 } }
"""
V0_UPGRADED = """name: "old"
layer { name: "input" type: "Input" top: "x" input_param { shape { dim: [1, 2, 5, 5] } } }
layer { name: "c" type: "Convolution" bottom: "x" top: "c" param { lr_mult: 2 decay_mult: 0 }
  convolution_param { num_output: 3 pad: 2 kernel_size: 3 stride: 2 group: 1 bias_term: false
    weight_filler { type: "xavier" } } }
layer { name: "p" type: "Pooling" bottom: "c" top: "p" pooling_param { pool: AVE kernel_size: 2 } }
layer { name: "i" type: "ImageData" image_data_param { source: "list" shuffle: true }
  transform_param { crop_size: 4 } }
layer { name: "w" type: "WindowData" window_data_param { fg_fraction: 0.5 batch_size: 2 }
  transform_param { mean_file: "m" } }
"""
V1 = """
layers { name: "d" type: DATA top: "x" data_param { source: "db" scale: 0.5 mirror: true }
  include { phase: TEST } }
layers { name: "f" type: INNER_PRODUCT param: "w" blobs_lr: [1, 2] weight_decay: 3 loss_weight: 4
  blob_share_mode: PERMISSIVE inner_product_param { } }
"""
V1_UPGRADED = """
layer { name: "d" type: "Data" top: "x" data_param { source: "db" } include { phase: TEST }
  transform_param { scale: 0.5 mirror: true } }
layer { name: "f" type: "InnerProduct" loss_weight: 4 inner_product_param { }
  param { name: "w" lr_mult: 1 decay_mult: 3 share_mode: PERMISSIVE } param { lr_mult: 2 } }
"""
EVERY_V1_TYPE = "".join(
    f"layers {{ type: {value.name} }}\n"
    for value in pb.V1LayerParameter.LayerType.DESCRIPTOR.values
    if value.number < 10000  # The others are the forks'.
)


def message(content):
    return text_format.Parse(content, pb.NetParameter())


def test_v0_nets():
    net = parse_net(V0)
    assert net.param == message(V0_UPGRADED)
    assert net.layer_lines == [1, 3, 5, 6, 7]
    assert net.upgrades == ("V0 layers", "V1 layers", "input fields")


def test_v1_nets():
    assert parse_net(V1).param == message(V1_UPGRADED)


def test_several_inputs_become_one_layer():
    net = parse_net('input: ["a", "b"] input_shape { dim: 2 } input_shape { dim: [3, 4] }').param
    assert net == message(
        'layer { name: "input" type: "Input" top: ["a", "b"]'
        "  input_param { shape { dim: 2 } shape { dim: [3, 4] } } }"
    )


def test_inputs_without_shapes_are_kept_only_where_a_layer_needs_them():
    net = parse_net('input: ["a", "b", "c"] layer { top: "b" } layer { bottom: ["a", "b"] }').param
    assert (net.layer[0].type, list(net.layer[0].top)) == ("Input", ["a"])


def test_three_batch_norm_params_are_frozen():
    net = parse_net('layer { type: "BatchNorm" param { lr_mult: 1 } param { } param { } }').param
    assert [(spec.lr_mult, spec.decay_mult) for spec in net.layer[0].param] == [(0, 0)] * 3


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("layer { } layers { }", "mixes `layer` with the older `layers`"),
        ('\ninput: "x" input_dim: [1, 2, 3]', "line 2: 1 `input` needs 4 `input_dim`, not 3"),
        ('input: ["x", "y"] input_shape { }', "2 `input` need 2 `input_shape`, not 1"),
        (V0.replace('"conv"', '"relu"'), "line 3: layer 'c'.*comes from a padding layer"),
        (V0.replace('"pool"', '"poool"'), "unknown type.*Did you mean 'pool'"),
    ],
    ids=range(5),
)
def test_what_cannot_be_upgraded_is_refused(content, expected):
    with pytest.raises(Error, match=expected):
        parse_net(content)


def test_what_an_upgrade_drops_is_warned_of():
    with pytest.warns(CaffeWarning, match="'kernelsize' means nothing"):
        parse_net('layers { layer { type: "relu" kernelsize: 3 } }')
    with pytest.warns(CaffeWarning, match="extra ones are ignored"):
        parse_net('input: "x" input_dim: [1, 2, 3, 4, 5]')


def test_solver_type():
    assert parse_solver("solver_type: RMSPROP").param == pb.SolverParameter(type="RMSProp")
    with pytest.raises(Error, match="both `type` and the older `solver_type`"):
        parse_solver('solver_type: ADAM type: "Adam"')


def test_the_text_tools_upgrade_in_place(tmp_path):
    path = tmp_path / "file.prototxt"
    path.write_text(V0)
    assert main(["upgrade_net_proto_text", str(path), str(path)]) == 0
    assert message(path.read_text()) == message(V0_UPGRADED)
    path.write_text(f"solver_type: ADAM net_param {{ {V1} }}")
    assert main(["upgrade_solver_proto_text", str(path), str(path)]) == 0
    expected = pb.SolverParameter(type="Adam", net_param=message(V1_UPGRADED))
    assert load_solver(path).param == expected


def test_the_binary_tool_keeps_the_weights(tmp_path):
    net = message(V0)
    net.layers[1].layer.blobs.add(num=1, channels=1, height=1, width=2, data=[3, 4])
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_bytes(net.SerializeToString())
    assert main(["upgrade_net_proto_binary", str(old), str(new)]) == 0
    assert not pb.NetParameter.FromString(new.read_bytes()).layers
    np.testing.assert_array_equal(read_weights(new)[1].blobs[0].data, [[[[3, 4]]]])


def test_a_tool_that_fails_writes_nothing(tmp_path, capsys):
    (tmp_path / "old").write_text(V1)
    assert main(["upgrade_net_proto_binary", str(tmp_path / "old"), str(tmp_path / "new")]) == 1
    assert "is a net prototxt, not a caffemodel" in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def without_empty_data_settings(net):
    """Whether Caffe adds an empty message to a data layer depends on the net's other layers."""
    for layer in net.layer:
        for name in ("transform_param", "data_param", "image_data_param", "window_data_param"):
            if not getattr(layer, name).ListFields():
                layer.ClearField(name)
    return net


def upgraded_by_caffe(path, folder):
    run_caffe_tool("upgrade_net_proto_text", path, folder / "theirs")
    return without_empty_data_settings(message((folder / "theirs").read_text()))


@pytest.mark.live
@needs_caffe
@pytest.mark.parametrize("content", [V0, V1, EVERY_V1_TYPE], ids=["V0", "V1", "types"])
def test_our_nets_upgrade_as_in_caffe(content, tmp_path):
    (tmp_path / "old").write_text(content)
    ours = without_empty_data_settings(parse_net(content).param)
    assert ours == upgraded_by_caffe(tmp_path / "old", tmp_path)


@pytest.mark.live
@needs_caffe
@needs_zoo
@pytest.mark.parametrize(
    "path", [p for p in zoo_files("*_v[01]*/*.prototxt") if "solver" not in p.name], ids=zoo_id
)
def test_published_nets_upgrade_as_in_caffe(path, tmp_path):
    assert without_empty_data_settings(load_net(path).param) == upgraded_by_caffe(path, tmp_path)


@pytest.mark.live
@needs_caffe
@needs_zoo
@pytest.mark.parametrize("path", zoo_files("*_v1_trained/*.caffemodel"), ids=zoo_id)
def test_published_weights_upgrade_as_in_caffe(path, tmp_path):
    run_caffe_tool("upgrade_net_proto_binary", path, tmp_path / "theirs")
    assert main(["upgrade_net_proto_binary", str(path), str(tmp_path / "ours")]) == 0
    ours, theirs = (
        without_empty_data_settings(pb.NetParameter.FromString((tmp_path / name).read_bytes()))
        for name in ("ours", "theirs")
    )
    assert ours.SerializeToString() == theirs.SerializeToString()
