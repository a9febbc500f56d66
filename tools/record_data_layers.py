"""Record what Caffe 1.0 and its OpenCV give for the data tests, so that those run anywhere.

    python tools/record_data_layers.py

`tests/support/peers.py` says where Caffe 1.0 is looked for.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import data_cases, data_files, data_images


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data_files.write_data_sets(folder, leveldb=True)
        np.savez_compressed(data_cases.RECORDING, **data_cases.run_caffe(folder, data_cases.CASES))
        np.savez_compressed(data_images.RECORDING, **data_images.run_opencv(folder))


if __name__ == "__main__":
    main()
