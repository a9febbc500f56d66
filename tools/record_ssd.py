"""Record the SSD fork's answers, in tests/forks/ssd.npz and tests/python/model_libs.json.

python tools/record_ssd.py /path/to/python

That Python must import the pycaffe of weiliu89/caffe, branch `ssd`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from support import model_libs_cases, ssd_cases  # noqa: E402
from support.layers import Case  # noqa: E402

SCRIPT = """
import json, numpy as np, caffe
given, answers = np.load("given.npz"), {}
for key, text in json.load(open("nets.json")).items():
    with open("net.prototxt", "w") as file:
        file.write(text)
    net = caffe.Net("net.prototxt", caffe.TRAIN)
    for name in net.inputs:
        net.blobs[name].data[...] = given[key + "|" + name]
    for name, blobs in net.params.items():
        blobs[0].data[...] = given[key + "|" + name + "/0"]
    for name, values in net.forward().items():
        answers[key + "|" + name] = values.copy()
    if net.params:
        net.backward()
    for name in net.params:
        answers[key + "|" + name + "/0.diff"] = net.blobs[name].diff.copy()
np.savez("answers.npz", **answers)
"""
# The fork's model_libs is written for Python 2.
NETS = """
import json, sys, caffe.model_libs, caffe.net_spec
caffe.model_libs.xrange = range
caffe.model_libs.len = type("Len", (), {"__call__": staticmethod(len), "__gt__": lambda *_: True})()
assign = caffe.net_spec.assign_proto
caffe.net_spec.assign_proto = lambda to, name, x: assign(to, name, int(x) if name == "pad" else x)
print(json.dumps(list(nets(json.load(sys.stdin)))))
"""


def net_digests(python: str) -> list[str]:
    command = [python, "-c", model_libs_cases.SCRIPT + NETS]
    texts = subprocess.check_output(command, input=json.dumps(model_libs_cases.CALLS), text=True)
    return [model_libs_cases.digest(text) for text in json.loads(texts)]


def answers(python: str, cases: dict[str, Case]) -> dict[str, np.ndarray]:
    """Each case's outputs and its parameters' diffs, under "key|name"."""
    given = {
        f"{key}|{name}": values
        for key, case in cases.items()
        for name, values in (case.inputs | case.parameters).items()
    }
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "given.npz"), **given)
        Path(folder, "nets.json").write_text(json.dumps({k: c.text for k, c in cases.items()}))
        Path(folder, "sizes.txt").write_text(ssd_cases.SIZES)
        subprocess.run([python, "-c", SCRIPT], cwd=folder, check=True)
        with np.load(Path(folder, "answers.npz")) as file:
            return dict(file)


def main() -> None:
    cases = {f"loss {fields}": ssd_cases.loss_case(fields) for fields in ssd_cases.LOSSES}
    cases |= {
        f"eval {fields}": ssd_cases.evaluation_case(fields) for fields in ssd_cases.EVALUATIONS
    }
    cases["priors"] = ssd_cases.PRIOR_BOX
    np.savez_compressed(TESTS / "forks" / "ssd.npz", **answers(sys.argv[1], cases))
    (TESTS / "python" / "model_libs.json").write_text(json.dumps(net_digests(sys.argv[1])) + "\n")


if __name__ == "__main__":
    main()
