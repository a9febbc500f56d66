"""What each release promised and wrote (`tools/record_release.py`) still holds and loads."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import interface, old_snapshots
from support.layers import assert_close

import caffe

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/interface.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.fixture(scope="module")
def today():
    return interface.describe()


def test_the_first_release_is_recorded():
    assert "0.1.0" in [release.name for release in RELEASES]


@each_release
def test_the_public_interface_has_only_grown(release, today):
    for subject, promised in json.loads((release / "interface.json").read_text()).items():
        assert promised
        assert interface.broken(promised, today[subject]) == [], subject


@pytest.mark.parametrize(
    ("function", "is_kept"),
    [
        (lambda a, b=1, *, c=2: None, True),
        (lambda a, b=1, d=0, *, e=0, c=2, **rest: None, True),
        (lambda x, b=1, *, c=2: None, False),
        (lambda a, b=2, *, c=2: None, False),
        (lambda a, d=0, b=1, *, c=2: None, False),
        (lambda a, *, b=1, c=2: None, False),
        (lambda a, /, b=1, *, c=2: None, False),
        (lambda a, b=1, *, c=2, d: None, False),
        (lambda a, b=1: None, False),
        (None, False),
    ],
)
def test_only_optional_arguments_may_be_added(function, is_kept):
    promised = {"f": interface.describe_value(lambda a, b=1, *, c=2: None)}
    assert (not interface.broken(promised, {"f": interface.describe_value(function)})) == is_kept


def test_a_lost_name_value_or_choice_is_noticed():
    promised = {"gone": True, "enum": {"A": 0}, "flag": {"choices": ["a", "b"]}}
    grown = {"gone": True, "new": 1, "enum": {"A": 0, "B": 1}, "flag": {"choices": ["c", "b", "a"]}}
    assert interface.broken(promised, grown) == []
    assert len(interface.broken(promised, {"enum": {"A": 1}, "flag": {"choices": ["a"]}})) == 3


@each_release
@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("run", old_snapshots.RUNS)
def test_a_snapshot_goes_on_to_the_releases_own_weights(release, run, lean, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(release / "snapshots.zip") as archive:
        archive.extractall()
    old_snapshots.write_database()
    # With another seed, the crops and the masks can only come from the snapshot.
    solver = caffe.get_solver(f"{run}.prototxt", lean=lean, random_seed=99)
    (state,) = tmp_path.glob(f"{run}_iter_*.solverstate*")
    solver.restore(state)
    assert solver.iter == old_snapshots.SNAPSHOT_AT
    solver.solve()
    reached = old_snapshots.parameters(solver)
    with np.load(f"{run}.npz") as expected:
        assert list(reached) == list(expected)
        for name, values in reached.items():
            assert_close(values, expected[name], what=name)
