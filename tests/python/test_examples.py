"""Each script in examples/ runs and does what it says."""

import contextlib
import io
import re
import runpy
import warnings
from pathlib import Path

import pytest

import caffe
from recaffe.layer import registry

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """What each example prints, when they are run in one folder."""
    first = EXAMPLES / "write_and_train.py"
    results = {}
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        patch.chdir(tmp_path_factory.mktemp("examples"))
        patch.syspath_prepend(EXAMPLES)
        warnings.simplefilter("ignore", caffe.CaffeWarning)  # about fine-tuning's new layer
        for path in [first, *sorted(set(EXAMPLES.glob("*.py")) - {first})]:
            with contextlib.redirect_stdout(io.StringIO()) as output:
                runpy.run_path(str(path), run_name="__main__")
            results[path.stem] = output.getvalue()
    del registry["HuberLoss"]
    return results


def figure(text, label):
    return float(re.search(rf"{label}: (\S+)", text)[1])


def test_the_net_written_with_net_spec_learns(printed):
    assert figure(printed["write_and_train"], "60 steps") < 0.05


def test_the_image_is_classified(printed):
    assert figure(printed["classify"], "vertical") > 0.9


def test_fine_tuning_learns_and_leaves_the_frozen_layer_alone(printed):
    assert figure(printed["fine_tune"], "loss") < 0.05
    assert figure(printed["fine_tune"], "filter") == 0


def test_the_convolution_gives_what_the_inner_product_gave(printed):
    assert "5 x 5" in printed["net_surgery"]
    assert figure(printed["net_surgery"], "corner") < 1e-5


def test_the_python_loss_ignores_the_outliers(printed):
    assert printed["python_loss"] == "y = 2.0 x + 1.0\n"


def test_gradient_ascent_makes_an_image_of_the_class(printed):
    assert figure(printed["gradient_ascent"], "falling") > 0.9
