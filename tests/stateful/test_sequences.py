"""Random sequences of calls on random nets, against the oracle of `support.stateful`."""

import collections
import subprocess
import sys

import pytest
from support.peers import ROOT, needs_caffe
from support.stateful import actions, runner


def check(seeds, *flags):
    """Returns how often each action was taken."""
    outcomes = list(runner.run(seeds, *flags))
    faults = [f"seed {each.seed}: {each.fault}" for each in outcomes if each.fault]
    replay = " ".join(["PYTHONPATH=tests python -m support.stateful", *flags, "--show SEED"])
    assert not faults, "\n".join([*faults, f"To replay one: {replay}"])
    counts = sum((collections.Counter(each.counts) for each in outcomes), collections.Counter())
    # An oracle that knew little would pass anything.
    assert counts["firm"] > 5 * (counts["undefined"] + counts["ill-conditioned"])
    return counts


def test_a_few_seeds():
    counts = check(range(40))
    assert {"step", "dnn", *(action.__name__ for action in actions.ACTIONS)} <= set(counts)


def test_a_few_seeds_that_look_at_blobs_late():
    assert check(range(10), "--deploy")["replay"] > 20


@pytest.mark.slow
def test_seeds_in_bfloat16():
    check(range(60), "--bfloat16")


@pytest.mark.slow
def test_many_seeds_that_look_at_blobs_late():
    check(range(10, 310), "--deploy")


@pytest.mark.slow
@pytest.mark.parametrize("first", range(40, 1040, 250))
def test_many_seeds(first):
    check(range(first, first + 250))


@pytest.mark.live
@needs_caffe
def test_caffe_agrees_with_the_oracle():
    check(range(300), "--bvlc")


def test_the_oracle_stands_alone():
    script = (
        "import sys, support.stateful.oracle.net, support.stateful.oracle.solver;"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "tests", text=True)
    assert {"support", "caffe", "recaffe"} & set(modules.split()) == {"support"}
