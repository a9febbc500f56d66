"""The forks' layers for text, faces, video and flow, against PyTorch and worked examples."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.layers import (
    assert_close,
    assert_same,
    both_passes,
    build,
    check_backends_agree,
    check_gradients,
    check_layer,
    exact_backend,
    forward,
    layer_case,
    named_blobs,
    output_gradients,
    put,
    run,
    starting_values,
)
from support.opencv import opencv_outputs
from support.peers import needs_opencv4
from support.text_and_video_cases import (
    CLASSES,
    CLIP,
    DIFFERENTIABLE,
    IMAGE,
    MARGINS,
    OTHERS,
    STEPS,
    TEXTS,
    correlation,
    margin,
    one,
)

import caffe

torch = pytest.importorskip("torch")
F = torch.nn.functional
CASES = DIFFERENTIABLE | OTHERS


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients(name):
    check_gradients(DIFFERENTIABLE[name])


@pytest.mark.parametrize(
    "name",
    [name if name == "Lstm" else pytest.param(name, marks=pytest.mark.slow) for name in CASES],
)
def test_backends_repeated_passes_and_lean_nets(name):
    check_layer(CASES[name], gradients=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_on_a_simulated_gpu(name):
    from support.simulated_gpu import simulated_gpu

    with simulated_gpu():
        results = run(CASES[name])
    assert_same(results, run(CASES[name], exact_backend()), CASES[name])


@pytest.mark.live
@needs_opencv4
@pytest.mark.parametrize(
    "case",
    [
        correlation("kernel_size: 1 max_displacement: 2 pad: 2 stride_2: 2"),
        correlation("kernel_size: 3 max_displacement: 1 pad: 2 stride_1: 2"),
        one("FlowWarp", "flow_warp", "fill_value: ZERO", IMAGE, (2, 2, 5, 6)),
        one("Resample", "resample", "type: NEAREST factor: 2", IMAGE),
    ],
    ids=["Correlation", "Correlation/patches", "FlowWarp", "Resample"],
)
def test_flownets_layers_give_opencvs_answer(case, tmp_path):
    model, weights = tmp_path / "net.prototxt", tmp_path / "net.caffemodel"
    model.write_text(case.text)
    build(case).save(weights)
    (theirs,) = opencv_outputs(model, weights, case.inputs, ["layer"], tmp_path)
    assert_close(forward(case)[0], theirs, 1e-5)


def compare(case, function, slopes=None):
    """The top and all gradients are those of `function` of the bottoms and parameters.

    `slopes` is differentiated in its place, where backward is not the top's gradient.
    """
    net = build(case, exact_backend())
    given = {key: torch.tensor(x) for key, x in starting_values(case, net).items()}
    given = {
        k: x.double().requires_grad_() if x.is_floating_point() else x for k, x in given.items()
    }
    results = both_passes(case, net)
    assert_close(results["y0"], function(*given.values()).detach(), 1e-6)
    dy = torch.tensor(output_gradients(case, net)["y0"]).double()
    (slopes or function)(*given.values()).backward(dy)
    for key, x in given.items():
        if x.grad is not None:
            assert_close(results[f"{key}.diff"], x.grad, 1e-6, key)


def lstm(x, wx, wh, b, limit=math.inf):
    h = c = x.new_zeros(x.shape[1], wh.shape[1])
    steps = []
    for row in x:
        gates = row @ wx.T + h @ wh.T + b
        gates.register_hook(lambda slope: slope.clamp(-limit, limit))
        i, f, o, g = gates.chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        steps.append(h := o.sigmoid() * c.tanh())
    return torch.stack(steps)


def warp(x, flow):
    height, width = x.shape[2:]
    across, down = flow[:, 0] + torch.arange(width), flow[:, 1] + torch.arange(height)[:, None]
    grid = torch.stack([across / (width - 1), down / (height - 1)], 3) * 2 - 1
    inside = (across >= 0) & (across < width) & (down >= 0) & (down < height)
    return F.grid_sample(x, grid, padding_mode="border", align_corners=True) * inside[:, None]


def correlate(a, b, kernel, reach, pad, stride=1, step=1, term=torch.mul):
    a, b = F.pad(a, [pad] * 4), F.pad(b, [pad] * 4)
    shifts = [shift for shift in range(-reach, reach + 1) if shift % step == 0]
    planes = [term(a, b.roll((-i, -j), (2, 3))).mean(1) for i in shifts for j in shifts]
    return F.avg_pool2d(torch.stack(planes, 1)[..., reach:-reach, reach:-reach], kernel, stride)


def dense_block(x, *blobs, trains=True):
    def unit(x, filters, first):
        scale, shift, mean, variance = (each.ravel() for each in blobs[first : first + 8 : 2])
        stored = [(each / blobs[-1]).detach() for each in (mean, variance)]
        x = F.batch_norm(x, *stored, scale, shift, trains).relu()
        return F.conv2d(x, blobs[filters], padding="same")

    for i in (0, 1):
        y = unit(x, i, 2 + i) if len(blobs) == 11 else unit(unit(x, 10 + i, 2 + i), i, 12 + i)
        x = torch.cat([x, y], 1)
    return x


def resized(size, mode):
    return lambda x: F.interpolate(x, size, mode=mode, antialias=True)


_C3D = {"stride": (2, 1, 1), "padding": (0, 1, 1)}
IN_PYTORCH = {
    "Transpose": lambda x: x.permute(3, 0, 2, 1),
    "Reverse": lambda x: x.flip(1),
    "Flip": lambda x: x.flip(2, 3),
    "Padding": lambda x: F.pad(x, [2, 1, 2, 1]),
    "Padding/crop": lambda x: x[..., 1:, 1:],
    "AutoCrop": lambda x, w, b: F.conv2d(x, w, b, padding=1),
    "Lstm": lstm,
    "Lstm/clipped": lambda *given: lstm(*given, limit=0.05),
    "Normalize/faces": lambda x: x / (x.square().sum(1, keepdim=True) + 1e-6).sqrt(),
    "DenseBlock": dense_block,
    "DenseBlock/bottlenecks": dense_block,
    "DenseBlock/stored": lambda *given: dense_block(*given, trains=False),
    "Convolution3D": lambda x, w, b: F.conv3d(x, w, b.ravel(), **_C3D),
    "Deconvolution3D": lambda x, w, b: F.conv_transpose3d(x, w, b.ravel(), **_C3D),
    "NdConvolution": lambda x, w, b: F.conv3d(x, w, b, **_C3D),
    "Pooling3D": lambda x: F.max_pool3d(x, (3, 2, 2), (1, 2, 2), ceil_mode=True),
    "NdPooling": lambda x: F.max_pool3d(x, (3, 2, 2), (1, 2, 2), ceil_mode=True),
    "Pooling3D/mean": lambda x: F.avg_pool3d(x, (2, 3, 3), 1, (0, 1, 1)),
    "Resample": resized((10, 12), "bilinear"),
    "Resample/shrink": resized((4, 6), "bilinear"),
    "Resample/cubic": resized((10, 12), "bicubic"),
    "Resample/nearest": lambda x, like: F.interpolate(x, like.shape[2:], mode="nearest-exact"),
    "ChannelNorm": lambda x: x.norm(dim=1, keepdim=True),
    "FlowWarp": warp,
    "Correlation": lambda a, b: correlate(a, b, 1, 3, 3, step=2),
    "Correlation/patches": lambda a, b: correlate(a, b, 3, 1, 2, stride=2),
    "Correlation/subtract": lambda a, b: correlate(a, b, 1, 1, 0, term=lambda a, b: abs(a - b)),
}


@pytest.mark.parametrize("name", IN_PYTORCH)
def test_the_answer_and_gradients_are_pytorchs(name):
    compare(CASES[name], IN_PYTORCH[name])


@pytest.mark.parametrize(("name", "steps", "blank"), [("WarpCTCLoss", 6, 0), ("CtcLoss", 5, 3)])
def test_ctc_reports_the_mean_and_descends_the_sum(name, steps, blank):
    def total(x, texts):
        kept = texts != blank
        logs, lengths = x[:steps].log_softmax(2), torch.full((3,), steps)
        return F.ctc_loss(logs, texts[kept], lengths, kept.sum(1), blank, "sum")

    compare(CASES[name], lambda *given: total(*given) / 3, total)


def test_a_text_too_long_for_its_steps_counts_for_nothing():
    case = layer_case("WarpCTCLoss", "", [(3, 2, 4), TEXTS[:2]])
    with pytest.warns(caffe.CaffeWarning, match="need more than the 3 steps"):
        results = both_passes(case, build(case))
    (alone,) = forward(layer_case("WarpCTCLoss", "", [case.bottoms[0][:, 1:], TEXTS[1:2]]))
    assert_close(results["y0"], alone / 2)
    assert not results["x0.diff"][:, 0].any() and results["x0.diff"][:, 1].all()


def test_greedy_decoding_and_its_scores():
    scores = np.eye(4, dtype=np.float32)[np.array([[1, 1, 0, 1, 2], [3, 0, 0, 2, 2], [0] * 5]).T]
    (read,) = forward(layer_case("CTCGreedyDecoder", "", [scores]))
    assert read[..., 0, 0].tolist() == [[1, 1, 2, -1, -1], [3, 2, -1, -1, -1], [-1] * 5]
    fields = "ctc_merge_repeated: false blank_index: -1"
    (read,) = forward(one("CTCGreedyDecoder", "ctc_decoder", fields, scores))
    assert read[1].ravel().tolist() == [0, 0, 2, 2, -1]
    (rates,) = forward(layer_case("CTCGreedyDecoder", "", [scores, TEXTS]))
    assert_close(rates.ravel(), [1 - 0.5 / 3, 2 / 3])
    (exact,) = forward(layer_case("LabelsequenceAccuracy", "", [scores.swapaxes(0, 1), TEXTS]))
    assert_close(exact, 2 / 3)


def test_a_dense_block_adds_to_its_statistics():
    case = CASES["DenseBlock"]
    net = build(case)
    before, after, x = starting_values(case, net), both_passes(case, net), case.bottoms[0]
    sums = {6: x.mean((0, 2, 3), keepdims=True), 8: x.var((0, 2, 3), ddof=1, keepdims=True), 10: 1}
    for index, added in sums.items():
        assert_close(after[f"layer/{index}"], 0.1 * before[f"layer/{index}"] + added)


def test_eval_detection_counts_hits_and_misses():
    grid = np.zeros((2, 2, 7, 2, 2), np.float32)
    grid[:, :, 4] = -20
    # In image 1: a box, its weaker twin, one of the same class elsewhere, and one of class 0.
    for anchor, row, column, objectness, label in [
        (0, 0, 1, 3, 1),
        (1, 0, 1, 2, 1),
        (0, 1, 0, 1, 1),
    ]:
        grid[1, anchor, [4, 5 + label], row, column] = objectness, 30
    grid[1, 1, [4, 5], 1, 1] = 0, 30
    truth = np.array([[1, 2, 0, 0.5, 0, 1, 0.5, 0], [0, 1, 0, 0, 0, 1, 1, 0]], np.float32)
    fields = "side: 2 num_class: 2 num_object: 2 biases: [1, 1, 1, 1]"
    bottoms = grid.reshape(2, 14, 2, 2), truth[None, None]
    first, second, third = torch.tensor([3.0, 2, 1]).sigmoid().tolist()
    rows = [[0, 0.5, 0, 1], [1, first, 1, 0], [1, second, 0, 1], [1, third, 0, 1]]
    for more, kept in {"": rows, "nms: 0.4": rows[:2] + rows[3:]}.items():
        (top,) = forward(one("EvalDetection", "eval_detection", f"{fields} {more}", *bottoms))
        assert top[0].tolist() == [1] + [0] * 33
        assert_close(top[1], np.pad([0, 1, *np.ravel(kept)], (0, 32 - 4 * len(kept))))


def test_the_indicator_starts_every_stream():
    case = one("ContinuationIndicator", "continuation_indicator", "time_step: 3 batch_size: 2")
    assert forward(case)[0].tolist() == [[0, 0], [1, 1], [1, 1]]


@pytest.mark.parametrize("name", ["Lstm", "Lstm/clipped"])
def test_an_lstm_carries_nothing_from_passes_of_other_sizes(name):
    net = build(CASES[name])
    for shape in [STEPS, (2, 5, 4), (7, 1, 4), STEPS]:
        case = replace(CASES[name], inputs={"x0": CASES[name].random("x", shape)})
        named_blobs(net)["x0"].reshape(shape)
        put(net, case.inputs)
        for blob in net.layers[-1].blobs:
            blob.diff[...] = 0
        results, expected = both_passes(case, net), both_passes(case, build(case, exact_backend()))
        for key, values in expected.items():
            assert_close(results[key], values, what=key)


def with_margin(x, labels, w, m, share=1 / (1 + 3 / 1.5**2)):
    """From the angle itself, as the papers state it."""
    lengths = x.norm(dim=1) * w[labels].norm(dim=1)
    theta = ((x * w[labels]).sum(1) / lengths).acos()
    k = (m * theta / math.pi).floor().detach()
    assert set(k.tolist()) == set(range(m))
    change = lengths * ((-1) ** k * (m * theta).cos() - 2 * k - theta.cos())
    return x @ w.T + share * F.one_hot(labels) * change[:, None]


@pytest.mark.parametrize("m", [1, 2, 3, 4])
def test_large_margins(m):
    case = margin("LargeMarginInnerProduct", MARGINS[m - 1])
    compare(case, lambda x, labels, w: with_margin(x, labels, w, m))


@pytest.mark.parametrize("m", [2, 3, 4])
def test_sphereface_normalises_its_weights_and_its_margins_gradient(m):
    case = margin("MarginInnerProduct", MARGINS[m - 1])
    net = build(case, exact_backend())
    x, labels, w = map(torch.tensor, starting_values(case, net).values())
    x, w = x.double().requires_grad_(), F.normalize(w.double())
    results, dy = both_passes(case, net), torch.tensor(output_gradients(case, net)["y0"]).double()
    assert_close(results["layer/0"], w, 1e-6)
    assert_close(results["y0"], with_margin(x, labels, w, m).detach(), 1e-6)
    assert_close(results["layer/0.diff"], dy.T @ x.detach(), 1e-6)
    own = F.one_hot(labels)
    (true,) = torch.autograd.grad((with_margin(x, labels, w, m, share=1) * own).sum(), x)
    a_and_b = torch.linalg.solve(torch.stack([w[labels], x.detach()], 2), true)
    share = (dy * own).sum(1, keepdim=True) / (1 + 3 / 1.5**2)
    expected = dy @ w + share * (true / a_and_b.norm(dim=1, keepdim=True) - w[labels])
    assert_close(results["x0.diff"], expected, 1e-6)


def test_lambda_falls_with_each_pass_and_resumes():
    case = margin("MarginInnerProduct", "DOUBLE", tops=2)
    first, second = build(case), build(case)

    def next_lambda(net):
        net.forward()
        return named_blobs(net)["y1"].data.item()

    assert_close(next_lambda(first), 3 / 1.5**2)
    second.restore_layers(first.state_of_layers())
    assert_close([next_lambda(second) for _ in range(4)], [3 / 2**2, 3 / 2.5**2, 3 / 3**2, 0.25])


def test_centres_move_towards_their_features():
    case = OTHERS["CenterLoss"]
    results = both_passes(case, build(case))
    offsets = case.bottoms[0] - results["layer/0"][CLASSES]
    assert_close(results["y0"], F.mse_loss(torch.tensor(offsets), torch.zeros(offsets.shape)))
    moves = [-offsets[label == CLASSES].sum(0) / (1 + sum(label == CLASSES)) for label in range(3)]
    assert_close(results["layer/0.diff"], moves)
    check_backends_agree(case)


def test_resample_swaps_its_half_steps_as_flownet_does():
    ramp = np.arange(4, dtype=np.float32).reshape(1, 1, 1, 4)
    (y,) = forward(one("Resample", "resample", "height: 1 width: 8", ramp))
    assert_close(y.ravel(), [0, 0.5, 1, 1.5, 2, 2.5, 3, 3])


def test_flow_that_leaves_the_image_gets_the_fill_value():
    flow = np.array([[np.nan, np.inf, 1.5], [0, 0, 0]], np.float32).reshape(1, 2, 1, 3)
    case = one("FlowWarp", "flow_warp", "fill_value: NOT_A_NUMBER", (1, 1, 1, 3), flow)
    assert np.isnan(forward(case)[0]).all()


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        (one("Transpose", "transpose", "dim: [1, 0]", IMAGE), "must list each axis"),
        (one("Lstm", "lstm", "num_output: 2", (6, 4)), r"needs the shape \(T, N"),
        (one("Lstm", "lstm", "num_output: 2 batch_size: 2", STEPS), "batch_size = 2"),
        (layer_case("WarpCTCLoss", "", [STEPS, TEXTS + 1]), "label 4 at position 3"),
        (layer_case("WarpCTCLoss", "", [STEPS, TEXTS[:2]]), "a row for each of 3"),
        (one("CtcLoss", "ctc_loss", "alphabet_size: 5", STEPS, TEXTS), "alphabet_size is 5"),
        (one("CenterLoss", "center_loss", "num_output: 2", (24, 2), CLASSES), "label 2"),
        (one("Convolution3D", "convolution3d", "group: 3", CLIP), "does not read `group`"),
        (one("Resample", "resample", "type: AREA factor: 2", IMAGE), "NEAREST, LINEAR or CUBIC"),
        (layer_case("FlowWarp", "", [IMAGE, IMAGE]), r"needs the shape \(2, 2, 5, 6\)"),
        (correlation("kernel_size: 1 max_displacement: 3"), "do not fit"),
        (correlation("kernel_size: 1 max_displacement: 1 do_abs: true"), "do_abs"),
    ],
)
def test_refusals(case, complaint):
    with pytest.raises(caffe.Error, match=f"layer 'layer'.*{complaint}"):
        forward(case)
