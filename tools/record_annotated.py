"""Record the SSD fork's databases and batches, in tests/data/recorded/annotated.npz.

    python tools/record_annotated.py /path/to/python /path/to/convert_annoset

Both must be built from weiliu89/caffe, branch `ssd`. Its batches are read from our database.
"""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import detection_sets as sets

from recaffe.cli import main as run_ours
from recaffe.formats.databases import open_database

SCRIPT = """
import os, sys, caffe, numpy as np
net = caffe.Net("net.prototxt", caffe.TEST)
out = {}
for index in range(int(sys.argv[1])):
    net.forward()
    out.update({"%s %d" % (name, index): blob.data.copy() for name, blob in net.blobs.items()})
np.savez("out.npz", **out)
os._exit(0)
"""
RANDOM_BATCH = 3000


def batches(python: str, text: str, count: int) -> dict[str, np.ndarray]:
    Path("net.prototxt").write_text(text)
    subprocess.run([python, "-c", SCRIPT, str(count)], check=True)
    return dict(np.load("out.npz"))


def main(python: str, converter: str) -> None:
    answers = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sets.write_detection_set(Path(folder))
        for name, flags in sets.CONVERSIONS.items():
            subprocess.run([converter, *flags.split(), name + "_fork"], check=True)
            for key, value in open_database(Path(name + "_fork")):
                answers[f"{name}|{key.decode()}"] = np.frombuffer(value, np.uint8)
        run_ours(["convert_annoset", *sets.CONVERSIONS["xml"].split(), "xml_db"])
        for index, (batch, transform) in enumerate(sets.TRANSFORMS):
            results = batches(python, sets.annotated_text("xml_db", batch, transform), 3 // batch)
            answers |= {f"transform {index} {name}": array for name, array in results.items()}
        for index, case in enumerate(sets.RANDOM):
            labels = batches(python, sets.random_text(case, RANDOM_BATCH), 1)["label 0"]
            statistics = sets.label_statistics(labels, RANDOM_BATCH)
            answers[f"random {index}"] = statistics.reshape(-1, 3, 6).mean(axis=0)
    np.savez_compressed(sets.RECORDING, **answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
