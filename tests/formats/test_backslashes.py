"""Windows paths in prototxts. Elsewhere a backslash is a letter of a name, which serves as well."""

import os
from pathlib import Path

import pytest

import caffe
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.text import parse

pytestmark = pytest.mark.usefixtures("_in_own_folder")


@pytest.fixture
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create(name, content=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content, encoding="utf-8")


def read(field, typed, path=None):
    solver = pb.SolverParameter()
    faults = parse(f'{field}: "{typed}"', solver, path).faults
    return faults[0].cause if faults else getattr(solver, field)


@pytest.mark.filterwarnings("ignore:.*not UTF-8")
@pytest.mark.parametrize(
    "typed", [r"t2\train", r"Users\José\data", r"runs\101\net", r"a\\b\new", r"x\2019\x41"]
)
def test_a_path_that_exists_as_typed_is_taken_so(typed):
    assert read("net", typed) != typed
    create(os.path.join("models", typed))
    assert read("net", typed, "models/solver.prototxt") == typed
    create(typed)
    assert read("net", typed) == typed
    assert read("weights", f"{typed}, {typed}") == [f"{typed}, {typed}"]
    assert read("lr_policy", typed) != typed


def test_deliberate_escapes_keep_their_meaning():
    create(r"a\\b")
    assert read("net", r"a\\b") == r"a\b"
    create("aAb")
    create(r"a\101b")
    assert read("net", r"a\101b") == "aAb"
    assert read("snapshot_prefix", r"Jos\303\251/run") == "José/run"


def test_a_share_is_taken_as_typed_without_a_look(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(os.path, "exists")
        found = read("net", r"\\nas\team\net.prototxt")
    assert found == r"\\nas\team\net.prototxt"


def test_a_solver_trains_from_and_into_typed_paths():
    create(r"t2\new/keep")
    create(
        r"t2\train.prototxt",
        """layer { name: "x" type: "DummyData" top: "x" loss_weight: 1
        dummy_data_param { shape { dim: 1 } } }""",
    )
    create("solver.prototxt", r'net: "t2\train.prototxt" snapshot_prefix: "t2\new/run" base_lr: 1')
    caffe.get_solver("solver.prototxt").snapshot()
    assert os.path.exists(r"t2\new/run_iter_0.solverstate")
    assert list(caffe.Net("t2\train.prototxt", caffe.TEST).blobs) == ["x"]


@pytest.mark.skipif(os.name != "nt", reason="only Windows has a code page for paths")
def test_a_path_may_be_in_the_code_page():
    name = b"\x8a\xe9".decode("mbcs")
    create(
        name + r"\net.prototxt",
        'layer { name: "x" type: "Input" top: "x" input_param { shape {} } }',
    )
    for separator in ("/", "\\"):
        Path("solver.prototxt").write_text(
            f'net: "{name}{separator}net.prototxt" base_lr: 1', "mbcs"
        )
        assert list(caffe.get_solver("solver.prototxt").net.blobs) == ["x"]


def test_a_missing_path_says_what_became_of_its_backslashes():
    create("solver.prototxt", r'net: "t2\train.prototxt" base_lr: 1')
    with pytest.raises(caffe.Error, match=r"holds a tab, since .* \\t stands for one"):
        caffe.get_solver("solver.prototxt")
    assert r"'\d' is not an escape" in read("net", r"t2\data")
    assert "A backslash hides the quote" in read("net", "t2\\")
