"""The forms that samples may take, in Python and in the command, and those that are refused."""

import itertools

import lmdb
import numpy as np
import pytest
from PIL import Image
from support.int8_nets import INPUT, MIXED, PLAIN, batches, conv, layer, linear, make

import caffe
from recaffe.cli import main
from recaffe.quantize import samples as intake

GOOD = batches(1)[0]
TWO_INPUTS = INPUT + INPUT.replace("data", "other") + layer("sum", "Eltwise", "data other")


def _refilled(samples):
    array = np.empty_like(samples[0])
    for sample in samples:
        array[...] = sample
        yield array


FORMS = {
    "a generator that fills one array": _refilled,
    "one batch": np.concatenate,
    "one dict": lambda samples: {"data": np.concatenate(samples)},
    "an array of batches": np.stack,
    "dicts of float64": lambda samples: [{"data": x.astype(float)} for x in samples],
    "tuples": lambda samples: zip(samples, strict=True),
    "nested lists": lambda samples: [x.tolist() for x in samples],
}


@pytest.mark.parametrize("form", [*FORMS, "too many for memory"])
def test_each_form_of_the_same_samples_gives_the_same_file(form, tmp_path, monkeypatch):
    files, samples = make(tmp_path, INPUT + conv("a", "data")), batches(5)
    caffe.quantize(*files, samples)
    expected = files.output.read_text()
    if form not in FORMS:
        monkeypatch.setattr(intake, "_IN_MEMORY", 2 * GOOD.nbytes)
    caffe.quantize(*files, FORMS.get(form, iter)(samples))
    assert files.output.read_text() == expected


def test_large_batches_are_cut_up_and_endless_samples_cut_off(tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "_MOST_VALUES", 1000)
    monkeypatch.setattr(intake, "_MOST_BATCHES", 7)
    with pytest.warns(caffe.CaffeWarning, match="only the first 7 samples"):
        report = caffe.quantize(*make(tmp_path, PLAIN), itertools.repeat(GOOD))
    assert (report.calibrated_on, report.kept_out) == (6, 1)


def test_an_output_that_cannot_be_written_is_refused_before_any_sample_is_read(tmp_path):
    files, unreadable = make(tmp_path, PLAIN), map(np.load, [tmp_path / "missing.npy"])
    with pytest.raises(caffe.Error, match="does not exist"):
        caffe.quantize(*files[:2], tmp_path / "no" / "folder", unreadable)
    with pytest.raises(FileNotFoundError, match="missing"):
        caffe.quantize(*files, unreadable)


def test_samples_may_differ_in_size(tmp_path):
    files = make(tmp_path, MIXED)
    samples = [batches(1, (1 + n % 3, 3, 5 + n, 12 - n), n)[0] for n in range(5)]
    assert caffe.quantize(*files, samples).error == pytest.approx(
        files.error(samples[4:]), rel=1e-3
    )


def test_one_picture_serves_for_both_and_the_report_says_so(tmp_path):
    report = caffe.quantize(*make(tmp_path, PLAIN), [GOOD[:1]])
    assert report.kept_out == 0 and "none could be kept out" in str(report)
    assert 1e-3 < report.error < 0.05  # and so its own error has not been "corrected" away


def test_several_inputs_go_by_name_or_in_order(tmp_path):
    files = make(tmp_path, TWO_INPUTS + conv("a", "sum") + conv("b", "other"))
    pairs = [(x, np.abs(x)) for x in batches(5)]
    caffe.quantize(*files, pairs)
    expected = files.ranges()
    caffe.quantize(*files, [{"other": y, "data": x} for x, y in pairs])
    assert files.ranges() == expected and expected["b"][0][0] == 0
    with pytest.raises(caffe.Error, match="give a dict"):
        caffe.quantize(*files, [GOOD])
    with pytest.raises(caffe.Error, match="no array for the input 'other'"):
        caffe.quantize(*files, [{"data": GOOD}])


@pytest.mark.parametrize(
    ("samples", "options", "complaint"),
    [
        ([], {}, "there are no samples"),
        (None, {}, "no samples, and .* has no data layer"),
        (7, {}, "iterable of input batches, not int"),
        ("photos", {}, "not a path"),
        ([GOOD[0]], {}, r"sample 0: .* \(3, 8, 8\). It needs a batch axis"),
        ([GOOD.transpose(0, 2, 3, 1)], {}, "Put the channels first"),
        ([GOOD, GOOD[:, :2]], {}, r"sample 1: the net cannot take .*'a'.* 3 channels"),
        ([GOOD] * 6 + [GOOD[..., :7]], {}, r"sample 6: the net cannot take .*'fc'"),
        ([GOOD] * 4 + [GOOD * np.nan], {}, "sample 4: .* NaN"),
        ([GOOD.astype(float) * 1e60], {}, "sample 0: .* infinity"),
        ([GOOD[:0]], {}, "is empty"),
        (["photo.png"], {}, "real numbers"),
        ([{"date": GOOD}], {}, "Did you mean 'data'"),
        ([np.sign(GOOD) * 3e38], {}, "layer 'b'.* 'a' holds NaN or infinity"),
        ([GOOD], {"calibration": "kl"}, "mse or minmax"),
        ([GOOD], {"max_error": float("nan")}, "max_error must be"),
    ],
)
def test_a_mistake_is_named_and_the_output_is_left_alone(samples, options, complaint, tmp_path):
    files = make(tmp_path, PLAIN)
    files.output.write_text("earlier")
    with pytest.raises(caffe.Error, match=complaint):
        caffe.quantize(*files, samples, **options)
    assert files.output.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 3


