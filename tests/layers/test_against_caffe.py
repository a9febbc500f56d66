"""Random layers and graphs give Caffe 1.0's layer list, blob names, outputs and gradients."""

import pytest
from support import layers
from support.caffe_cases import ask_caffe, check_against, read_recorded
from support.configurations import GENERATORS, configuration
from support.peers import needs_caffe
from support.random_graphs import graph_like_caffe

pytestmark = pytest.mark.filterwarnings("ignore::recaffe.errors.CaffeWarning")

RECORDED = read_recorded()
IN_CAFFE = [name for name, generator in GENERATORS.items() if generator.in_caffe]


def test_every_generator_has_recorded_answers():
    missing = [name for name in IN_CAFFE if f"{name} 0" not in RECORDED]
    assert not missing, "run tools/record_layers.py"


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_answers(name):
    check_against(*RECORDED[name])


def check_live(cases):
    for case, answer in zip(cases, ask_caffe(cases), strict=True):
        check_against(case, answer)


@pytest.mark.live
@needs_caffe
@pytest.mark.parametrize("name", IN_CAFFE)
def test_random_configurations(name):
    check_live([configuration(name, seed) for seed in range(40)])


@pytest.mark.live
@needs_caffe
@pytest.mark.parametrize("start", range(0, 300, 50))
def test_random_graphs(start):
    cases = [graph_like_caffe(seed) for seed in range(start, start + 50)]
    for case, answer in zip(cases, ask_caffe(cases), strict=True):
        # A diff that cancels is 0. What Caffe gives for it is its own rounding noise.
        exact = layers.run(case, layers.exact_backend())
        diffs = {key: layers.largest(exact[key]) for key in exact if key.endswith(".diff")}
        scale = max(diffs.values(), default=0.0)
        answer.results.update((k, exact[k]) for k, size in diffs.items() if size < 1e-12 * scale)
        check_against(case, answer)
