"""Record OpenCV 4's answers to the forks' small nets, in tests/forks/opencv4.npz.

OPENCV4_PYTHON=/path/to/python python tools/record_opencv.py
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from support.fork_cases import IN_OPENCV  # noqa: E402
from support.layers import build  # noqa: E402
from support.opencv import opencv_outputs  # noqa: E402


def main() -> None:
    answers = {}
    with tempfile.TemporaryDirectory() as name:
        model, weights = Path(name, "net.prototxt"), Path(name, "net.caffemodel")
        for key, case in IN_OPENCV.items():
            model.write_text(case.text)
            build(case).save(weights)
            answers[key] = opencv_outputs(model, weights, case.inputs, ["layer"], Path(name))[0]
    np.savez_compressed(TESTS / "forks" / "opencv4.npz", **answers)


if __name__ == "__main__":
    main()
