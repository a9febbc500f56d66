"""Make the Fashion-MNIST sample that `caffe example lenet` ships with.

    python tools/make_example_sample.py [FOLDER]

FOLDER holds the full IDX files; by default, those of Debian's dataset-fashion-mnist package.
"""

import gzip
import struct
import sys
from pathlib import Path

import numpy as np

from recaffe.formats.idx import LabelledImages

DEBIAN_FOLDER = "/usr/share/datasets/fashion-mnist"
SAMPLE_FOLDER = Path(__file__).parents[1] / "src/recaffe/example/fashion_mnist"
IMAGES_PER_CLASS = {"train": 500, "t10k": 100}


def write_idx(path: Path, array: np.ndarray) -> None:
    header = bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape)
    path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes(), mtime=0))


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else DEBIAN_FOLDER)
    for part, per_class in IMAGES_PER_CLASS.items():
        names = f"{part}-images-idx3-ubyte.gz", f"{part}-labels-idx1-ubyte.gz"
        pairs = list(LabelledImages(*(folder / name for name in names)))
        images = np.concatenate([image for image, _ in pairs])
        labels = np.array([label for _, label in pairs])
        chosen = np.sort([np.flatnonzero(labels == label)[:per_class] for label in range(10)], None)
        for name, array in zip(names, (images, labels), strict=True):
            write_idx(SAMPLE_FOLDER / name, array[chosen])


if __name__ == "__main__":
    main()
