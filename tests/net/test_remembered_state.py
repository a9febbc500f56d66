"""What a net remembers between calls must not change its numbers. Only public names are used."""

import itertools
import sys
import types

import numpy as np
import pytest
from google.protobuf import text_format
from PIL import Image

import caffe
from caffe.proto import caffe_pb2

default_and_lean = pytest.mark.parametrize("lean", [False, True], ids=["default", "lean"])


def layer(kind, name, bottoms, tops, settings=""):
    wires = [f'bottom: "{blob}"' for blob in bottoms.split()]
    wires += [f'top: "{blob}"' for blob in tops.split()]
    return f'layer {{ type: "{kind}" name: "{name}" {" ".join(wires)} {settings} }}\n'


def data(name, *shape):
    return layer("Input", name, "", name, f"input_param {{ shape {{ dim: {list(shape)} }} }}")


def convolution(name, bottom, outputs, kernel=1, group=1, settings=""):
    sizes = f"num_output: {outputs} kernel_size: {kernel} pad: {kernel // 2} group: {group}"
    settings += f" convolution_param {{ {sizes} bias_term: false }}"
    return layer("Convolution", name, bottom, name, settings)


def times(factor, name, bottom, top=None):
    return layer("Power", name, bottom, top or name, f"power_param {{ scale: {factor} }}")


def build(text, phase=caffe.TEST, lean=False):
    return caffe.Net(text_format.Parse(text, caffe_pb2.NetParameter()), phase, lean=lean)


def randomize(rng, blob):
    """Fill a blob's data, and return a copy. No array of the blob stays held."""
    values = rng.standard_normal(tuple(blob.shape)).astype(np.float32)
    blob.data[...] = values
    return values.astype(np.float64)


def convolve(x, weights):
    """With padding that keeps the size, and as many groups as the shapes imply."""
    outputs, channels, kernel, _ = weights.shape
    groups, pad = x.shape[1] // channels, (kernel // 2,) * 2
    padded = np.pad(x, [(0, 0), (0, 0), pad, pad])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (kernel, kernel), (2, 3))
    windows = windows.reshape(len(x), groups, channels, *windows.shape[2:])
    grouped = weights.reshape(groups, -1, channels, kernel, kernel)
    y = np.einsum("ngchwij,gocij->ngohw", windows, grouped)
    return y.reshape(len(x), outputs, *x.shape[2:])


def assert_close(actual, expected):
    """Equal but for float32's rounding, which is relative to the largest number."""
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


# Shapes that change during a pass.


def image_data(folder, pictures, settings=""):
    lines = []
    for index, pixels in enumerate(pictures):
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}.png")
        lines.append(f"{folder / f'{index}.png'} 0\n")
    (folder / "list.txt").write_text("".join(lines), "utf-8")
    source = f'source: "{(folder / "list.txt").as_posix()}" batch_size: 1'
    colour = f"is_color: {str(pictures[0].ndim == 3).lower()}"
    settings += f" image_data_param {{ {source} {colour} }}"
    return layer("ImageData", "pictures", "", "x label", settings)


@default_and_lean
@pytest.mark.parametrize("sides", [(4, 5, 3), (4, 300, 3)])
def test_pictures_of_ones_give_sixteen_times_their_area(tmp_path, sides, lean):
    text = image_data(tmp_path, [np.ones((side, side)) for side in sides])
    text += convolution("y", "x", 16) + layer("PReLU", "prelu", "y", "y")
    net = build(text + layer("Reduction", "loss", "y", "loss", "loss_weight: 1"), caffe.TRAIN, lean)
    net.params["y"][0].data[...] = 1
    assert [float(net.forward()["loss"]) for _ in sides] == [16 * side**2 for side in sides]


class ShapedInReshape(caffe.Layer):
    """Serves `picture`."""

    picture = np.zeros((1, 3, 4, 4))

    def reshape(self, bottom, top):
        top[0].reshape(*self.picture.shape)

    def forward(self, bottom, top):
        top[0].data[...] = self.picture

    def backward(self, top, propagate_down, bottom):
        pass


