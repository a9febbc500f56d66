"""However layers overwrite, alias and weigh blobs, backward gives the true gradient."""

import pytest
from support.layers import check_backends_agree, check_gradients, check_second_pass
from support.random_graphs import wild_graph

pytestmark = pytest.mark.filterwarnings("ignore::recaffe.errors.CaffeWarning")

SEEDS = [
    *(range(start, start + 5) for start in range(0, 20, 5)),
    *(pytest.param(range(n, n + 20), marks=pytest.mark.slow) for n in range(20, 400, 20)),
]


@pytest.mark.parametrize("seeds", SEEDS, ids=str)
def test_gradients_of_parameters_and_inputs(seeds):
    for seed in seeds:
        case = wild_graph(seed, force_backward=seed % 2 == 0)
        check_gradients(case)
        check_second_pass(case)


@pytest.mark.parametrize("seeds", SEEDS, ids=str)
def test_gradients_in_a_lean_net(seeds):
    for seed in seeds:
        check_gradients(wild_graph(seed), lean=True)


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("seeds", SEEDS, ids=str)
def test_default_backend_agrees_with_the_reference(seeds, lean):
    for seed in seeds:
        check_backends_agree(wild_graph(seed, draws=False), lean=lean)
