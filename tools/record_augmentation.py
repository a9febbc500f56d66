"""Record what OpenCV 4 gives for the augmentation tests, so that those run anywhere.

    python tools/record_augmentation.py

`tests/support/peers.py` says where OpenCV is looked for.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import augment_cases


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        np.savez_compressed(augment_cases.RECORDING, **augment_cases.run_opencv(Path(name)))


if __name__ == "__main__":
    main()
