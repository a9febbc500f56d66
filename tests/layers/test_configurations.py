"""Random configurations of every stock layer: true gradients, and the same on every backend."""

import pytest
from support import layers
from support.configurations import GENERATORS, configuration

pytestmark = pytest.mark.filterwarnings("ignore::recaffe.errors.CaffeWarning")


def check(name: str, seed: int) -> None:
    case, generator = configuration(name, seed), GENERATORS[name]
    if generator.tolerance is not None:
        layers.check_gradients(case, generator.tolerance)
    layers.check_second_pass(case)
    layers.check_lean(case)
    if not generator.draws:
        layers.check_backends_agree(case)
        layers.check_in_place(case)


@pytest.mark.parametrize("name", GENERATORS)
def test_a_few_configurations(name):
    for seed in range(3):
        check(name, seed)


@pytest.mark.slow
@pytest.mark.parametrize("name", GENERATORS)
def test_many_configurations(name):
    for seed in range(3, 40):
        check(name, seed)
