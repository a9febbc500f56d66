"""The data layers of SegNet, ENet and DeepLab, and their scores."""

import struct

import numpy as np
import pytest
from PIL import Image
from support.layers import assert_close, build, forward, labels, layer_case, named_blobs
from support.peers import needs_caffe, needs_opencv4, run_caffe_python, run_opencv4_python

import caffe

HEIGHT, WIDTH, COUNT = 12, 20, 5
ROWS, COLUMNS = np.mgrid[:HEIGHT, :WIDTH]
#: Every pixel has a label of its own. A picture has it as red, and its own number as blue.
PLACES = (ROWS * WIDTH + COLUMNS).astype(np.uint8)
SECTIONS = {"DenseImageData": "dense_image_data_param", "ImageSegData": "image_data_param"}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PLACES).save("labels.png")
    for index in range(COUNT):
        pixels = np.dstack([PLACES, PLACES // 2, np.full_like(PLACES, index)])
        Image.fromarray(pixels).save(f"{index}.png")
    write_list("".join(f"{index}.png labels.png\n" for index in range(COUNT)))


def write_list(text, encoding="utf-8"):
    with open("list.txt", "wb") as file:
        file.write(text.encode(encoding))


def definition(type="DenseImageData", fields="", transform="", batch=COUNT):
    tops = 'top: "data" top: "label"'
    if type == "ImageSegData":
        tops += ' top: "size"'
        fields += "" if "label_type" in fields else " label_type: PIXEL"
    return (
        f'layer {{ name: "in" type: "{type}" {tops} transform_param {{ {transform} }} '
        f'{SECTIONS[type]} {{ source: "list.txt" batch_size: {batch} {fields} }} }}'
    )


def batches(*arguments, phase=caffe.TRAIN, passes=1, **options):
    """Each top, over some passes."""
    with open("net.prototxt", "w") as file:
        file.write(definition(*arguments, **options))
    caffe.set_random_seed(1)
    net = caffe.Net("net.prototxt", phase)
    tops = [{key: top.copy() for key, top in net.forward().items()} for _ in range(passes)]
    return [np.concatenate([each[key] for each in tops]) for key in net.blobs]


@pytest.mark.parametrize("type", SECTIONS)
def test_only_the_picture_gets_the_mean_and_the_scale(type):
    data, label, *_ = batches(type, "", "mean_value: [1, 2, 3] scale: 0.5", batch=3, passes=2)
    assert data.shape == (6, 3, HEIGHT, WIDTH) and label.shape == (6, 1, HEIGHT, WIDTH)
    assert (2 * data[:, 0, 0, 0] + 1).tolist() == [0, 1, 2, 3, 4, 0]
    assert (label == PLACES).all() and (2 * data[:, 2] + 3 == PLACES).all()


@pytest.mark.parametrize(
    ("type", "fields", "transform"),
    [
        ("DenseImageData", "mirror: true crop_height: 10 crop_width: 18", ""),
        ("DenseImageData", "", "mirror: true crop_size: 10"),
        ("ImageSegData", "", "mirror: true crop_height: 10 crop_width: 18"),
    ],
)
def test_labels_are_cut_and_mirrored_with_their_picture(type, fields, transform):
    data, label, *_ = batches(type, fields, transform, passes=20)
    assert np.array_equal(data[:, 2:], label)
    rows, columns = np.divmod(label.min(axis=(1, 2, 3)), WIDTH)
    assert set(rows) == {0, 1, 2} and set(columns) == set(range(WIDTH - label.shape[3] + 1))
    assert set(label[:, 0, 0, 1] - label[:, 0, 0, 0]) == {-1, 1}


@pytest.mark.parametrize("type", SECTIONS)
def test_crop_size_takes_the_middle_in_test(type):
    _, label, *_ = batches(type, "", "crop_size: 7", phase=caffe.TEST)
    assert (label == PLACES[2:9, 6:13]).all()


def test_a_mean_file_fits_the_whole_picture_or_segnets_crop():
    def mean_file(array):
        with open("mean.binaryproto", "wb") as file:
            file.write(caffe.io.array_to_blobproto(array[None]).SerializeToString())
        return 'mean_file: "mean.binaryproto"'

    whole = mean_file(np.stack([PLACES] * 3).astype(float))
    assert not batches(transform=f"{whole} crop_size: 5 mirror: true")[0][:, 2].any()
    crop = "crop_height: 4 crop_width: 6 mirror: true"
    with pytest.raises(caffe.Error, match=r"the mean file has \(3, 12, 20\)"):
        batches(fields=crop, transform=whole)
    part = np.arange(72.0).reshape(3, 4, 6)
    data, label = batches(fields=crop, transform=mean_file(part))
    assert np.array_equal((data + part)[:, 2:], label)


def test_enets_labels_are_smaller():
    assert (batches(fields="label_divide_factor: 4")[1] == PLACES[::4, ::4]).all()
    data, label = batches(fields="label_divide_factor: 2 new_height: 6 new_width: 10")
    assert data.shape[2:] == (6, 10) and (label == PLACES[::4, ::4]).all()
    data, label = batches(fields="label_divide_factor: 2 crop_height: 4 crop_width: 6")
    assert np.array_equal(label, data[:, 2:, ::2, ::2])
    Image.fromarray(PLACES[:3, :5]).save("labels.png")
    assert (batches(fields="label_divide_factor: 4")[1] == PLACES[:3, :5]).all()


def test_deeplab_pads_with_the_mean_and_the_ignored_label():
    transform = "crop_size: 16 mean_value: 0.5 scale: 2"
    data, label, size = batches("ImageSegData", "ignore_label: -1", transform, phase=caffe.TEST)
    assert size.shape == (COUNT, 1, 1, 2) and (size == [12, 16]).all()
    assert (label[:, 0, :12] == PLACES[:, 2:18]).all() and (label[:, :, 12:] == -1).all()
    assert (data[:, 2, :12] == 2.0 * PLACES[:, 2:18] - 1).all() and not data[:, :, 12:].any()


def test_deeplab_draws_a_scale_for_each_picture():
    _, label, _ = batches("ImageSegData", "", "crop_size: 40 scale_factors: [0.5, 1, 2]", passes=6)
    assert set((label != 255).sum(axis=(1, 2, 3))) == {60, 240, 960}


def test_deeplabs_other_label_types():
    assert (batches("ImageSegData", "label_type: NONE")[1] == 255).all()
    with pytest.raises(caffe.Error, match="Set label_type: PIXEL"):
        batches("ImageSegData", "label_type: IMAGE")
    write_list("0.png 300\n1.png 2\n")
    label = batches("ImageSegData", "label_type: IMAGE", batch=2)[1]
    assert (label[0] == 300).all() and (label[1] == 2).all()


@pytest.mark.live
@needs_opencv4
def test_resizing_is_opencvs():
    script = """
        import cv2, numpy as np
        results = []
        for flags, how in ((1, cv2.INTER_LINEAR), (0, cv2.INTER_NEAREST)):
            image = cv2.imread("0.png" if flags else "labels.png", flags)
            results.append(cv2.resize(image, (33, 7), interpolation=how))
            results.append(cv2.resize(results[-1], (24, 5), interpolation=how))
        np.savez("expected.npz", *results)
    """
    run_opencv4_python(script)
    picture, scaled, label, scaled_label = np.load("expected.npz").values()
    size = "new_height: 7 new_width: 33"
    for ours, theirs in (
        (batches(fields=size), (picture, label)),
        (batches("ImageSegData", size, "scale_factors: 0.75"), (scaled, scaled_label)),
    ):
        assert np.array_equal(ours[0][0], theirs[0].transpose(2, 0, 1))
        assert np.array_equal(ours[1][0, 0], theirs[1])


@pytest.mark.parametrize("kind", ["colour palette", "grey palette", "16 bits", "RGB", "alpha"])
def test_labels_as_tools_save_them(kind):
    expected = PLACES.astype(np.uint16) * 200 if kind == "16 bits" else PLACES
    image = Image.fromarray(expected)
    if kind == "colour palette":
        image.putpalette([value for index in range(256) for value in (index, 7, 255 - index)])
    elif kind == "grey palette":
        image = Image.fromarray(255 - PLACES)
        image.putpalette([255 - index for index in range(256) for _ in range(3)])
    elif kind != "16 bits":
        image = image.convert("RGB" if kind == "RGB" else "LA")
    image.save("labels.png")
    assert (batches()[1] == expected).all()


def test_lists_as_people_write_them():
    Image.open("3.png").save("my photo.png")
    Image.open("labels.png").save("my labels.png")
    lines = ["0.png\tlabels.png ", "", "my photo.png  my labels.png", '"1.png" "my labels.png"']
    write_list("\r\n".join([*lines, "my photo.png\tlabels.png"]), "utf-16")
    assert batches(batch=4)[0][:, 0, 0, 0].tolist() == [0, 3, 1, 3]


@pytest.mark.parametrize("type", SECTIONS)
def test_a_resumed_run_gets_the_same_batches(type):
    data = definition(type, "shuffle: true rand_skip: 3", "mirror: true crop_size: 8", batch=3)
    loss = 'layer { name: "loss" type: "Bias" bottom: "label" top: "loss" loss_weight: 1 }'
    with open("solver.prototxt", "w") as file:
        file.write(
            f'base_lr: 0.1 lr_policy: "fixed" snapshot_prefix: "s" net_param {{{data}{loss}}}'
        )

    def seen(solver, steps):
        tops = []
        for _ in range(steps):
            solver.step(1)
            tops.append(solver.net.blobs["data"].data.copy())
        return np.concatenate(tops)

    solver = caffe.get_solver("solver.prototxt")
    seen(solver, 2)
    solver.snapshot()
    expected = seen(solver, 5)
    resumed = caffe.get_solver("solver.prototxt")
    resumed.restore("s_iter_2.solverstate")
    assert np.array_equal(seen(resumed, 5), expected)
    assert len(set(expected[:, 0, 0, 0])) == COUNT


@pytest.mark.parametrize(
    ("line", "fields", "transform", "message"),
    [
        ("0.png", "", "", "list.txt:2: '0.png' should name a picture"),
        ("0.png gone.png", "", "", "list.txt:2: 'gone.png': there is no file"),
        ("0.png list.txt", "", "", "list.txt:2: 'list.txt': this is not an image"),
        ("0.png 1.png", "", "", "'1.png': this image of labels has colours"),
        ("0.png small.png", "", "", "the labels are 3 high and 4 wide"),
        ("small.png small.png", "", "", "list.txt:2: .* but the first of its batch"),
        ("small.png small.png", "", "crop_size: 5", "less than the crop of 5 by 5"),
        ("", "new_height: 4", "", "set both new_height and new_width"),
        ("", "crop_height: 4 crop_width: 4", "crop_size: 4", "not both"),
        ("", "label_divide_factor: 13", "", "leaves no label"),
        ("", "", "scale_factors: 2", "scale_factors"),
    ],
)
def test_refusals(line, fields, transform, message):
    Image.fromarray(PLACES[:3, :4]).save("small.png")
    write_list(f"0.png labels.png\n{line}")
    with pytest.raises(caffe.Error, match=message):
        batches("DenseImageData", fields, transform)


def test_interp_shrinks_deeplabs_labels_exactly():
    given = labels((1, 1, 321, 321), 256)
    (shrunk,) = forward(layer_case("Interp", "interp_param { shrink_factor: 8 }", [given]))
    assert np.array_equal(shrunk, given[:, :, ::8, ::8])


def test_use_blob_size_asks_for_a_second_bottom():
    fields, bottoms = "interp_param { use_blob_size: true }", [(1, 2, 3, 4), (1, 1, 5, 6)]
    assert forward(layer_case("Interp", fields, bottoms))[0].shape == (1, 2, 5, 6)
    with pytest.raises(caffe.Error, match="needs a second bottom"):
        forward(layer_case("Interp", fields, bottoms[:1]))


def scores_for(predicted, classes=4):
    return np.eye(classes, dtype=np.float32)[predicted].transpose(0, 3, 1, 2)


def test_seg_accuracy_by_hand():
    bottoms = [scores_for([[[0, 0, 1, 2, 2, 3]]]), np.array([[[[0, 0, 0, 1, 2, 255]]]])]
    case = layer_case("SegAccuracy", "seg_accuracy_param { ignore_label: [7, 255] }", bottoms)
    assert_close(forward(case)[0], [[[[3 / 5, (2 / 3 + 0 + 1) / 3, (2 / 3 + 0 + 1 / 2 + 1) / 4]]]])
    with pytest.raises(caffe.Error, match="label 255 at position 5"):
        forward(layer_case("SegAccuracy", "", bottoms))
    ties = [np.zeros((1, 3, 1, 2), np.float32), np.full((1, 1, 1, 2), 2)]
    assert forward(layer_case("SegAccuracy", "", ties))[0].ravel().tolist() == [1, 1, 1]


def test_seg_accuracy_can_count_over_passes_and_resumes():
    whole = layer_case("SegAccuracy", "", [(3, 4, 5, 6), labels((3, 1, 5, 6), 4)])
    parts = [[bottom[index : index + 1] for bottom in whole.bottoms] for index in range(3)]
    state = None
    for part in parts:
        net = build(layer_case("SegAccuracy", "seg_accuracy_param { reset: false }", part))
        if state is not None:
            net.restore_layers(state)
        net.forward()
        state = net.state_of_layers()
    assert_close(named_blobs(net)["y0"].data, forward(whole)[0])


@pytest.mark.parametrize(("fields", "share"), [("", 3 / 6), ("ignore_label: 0", 1 / 4)])
def test_accuracy_counts_void_pixels_as_wrong_as_segnet_does(fields, share):
    bottoms = [scores_for([[[0, 0, 1, 2, 0, 0]]], 3), np.array([[[[0, 0, 1, 1, 3, 255]]]])]
    with pytest.warns(caffe.CaffeWarning, match="label 3 count as wrong"):
        total, each = forward(layer_case("Accuracy", f"accuracy_param {{ {fields} }}", bottoms, 2))
    assert total == share and each.tolist() == [0 if fields else 1, 0.5, 0]


def test_mat_write_saves_a_file_for_each_name(tmp_path):
    write_list("first.jpg\nsecond.jpg\n")
    fields = 'mat_write_param { prefix: "fc8_" source: "list.txt" strip: 4 }'
    case = layer_case("MatWrite", fields, [(1, 2, 3, 5)], tops=0, forced=False)
    net = build(case)
    net.forward()
    net.forward()
    with pytest.raises(caffe.Error, match="only 2 names"):
        net.forward()
    content = (tmp_path / "fc8_second_blob_0.mat").read_bytes()
    assert struct.unpack_from("<4i", content, 160) == (5, 3, 2, 1)
    assert content.endswith(case.bottoms[0].tobytes())
    with pytest.raises(caffe.Error, match="allow_python"):
        build(case, allow_python=False).forward()


@pytest.mark.live
@needs_caffe
def test_scipy_reads_what_mat_write_saves():
    case = layer_case("MatWrite", "", [(2, 3, 5)], tops=0, forced=False)
    forward(case)
    script = "import numpy, scipy.io; numpy.save('x', scipy.io.loadmat('iter_0_blob_0')['data'])"
    run_caffe_python(script)
    assert np.array_equal(np.load("x.npy"), case.bottoms[0][..., None].T)
