"""Every layer and random graphs on a simulated GPU, against the reference backend."""

import functools
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

from support import layers  # noqa: E402
from support.configurations import GENERATORS, configuration  # noqa: E402
from support.random_graphs import wild_graph  # noqa: E402
from support.simulated_gpu import simulated_gpu  # noqa: E402

from recaffe.settings import settings  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::recaffe.errors.CaffeWarning")
both_kinds = pytest.mark.parametrize("kind", ["CUDA", "MPS"])


@functools.cache
def operator_table() -> dict[str, str]:
    """The entry of each ATen operator in the table that PyTorch generates its dispatcher from."""
    import torchgen

    path = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    entries = path.read_text().split("\n- func: ")[1:]
    return {entry.partition("(")[0]: entry for entry in entries}


def is_implemented(name: str, kind: str) -> bool:
    entry = operator_table()[name]
    lines = dict(line.strip().partition(": ")[::2] for line in entry.splitlines()[1:])
    keys = {key for line in lines for key in line.split(", ")}
    if kind in keys or any(key.startswith("Composite") for key in keys):
        return True
    if "structured_delegate" in lines:
        return is_implemented(lines["structured_delegate"], kind)
    if "ufunc_inner_loop:" in lines:
        return kind == "CUDA"
    return "dispatch:" not in lines


def check(case: layers.Case, kind: str, compare: bool = True) -> None:
    with simulated_gpu(like_mps=kind == "MPS") as gpu:
        results = layers.run(case)
        layers.check_lean(case)
    if compare:
        layers.assert_same(results, layers.run(case, layers.exact_backend()), case)
    names = {operator.name().removeprefix("aten::") for operator in gpu.operators}
    assert not {name for name in names if not is_implemented(name, kind)}


@both_kinds
@pytest.mark.parametrize("name", GENERATORS)
def test_each_layer(name, kind):
    check(configuration(name, int(kind == "MPS")), kind, compare=not GENERATORS[name].draws)


@both_kinds
@pytest.mark.parametrize("seed", range(4))
def test_random_graphs(seed, kind):
    check(wild_graph(seed, draws=False), kind)


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 25))]
)
def test_random_graphs_follow_the_mode(seed, lean):
    case = wild_graph(seed, draws=False)
    expected = layers.run(case, layers.exact_backend(), lean=lean)
    net = layers.build(case, lean=lean)
    start = layers.starting_values(case, net)
    with simulated_gpu() as gpu:
        for backend in (None, gpu.backend, None, gpu.backend):
            settings.backend = backend
            layers.put(net, start)
            net.clear_param_diffs()
            layers.assert_same(layers.both_passes(case, net), expected, case)


@pytest.mark.slow
@both_kinds
@pytest.mark.parametrize("name", GENERATORS)
def test_many_configurations(name, kind):
    for seed in range(2, 22):
        check(configuration(name, seed), kind, compare=not GENERATORS[name].draws)


@pytest.mark.slow
@both_kinds
def test_many_graphs(kind):
    for seed in range(4, 80):
        check(wild_graph(seed, force_backward=seed % 3 == 0, draws=False), kind)


def test_the_table_knows_what_a_device_lacks():
    assert is_implemented("cudnn_convolution", "CUDA")
    assert not is_implemented("cudnn_convolution", "MPS")
