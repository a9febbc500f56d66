"""ONNX's own tests of single nodes: each passes, or is refused by name."""

import collections
import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.onnx_models import forward, imported, opened

import caffe
import recaffe.importer.rules  # noqa: F401 (registers them)
from recaffe.importer.nodes import rules

#: Its tests are of opset 1, which is refused.
NEVER_PASSING = {"Not"}


def outcome(made, inputs, expected, folder, layers):
    """Gives "passed", "needs layers" or "refused". What `inputs` lacks is constant."""
    try:
        report = imported(made, folder, layers=layers)
    except caffe.Error as error:
        named = any(f"({node.op_type})" in str(error) for node in made.graph.node)
        is_refusal = named and "cannot be written" in str(error)
        if not (is_refusal or ": its input '" in str(error) or "its opset" in str(error)):
            raise AssertionError(error) from None
        return "needs layers" if "needs -layers" in str(error) else "refused"
    results = forward(opened(report), inputs)
    for output, values in zip(made.graph.output, expected, strict=True):
        # Half precision is imported as single, so the test's own answer is the less exact one.
        share = 1e-3 if values.itemsize > 2 else 2e-2
        values = values.astype("f")
        floor = share / 100 * abs(values[np.isfinite(values)]).max(initial=0)
        assert results[output.name].shape == values.shape
        np.testing.assert_allclose(results[output.name], values, rtol=share, atol=floor + 1e-7)
    return "passed"


def variants(made, arrays):
    """The test as it is, and with constants for all inputs but the first."""
    names = [value.name for value in made.graph.input]
    yield made, dict(zip(names, arrays, strict=True))
    if len(names) > 1 and all(isinstance(x, np.ndarray | np.generic) for x in arrays):
        fixed = onnx.ModelProto.FromString(made.SerializeToString())
        fixed.graph.initializer.extend(map(numpy_helper.from_array, arrays[1:], names[1:]))
        yield fixed, {names[0]: arrays[0]}


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_each_passes_or_is_refused_by_name(tmp_path, monkeypatch):
    from onnx.backend.test.case.node import collect_testcases

    monkeypatch.setenv("CAFFE_BACKEND", "reference")
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    counts, passing, faults = collections.Counter(), set(), []
    for case in cases:
        operators = {node.op_type for node in case.model.graph.node}
        if not operators <= {*rules, "Constant"}:
            continue
        arrays, expected = (list(map(as_array, each)) for each in case.data_sets[0])
        if operators == {"LayerNormalization"}:  # All also ask for statistics, which are refused.
            del case.model.graph.output[1:], case.model.graph.node[0].output[1:], expected[1:]
        for made, inputs in variants(case.model, arrays):
            for layers in (None, "all"):
                try:
                    result = outcome(made, inputs, expected, tmp_path, layers)
                except AssertionError as fault:
                    faults.append(f"{case.name} ({layers}): {' '.join(str(fault).split())[:400]}")
                    continue
                counts[result] += 1
                if result == "refused":
                    break
                passing |= operators if result == "passed" else set()
    print(counts)
    assert not faults, "\n".join(faults)
    assert rules.keys() - passing <= NEVER_PASSING
