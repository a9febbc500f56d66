"""Running the harness's cases in Caffe 1.0, and keeping its answers in a file."""

import base64
import gzip
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recaffe.net import Network
from support import layers
from support.layers import Arrays, Case
from support.peers import run_caffe_python

RECORDED = Path(__file__).resolve().parents[1] / "layers" / "caffe_1_0.json.gz"

# Each case runs in a child of its own, since Caffe answers what it dislikes by aborting.
_SCRIPT = """
import base64, json, os, sys
import numpy as np
import caffe

def encode(array):
    return ["float32", array.shape, base64.b64encode(array.astype("<f4").tobytes()).decode()]

def decode(kind, shape, content):
    return np.frombuffer(base64.b64decode(content), kind).reshape(shape)

def answer(job):
    with open("net.prototxt", "w") as file:
        file.write(job["text"])
    net = caffe.Net("net.prototxt", job["phase"])
    blobs = dict(net.blobs)
    for name, parameters in net.params.items():
        blobs.update(("%s/%d" % (name, index), blob) for index, blob in enumerate(parameters))
    for key, array in job["values"].items():
        blobs[key].data[...] = decode(*array)
    loss = net._forward(0, len(net.layers) - 1)
    results = {name: encode(blobs[name].data) for name in net.outputs}
    if not job["forced"]:
        results["(loss)"] = encode(np.array(loss))
    for key, array in job["gradients"].items():
        blobs[key].diff[...] = decode(*array)
    net._backward(len(net.layers) - 1, 0)
    results.update((key, encode(blobs[key].data)) for key in job["parameters"])
    results.update((key + ".diff", encode(blobs[key].diff)) for key in job["variables"])
    wiring = [
        [name, layer.type, net.bottom_names[name], net.top_names[name]]
        for name, layer in zip(net._layer_names, net.layers)
    ]
    structure = {"layers": wiring, "blobs": list(net._blob_names), "outputs": net.outputs}
    return {"structure": structure, "results": results}

os.chdir(sys.argv[1])
for index, job in enumerate(json.load(open("jobs.json"))):
    if os.fork() == 0:
        os.dup2(os.open("%d.log" % index, os.O_WRONLY | os.O_CREAT), 2)
        text = json.dumps(answer(job))
        with open("%d.json" % index, "w") as file:
            file.write(text)
        os._exit(0)
    os.wait()
"""


class Answer(NamedTuple):
    structure: dict
    results: Arrays


def ask_caffe(cases: list[Case]) -> list[Answer]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "jobs.json").write_text(json.dumps([_job(case) for case in cases]))
        run_caffe_python(_SCRIPT, folder)
        answers = []
        for index, case in enumerate(cases):
            path, log = folder / f"{index}.json", folder / f"{index}.log"
            assert path.exists(), f"Caffe 1.0 failed on\n{case.text}\n{log.read_text()[:1000]}"
            answers.append(_answer(json.loads(path.read_text())))
        return answers


def check_against(case: Case, answer: Answer) -> None:
    """The default backend builds the same net, and gets the same numbers."""
    net = layers.build(case)
    assert structure(net) == answer.structure, case.text
    layers.assert_same(layers.both_passes(case, net), answer.results, case)


def structure(net: Network) -> dict:
    def names(ids):
        return [net.blob_names[index] for index in ids]

    blobs = zip(net.nodes, net.wiring.bottoms, net.wiring.tops, strict=True)
    wiring = [
        [node.layer.name, node.layer.type, names(ins), names(outs)] for node, ins, outs in blobs
    ]
    return {"layers": wiring, "blobs": list(net.blob_names), "outputs": names(net.outputs)}


def write_recorded(cases: dict[str, Case]) -> None:
    records = {}
    for (name, case), answer in zip(cases.items(), ask_caffe(list(cases.values())), strict=True):
        fields = vars(replace(case, inputs=_encoded(case.inputs)))
        records[name] = fields, {"structure": answer.structure, "results": _encoded(answer.results)}
    RECORDED.write_bytes(gzip.compress(json.dumps(records).encode(), mtime=0))


def read_recorded() -> dict[str, tuple[Case, Answer]]:
    records = json.loads(gzip.decompress(RECORDED.read_bytes()))
    return {
        name: (Case(**fields | {"inputs": _decoded(fields["inputs"])}), _answer(answer))
        for name, (fields, answer) in records.items()
    }


def _job(case: Case) -> dict:
    net = layers.build(case)
    values = layers.starting_values(case, net)
    net.forward()  # Some tops get their shapes only now.
    return {
        "text": case.text,
        "phase": case.phase,
        "forced": case.forced,
        "values": _encoded(values),
        "gradients": _encoded(layers.output_gradients(case, net)),
        "parameters": list(layers.parameters(net)),
        "variables": layers.variables(case, net),
    }


def _answer(fields: dict) -> Answer:
    return Answer(fields["structure"], _decoded(fields["results"]))


def _encoded(arrays: Arrays) -> dict:
    return {
        key: [array.dtype.name, array.shape, base64.b64encode(array.tobytes()).decode()]
        for key, array in arrays.items()
    }


def _decoded(entries: dict) -> Arrays:
    return {
        key: np.frombuffer(base64.b64decode(content), kind).reshape(shape)
        for key, (kind, shape, content) in entries.items()
    }
