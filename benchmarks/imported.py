"""The speed of nets imported with `-layers all`, beside ONNX Runtime on the original files.

python -m benchmarks.imported --threads 2 resnet18.onnx mobilenet_v2.onnx
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

import caffe

ROUNDS, ROUND_SECONDS = 8, 0.1
#: Long enough for the other side's threads to stop spinning.
PAUSE_SECONDS = 0.1


def passes(path: Path, threads: int) -> list[Callable[[], object]]:
    """Ours and theirs. Each takes the inputs from arrays, and gives the outputs as arrays."""
    with tempfile.TemporaryDirectory() as folder:
        files = f"{folder}/net.prototxt", f"{folder}/net.caffemodel"
        report = caffe.import_onnx(path, *files, layers="all")
        net = caffe.Net(files[0], caffe.TEST, weights=files[1])
    rng = np.random.default_rng(0)
    inputs = {name: rng.standard_normal(shape, np.float32) for name, shape in report.inputs.items()}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return [lambda: net.forward(**inputs), lambda: session.run(None, inputs)]


def milliseconds(run: Callable[[], object]) -> float:
    time.sleep(PAUSE_SECONDS)
    run()
    times: list[float] = []
    while len(times) < 3 or sum(times) < ROUND_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    os.environ["CAFFE_NUM_THREADS"] = str(args.threads)
    print("| Model | recaffe, ms | ONNX Runtime, ms | Ratio |\n|---|--:|--:|--:|")
    for path in args.models:
        sides = passes(path, args.threads)
        rounds = [list(map(milliseconds, sides)) for _ in range(ROUNDS)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        print(f"| {path.stem} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