class ShapedInForward(ShapedInReshape):
    """Chooses its shape as late as Faster R-CNN's layers do."""

    def setup(self, bottom, top):
        top[0].reshape(*self.picture.shape)

    def reshape(self, bottom, top):
        pass

    def forward(self, bottom, top):
        top[0].reshape(*self.picture.shape)
        top[0].data[...] = self.picture


#: The shape grows, shrinks, grows far beyond any slack in its buffer, and then settles.
SIZES = (4, 5, 3, 40, 40)


@pytest.fixture(params=["ImageData", "ShapedInReshape", "ShapedInForward", "Filter"])
def source(request, tmp_path, monkeypatch):
    """Layers that make `x`, and a generator that readies a net for each `x` that it yields."""
    rng = np.random.default_rng(0)
    if request.param == "ImageData":
        pictures = [rng.integers(256, size=(size, 4, 3)) for size in SIZES]
        transform = "transform_param { mean_value: 128 scale: 0.015625 }"
        inputs = [(rgb[None, :, :, ::-1].transpose(0, 3, 1, 2) - 128) / 64 for rgb in pictures]
        return image_data(tmp_path, pictures, transform), lambda net: inputs

    if request.param == "Filter":

        def select(net):
            for size in SIZES:
                for name in ("items", "chosen"):
                    net.blobs[name].reshape(size + 2, *net.blobs[name].shape[1:])
                items = randomize(rng, net.blobs["items"])
                for count in (size - 1, size + 1, size):
                    chosen = rng.permutation(size + 2) < count
                    net.blobs["chosen"].data[...] = chosen
                    yield items[chosen]

        text = data("items", 2, 3, 2, 4) + data("chosen", 2)
        return text + layer("Filter", "filter", "items chosen", "x"), select

    def serve(net):
        for size in SIZES:
            net.layers[0].picture = rng.standard_normal((1, 3, size, 4)).astype(np.float32)
            yield net.layers[0].picture.astype(np.float64)

    module = types.ModuleType("picture_layers")
    module.ShapedInReshape, module.ShapedInForward = ShapedInReshape, ShapedInForward
    monkeypatch.setitem(sys.modules, module.__name__, module)
    settings = f'python_param {{ module: "picture_layers" layer: "{request.param}" }}'
    return layer("Python", "pictures", "", "x", settings), serve


def follow(kind, y, dz, kept):
    """The followers' output, y's gradient, and the gradient of their parameter if they learn."""
    others = (0, 2, 3)
    if kind == "BatchNorm":
        deviation = np.sqrt(y.var(others, keepdims=True) + 1e-5)
        z = (y - y.mean(others, keepdims=True)) / deviation
        dy = dz - dz.mean(others, keepdims=True) - z * (dz * z).mean(others, keepdims=True)
        return z, dy / deviation, None
    if kind == "Scale":
        return 3 * y, 3 * dz, (dz * y).sum(others)
    if kind == "PReLU":
        slope = np.where(y > 0, 1, 0.25)
        return slope * y, slope * dz, (dz * np.minimum(y, 0)).sum(others)
    if kind == "ELU":
        return np.where(y > 0, y, np.expm1(y)), dz * np.where(y > 0, 1, np.exp(y)), None
    assert 0.2 < kept[y > 0].mean() < 0.8, "Dropout keeps about half"
    factor = 2 * (kept & (y > 0))
    return factor * y, factor * dz, None