def test_the_inputs_are_not_overwritten_and_a_net_needs_a_product(tmp_path):
    files = make(tmp_path, PLAIN)
    for output in files[:2]:
        with pytest.raises(caffe.Error, match="would overwrite"):
            caffe.quantize(*files[:2], output, [GOOD])
    with pytest.raises(caffe.Error, match="no Convolution or InnerProduct"):
        caffe.quantize(*make(tmp_path, INPUT + layer("y", "ReLU", "data")), [GOOD])


def _command(files, *words):
    flags = ["-model", files.prototxt, "-weights", files.weights, "-output", files.output]
    return main(["quantize", *map(str, [*flags, *words])])


@pytest.fixture
def pictures(tmp_path):
    """Five of 10 by 12, as RGB. The last is in a folder of its own."""
    pixels = np.random.default_rng(0).integers(0, 256, (5, 10, 12, 3), np.uint8)
    (tmp_path / "pics" / "more").mkdir(parents=True)
    names = ["0.png", "1 b.PNG", "2.bmp", "3.png", "more/4.png"]
    for name, picture in zip(names, pixels, strict=True):
        Image.fromarray(picture).save(tmp_path / "pics" / name)
    (tmp_path / "pics" / "._0.png").write_text("what a Mac leaves")
    (tmp_path / "pics" / "list.txt").write_text("".join(f"{name} 1\r\n" for name in names))
    return pixels.transpose(0, 3, 1, 2)[:, None].astype(np.float32)


def test_the_command_preprocesses_pictures_as_its_flags_say(
    tmp_path, pictures, capsys, monkeypatch
):
    files, folder = make(tmp_path, INPUT + conv("a", "data")), tmp_path / "pics"
    mean = np.float32([10, 100, 200]).reshape(3, 1, 1)
    image = np.arange(360, dtype=np.float32).reshape(1, 3, 10, 12)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mean").write_bytes(caffe.io.array_to_blobproto(image).SerializeToString())
    centre = np.s_[..., 1:9, 2:10]
    cases = {
        "-keep_size -rgb -mean_value 10,100,200 -scale 1/4": (pictures - mean) / 4,
        "-resize 10,12 -mean_value 10,100,200": (pictures[:, :, ::-1] - mean)[centre],
        "-mean_file mean": (pictures[:, :, ::-1] - image)[centre],
        "-shape data=1,3,10,12 -limit 2": pictures[[0, 2], :, ::-1],
    }
    for (flags, samples), source in zip(
        cases.items(), [folder, folder / "list.txt"] * 2, strict=True
    ):
        report = caffe.quantize(*files, samples)
        expected = files.output.read_text()
        assert _command(files, "-images", source, *flags.split()) == 0
        assert files.output.read_text() == expected
        assert capsys.readouterr().out == f"{report}\n"


def test_the_command_names_what_is_wrong(tmp_path, pictures, capsys):
    files, folder = make(tmp_path, PLAIN), tmp_path / "pics"
    (folder / "2.bmp").write_text("not a picture")
    (tmp_path / "empty").mkdir()
    for words, status, complaint in [
        ([], 1, "no samples"),
        (["-rgb"], 2, "-rgb goes with -images"),
        (["-images", folder], 1, "2.bmp: this is not an image"),
        (["-images", tmp_path / "empty"], 1, "no pictures"),
        (["-images", folder, "-mean_value", "1,2"], 1, "2 mean_values"),
        (["-images", folder, "-scale", "1/0"], 2, "-scale"),
        (["-images", folder, "-resize", "4"], 1, "too small"),
    ]:
        assert _command(files, *words) == status
        assert complaint in capsys.readouterr().err
    assert not files.output.exists()


def test_a_net_reads_its_own_data_layer_or_takes_samples_in_its_place(
    tmp_path, capsys, monkeypatch
):
    pixels = np.random.default_rng(0).integers(0, 256, (10, 3, 8, 8), np.uint8)
    monkeypatch.chdir(tmp_path)
    with lmdb.open("db") as database, database.begin(write=True) as transaction:
        for index, image in enumerate(pixels):
            datum = caffe.io.array_to_datum(image, index % 5)
            transaction.put(b"%d" % index, datum.SerializeToString())
    source = 'data_param { source: "db" backend: LMDB batch_size: 2 }'
    text = layer("data", "Data", "", f'top: "label" {source} transform_param {{ scale: 0.25 }}')
    text += conv("a", "data") + linear("fc", "a") + layer("right", "Accuracy", "fc label")
    files = make(tmp_path, text + layer("loss", "SoftmaxWithLoss", "fc label"))
    assert _command(files, "-iterations", 5, "-max_error", "50%") == 0
    assert "Output fc: error" in capsys.readouterr().out
    expected = files.output.read_text()
    caffe.quantize(*files, pixels / 4)
    assert files.output.read_text() == expected
    found, wanted = (files.net(precision).forward()["loss"] for precision in ("int8", "float32"))
    assert found != wanted and found == pytest.approx(wanted, rel=0.05)
