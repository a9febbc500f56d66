"""Small data sets in every form that the data layers read, and nets of one data layer."""

from pathlib import Path

import h5py
import numpy as np

from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.databases import create_database
from recaffe.formats.datum import array_record, image_record
from recaffe.formats.definitions import parse_net
from recaffe.formats.images import encode_image

SIZES = [(7, 6), (6, 9), (11, 8), (6, 6), (20, 17)]
WINDOWS = """# 0
images/4.png
3 20 17
4
1 0.9 2 3 9 15
2 0.5 0 0 6 4
3 0.2 10 12 16 19
4 0.4 5 5 8 8
# 1
images/2.png
3 11 8
2
5 1.0 0 0 7 10
6 0.0 3 4 3 6
"""


def pixels(*shape, seed=0):
    return np.random.RandomState(seed).randint(0, 256, shape, dtype=np.uint8)


def write_database(path, values, backend="lmdb"):
    with create_database(path, backend) as database:
        for index, value in enumerate(values):
            database.put(b"%08d" % index, value)


def write_arrays(path, arrays, backend="lmdb"):
    """A database whose labels are 0, 1, 2, ..."""
    write_database(path, [array_record(array, i) for i, array in enumerate(arrays)], backend)


def write_mean(path, mean):
    channels, height, width = mean.shape
    blob = pb.BlobProto(num=1, channels=channels, height=height, width=width, data=mean.flatten())
    path.write_bytes(blob.SerializeToString())


def write_hdf5(path, options=None, **datasets):
    with h5py.File(path, "w") as file:
        for name, array in datasets.items():
            file.create_dataset(name, data=array, **(options or {}))


def write_data_sets(folder: Path, leveldb: bool = False) -> None:
    write_arrays(folder / "bytes", pixels(5, 3, 5, 4))
    write_arrays(folder / "floats", pixels(5, 2, 3, 4) / 7 - 20)
    write_arrays(folder / "large", pixels(3, 3, 80, 70))
    if leveldb:
        write_arrays(folder / "level", pixels(5, 3, 5, 4), "leveldb")
    write_mean(folder / "mean", pixels(3, 5, 4, seed=1) / 3)
    write_mean(folder / "large_mean", pixels(3, 80, 70, seed=1) / 3)
    write_mean(folder / "square_mean", pixels(3, 11, 11, seed=1) / 3)

    images = [pixels(3, *size, seed=index) for index, size in enumerate(SIZES)]
    write_arrays(folder / "uneven", images)
    files = [encode_image(image, "png") for image in images]
    write_database(folder / "encoded", [image_record(file, 7 * i) for i, file in enumerate(files)])
    gray = [encode_image(image, "png") for image in pixels(3, 1, 4, 5)]
    write_database(folder / "encoded_gray", [image_record(file, -1) for file in gray])
    (folder / "images").mkdir()
    for index, file in enumerate(files):
        (folder / "images" / f"{index}.png").write_bytes(file)
    (folder / "images.txt").write_text("".join(f"{i}.png {i}\n" for i in range(len(files))))
    (folder / "windows.txt").write_text(WINDOWS)

    for name, rows in (("a", range(3)), ("b", range(3, 7))):
        write_hdf5(
            folder / f"{name}.h5",
            data=pixels(len(rows), 2, 3, seed=len(rows)) / 3,
            label=np.array(rows),
            extra=pixels(len(rows), 1, 2, 1, 2),
        )
    (folder / "hdf5.txt").write_text("a.h5\nb.h5\n")


def layer_text(kind: str, fields: str, transform: str = "", tops: str = "data label") -> str:
    section = {"Data": "data", "HDF5Data": "hdf5_data"}.get(kind, f"{kind[:-4].lower()}_data")
    top_lines = " ".join(f'top: "{top}"' for top in tops.split())
    transform = f"transform_param {{ {transform} }}" if transform else ""
    return (
        f'layer {{ name: "feed" type: "{kind}" {top_lines} '
        f"{section}_param {{ {fields} }} {transform} }}\n"
    )


def network(text: str, phase: int = pb.TRAIN, **options):
    from recaffe.net import Network

    return Network(parse_net(text), phase, **options)


def next_batch(net) -> list[np.ndarray]:
    """Copies of all the net's blobs after one more pass."""
    net.forward()
    return [blob.data.copy() for blob in net.blobs]