@default_and_lean
@pytest.mark.parametrize("followers", ["BatchNorm", "Scale", "PReLU", "ELU", "ReLU Dropout"])
@pytest.mark.parametrize("product", ["Convolution", "InnerProduct"])
def test_a_product_followed_in_place_follows_a_changing_shape(source, product, followers, lean):
    text, inputs = source
    if product == "Convolution":
        text += convolution("y", "x", 16)
        forward, backward = "nchw,oc->nohw", "nchw,nohw->oc"
    else:
        settings = "inner_product_param { num_output: 16 axis: 3 bias_term: false }"
        text += layer("InnerProduct", "y", "x", "y", settings)
        forward, backward = "nchw,ow->ncho", "nchw,ncho->ow"
    for kind in followers.split():
        settings = "scale_param { filler { value: 3 } }" if kind == "Scale" else ""
        text += layer(kind, kind, "y", "y", settings)
    caffe.set_random_seed(0)
    net = build("force_backward: true\n" + text + times(2, "out", "y"), caffe.TRAIN, lean)
    rng = np.random.default_rng(1)
    weights = randomize(rng, net.params["y"][0]).reshape(16, -1)

    for x in inputs(net):
        out = net.forward()["out"].copy()
        y = np.einsum(forward, x, weights)
        dout = rng.standard_normal(y.shape).astype(np.float32)
        z, dy, dparameter = follow(followers, y, 2.0 * dout, kept=out != 0)
        assert_close(out, 2 * z)

        net.clear_param_diffs()
        net.blobs["out"].diff[...] = dout
        net.backward()
        assert_close(net.params["y"][0].diff.reshape(16, -1), np.einsum(backward, x, dy))
        if dparameter is not None:
            assert_close(net.params[followers][0].diff, dparameter)


# Writing to an inner blob between passes.


def joined_convolutions():
    """A net that has settled into whole passes, and what its two convolutions gave."""
    text = data("x", 2, 3, 5, 5) + convolution("a", "x", 16) + convolution("b", "x", 8, kernel=3)
    net = build(text + layer("Concat", "cat", "a b", "cat") + times(2, "out", "cat"))
    rng = np.random.default_rng(0)
    x = randomize(rng, net.blobs["x"])
    parts = {name: convolve(x, randomize(rng, net.params[name][0])) for name in "ab"}
    for _ in range(4):
        net.forward()
    return net, parts


def joined(parts):
    return np.concatenate([parts["a"], parts["b"]], axis=1)


@pytest.mark.parametrize("held", [False, True], ids=["fresh", "held"])
@pytest.mark.parametrize("names", ["a", "b", "ab"])
def test_a_pass_from_a_concat_sees_what_was_written_to_its_bottoms(names, held):
    net, parts = joined_convolutions()
    arrays = {name: net.blobs[name].data for name in names if held}
    for value in (7, 8, 9):
        for name in names:
            (arrays[name] if held else net.blobs[name].data)[...] = value
        written = parts | {name: np.full_like(parts[name], value) for name in names}
        assert_close(net.forward(start="cat")["out"], 2 * joined(written))
        assert_close(net.blobs["cat"].data, joined(written))
        assert_close(net.forward()["out"], 2 * joined(parts))


def test_writing_to_a_concats_top_leaves_its_bottoms_alone():
    net, parts = joined_convolutions()
    net.blobs["cat"].data[...] = 7
    assert_close(net.forward(start="out")["out"], np.full_like(joined(parts), 14))
    for name, values in parts.items():
        assert_close(net.blobs[name].data, values)
    assert_close(net.forward(start="cat")["out"], 2 * joined(parts))


# Weights that two layers use in different ways.


@default_and_lean
@pytest.mark.parametrize(
    ("outputs", "channels", "groups"),
    [(4, 2, (2, 4)), (4, 1, (1, 4)), (8, 2, (1, 4)), (4, 4, (4, 4)), (32, 16, (1, 2))],
)
def test_tied_convolutions_give_the_same_in_every_pass(outputs, channels, groups, lean):
    tied = 'param { name: "w" }'
    text = data("x", 1, channels, 6, 6) + convolution("a", "x", outputs, 3, groups[0], tied)
    net = build(text + convolution("b", "a", outputs, 3, groups[1], tied), lean=lean)
    rng = np.random.default_rng(0)
    x = randomize(rng, net.blobs["x"])
    for name in "ab":
        weights = randomize(rng, net.params[name][0])
        for _ in range(6):
            assert_close(net.forward()["b"], convolve(convolve(x, weights), weights))


