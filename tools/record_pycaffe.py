"""Record what the scripts in tests/support/pycaffe_scripts.py give under Caffe 1.0's Python."""

import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1] / "tests"


def main() -> None:
    sys.path.insert(0, str(TESTS))
    from support.peers import run_caffe_python

    with tempfile.TemporaryDirectory() as folder:
        results = TESTS / "python" / "caffe_1_0_results.npz"
        run_caffe_python(TESTS / "support" / "pycaffe_scripts.py", results, cwd=Path(folder))


if __name__ == "__main__":
    main()
