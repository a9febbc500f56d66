"""Data layers to compare with Caffe 1.0, and a way to run them on either.

A layer with no randomness is compared batch by batch. For one with some, enough batches are drawn
to meet every item that it can give, and the sets of items are compared.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recaffe.formats import caffe_pb2 as pb
from support.data_files import layer_text, network, next_batch, pixels
from support.peers import ROOT, run_caffe_python

RECORDING = ROOT / "tests" / "data" / "recorded" / "data_layers.npz"
MEMORY = pixels(6, 2, 3, 2).astype(np.float32), np.arange(6, dtype=np.float32)


class Case(NamedTuple):
    text: str
    phase: int = pb.TEST
    is_random: bool = False

    @property
    def passes(self) -> int:
        return 10 if self.is_random else 4


def _data(source, transform="", batch=3, tops="data label"):
    return layer_text(
        "Data", f'source: "{source}" backend: LMDB batch_size: {batch}', transform, tops
    )


def _images(fields, transform=""):
    return layer_text(
        "ImageData", f'source: "images.txt" root_folder: "images/" {fields}', transform
    )


def _hdf5(fields):
    return layer_text("HDF5Data", f'source: "hdf5.txt" {fields}', tops="data label extra")


def _windows(fields, transform):
    fields = f'source: "windows.txt" batch_size: 30 bg_threshold: 0.3 fg_fraction: 0.45 {fields}'
    return Case(layer_text("WindowData", fields, transform), pb.TRAIN, True)


_MEANS = "mean_value: 104 mean_value: 117.5 mean_value: 123"
_CROPS = "crop_size: 3 mirror: true"
CASES = {
    "bytes": Case(_data("bytes")),
    "batch_longer_than_database": Case(_data("bytes", "scale: 0.1", 12, tops="data")),
    "leveldb": Case(layer_text("Data", 'source: "level" batch_size: 3')),
    "central_crop": Case(_data("bytes", 'crop_size: 2 mean_file: "mean" scale: 0.5')),
    "mean_values": Case(_data("bytes", f"{_MEANS} scale: 0.017")),
    "floats": Case(_data("floats", "mean_value: 3 crop_size: 2")),
    "large": Case(_data("large", 'crop_size: 5 mean_file: "large_mean" scale: 2', 2)),
    "uneven": Case(_data("uneven", batch=1)),
    "uneven_cropped": Case(_data("uneven", "crop_size: 5")),
    "encoded": Case(_data("encoded", f"crop_size: 4 {_MEANS}")),
    "encoded_as_gray": Case(_data("encoded", "force_gray: true", 1)),
    "encoded_gray": Case(_data("encoded_gray")),
    "encoded_as_color": Case(_data("encoded_gray", "force_color: true")),
    "random_crops": Case(_data("bytes", f'{_CROPS} mean_file: "mean"', 150), pb.TRAIN, True),
    "random_float_crops": Case(_data("floats", f"{_CROPS} scale: 3", 60), pb.TRAIN, True),
    "mirror_in_test": Case(_data("bytes", f"{_CROPS} {_MEANS}", 30), pb.TEST, True),
    "mirror_large": Case(_data("large", f'{_CROPS} mean_file: "large_mean"', 12), pb.TEST, True),
    "images": Case(_images("")),
    "images_resized": Case(
        _images("new_height: 5 new_width: 4 batch_size: 3", 'mean_file: "mean"')
    ),
    "images_gray": Case(_images("new_height: 9 new_width: 8 batch_size: 2 is_color: false")),
    "images_shuffled": Case(
        _images("shuffle: true rand_skip: 3 new_height: 3 new_width: 4 batch_size: 50", _CROPS),
        pb.TRAIN,
        True,
    ),
    "hdf5": Case(_hdf5("batch_size: 5")),
    "hdf5_shuffled": Case(_hdf5("batch_size: 4 shuffle: true"), pb.TRAIN, True),
    "windows": _windows("scale: 0.5", f"crop_size: 6 {_MEANS}"),
    "windows_context": _windows(
        "context_pad: 2 cache_images: true", 'crop_size: 8 mirror: true mean_file: "square_mean"'
    ),
    "windows_square": _windows('crop_mode: "square" context_pad: 1', "crop_size: 7 mirror: true"),
    "memory": Case(layer_text("MemoryData", "batch_size: 2 channels: 2 height: 3 width: 2")),
    "dummy": Case(
        layer_text("DummyData", "shape { dim: 2 dim: 3 } shape { } data_filler { value: 1.5 }")
    ),
    "dummy_legacy": Case(
        layer_text("DummyData", "num: 2 channels: 3 channels: 1 height: 2 width: 1")
    ),
}

_CAFFE_SCRIPT = """
    import json, sys
    import numpy as np
    import caffe

    results = {}
    memory = np.load("memory.npz")
    for name, (text, phase, passes) in json.load(open("cases.json")).items():
        with open("case.prototxt", "w") as file:
            file.write(text)
        net = caffe.Net("case.prototxt", phase)
        if "MemoryData" in text:
            net.set_input_arrays(memory["data"], memory["label"].reshape(-1, 1, 1, 1).copy())
        for step in range(passes + 1):
            if step:
                net.forward()
            for index, blob in enumerate(net.blobs.values()):
                results["%s/%d/%d" % (name, step, index)] = blob.data.copy()
    np.savez("caffe.npz", **results)
"""


def summary(case: Case, states: list[list[np.ndarray]]) -> dict[str, np.ndarray]:
    """What is compared, given the blobs after set-up and after each pass."""
    shapes = np.array([size for state in states for blob in state for size in (-1, *blob.shape)])
    if not case.is_random:
        values = np.concatenate([blob.ravel() for state in states[1:] for blob in state])
        return {"shapes": shapes, "values": values}
    items = [np.hstack([blob.reshape(len(blob), -1) for blob in state]) for state in states[1:]]
    return {"shapes": shapes, "values": np.unique(np.vstack(items), axis=0)}


def run_ours(case: Case) -> dict[str, np.ndarray]:
    """Run in the folder of the data sets."""
    net = network(case.text, case.phase)
    if "MemoryData" in case.text:
        net.nodes[0].layer.set_arrays(*MEMORY)
    first = [blob.data.copy() for blob in net.blobs]
    return summary(case, [first, *(next_batch(net) for _ in range(case.passes))])


def run_caffe(folder: Path, cases: dict[str, Case]) -> dict[str, np.ndarray]:
    """The summaries of all cases, under `case/part`."""
    jobs = {name: (case.text, case.phase, case.passes) for name, case in cases.items()}
    (folder / "cases.json").write_text(json.dumps(jobs))
    np.savez(folder / "memory.npz", data=MEMORY[0], label=MEMORY[1])
    run_caffe_python(_CAFFE_SCRIPT, cwd=folder)
    results = {}
    with np.load(folder / "caffe.npz") as blobs:
        for name, case in cases.items():
            tops = range(case.text.count("top:"))
            steps = range(case.passes + 1)
            states = [[blobs[f"{name}/{step}/{top}"] for top in tops] for step in steps]
            results |= {f"{name}/{part}": array for part, array in summary(case, states).items()}
    return results