# Backward passes that start inside a branch. `a` doubles x, and `b` multiplies it by ten.

BRANCHES = {
    "one layer": [(2, "a", "x"), (10, "b", "x")],
    "two layers": [(2, "a1", "x"), (1, "a", "a1"), (5, "b1", "x"), (2, "b", "b1")],
    "interleaved": [(2, "a1", "x"), (5, "b1", "x"), (1, "a", "a1"), (2, "b", "b1")],
    "nested": [(5, "b1", "x"), (2, "a1", "x"), (1, "a", "a1"), (2, "b", "b1")],
    "in place": [(2, "a", "x"), (5, "b1", "x", "b"), (2, "b", "b")],
}
any_branches = pytest.mark.parametrize("branches", BRANCHES)
any_reading = pytest.mark.parametrize("reading", ["unread", "read", "held"])


def branching(branches, reading):
    """A net after a forward pass, and what a script does to it between passes."""
    text = "force_backward: true\n" + data("x", 1, 2, 2, 2)
    net = build(text + "".join(times(*entry) for entry in BRANCHES[branches]))
    net.forward()
    held = []

    def look():
        if reading != "unread":
            held[:] = [blob.diff for blob in net.blobs.values()]
        if reading != "held":
            held.clear()

    return net, look


def backward_from(net, start, a, b, end=None):
    net.blobs["a"].diff[...], net.blobs["b"].diff[...] = a, b
    net.backward(start=start, end=end)


def gradient(net):
    """The one number that fills x's diff."""
    (value,) = np.unique(net.blobs["x"].diff)
    return value


@any_branches
@any_reading
@pytest.mark.parametrize("forward_between", [False, True])
def test_backward_from_a_branch_leaves_out_what_another_kept(branches, reading, forward_between):
    net, look = branching(branches, reading)
    for start, a, b, expected in [("b", 0, 1, 10), ("a", 1, 0, 2), ("a", 1, 0, 2)] * 2:
        backward_from(net, start, a, b)
        assert gradient(net) == expected
        look()
        if forward_between:
            net.forward()


@any_branches
@any_reading
def test_a_forward_pass_uses_up_the_diffs_of_an_unfinished_backward_pass(branches, reading):
    net, look = branching(branches, reading)
    names = list(net.layer_dict)
    backward_from(net, "b", 0, 1, end=names[names.index("a") + 1])
    look()
    net.forward()
    look()
    backward_from(net, "a", 1, 0)
    assert gradient(net) == 2


@any_branches
@any_reading
def test_backward_in_pieces_equals_a_whole_pass(branches, reading):
    net, look = branching(branches, reading)
    names = list(net.layer_dict)[::-1]
    cuts = [
        cut for count in (0, 1, 2) for cut in itertools.combinations(range(1, len(names)), count)
    ]
    for scale, cut in enumerate(cuts, 1):
        net.blobs["a"].diff[...] = net.blobs["b"].diff[...] = scale
        for first, stop in itertools.pairwise([0, *cut, len(names)]):
            net.backward(start=names[first], end=names[stop - 1])
            look()
        assert gradient(net) == 12 * scale, cut


@any_reading
def test_a_diff_that_a_script_changed_enters_a_partial_backward_pass(reading):
    net, look = branching("interleaved", reading)
    backward_from(net, "b", 0, 1)
    look()
    net.blobs["b1"].diff[...] = 3
    for _ in range(2):
        backward_from(net, "a", 1, 0)
        assert gradient(net) == 2 + 5 * 3
        look()


@any_reading
def test_the_start_layers_tops_are_used_as_they_are(reading):
    net, look = branching("two layers", reading)
    backward_from(net, "b", 0, 1)
    for _ in range(2):
        look()
        net.backward(start="b1")
        assert gradient(net) == 10
