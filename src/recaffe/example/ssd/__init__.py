"""A small SSD, and pictures in which it is to find one to three pieces of clothing."""

import functools
from collections.abc import Callable, Iterable, Iterator

from recaffe.example.sample import shipped_text
from recaffe.example.ssd.pictures import NAMES, SIDE, pictures, showpiece
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.annotated_datum import annotated_record
from recaffe.formats.databases import Record
from recaffe.formats.images import encode_image

_TRAIN_COUNT, _TEST_COUNT, _TEST_BATCH = 3000, 400, 50
#: The name, outputs and stride of each convolution.
_BLOCKS = [("conv1", 16, 2), ("conv2", 32, 2), ("conv3", 32, 1), ("conv4", 64, 2), ("conv5", 64, 1)]
_BLOCKS += [("conv6", 96, 2)]
#: The maps that predict, and the side of their priors. Each place has a square, a tall and a wide.
_HEADS = [("conv5", 24), ("conv6", 36)]
_PRIORS = 3

SUMMARY = f"a small SSD, {_TRAIN_COUNT:,} training pictures and {_TEST_COUNT:,} test pictures"


def files() -> dict[str, bytes]:
    values = {"classes": len(NAMES) + 1, "side": SIDE}
    bottoms = ["data", *(name for name, _, _ in _BLOCKS)]
    blocks = [
        shipped_text("ssd/block.prototxt", name=name, bottom=bottom, outputs=count, stride=stride)
        for (name, count, stride), bottom in zip(_BLOCKS, bottoms, strict=False)
    ]
    outputs = {"offsets": _PRIORS * 4, "scores": _PRIORS * values["classes"]}
    heads = [shipped_text("ssd/head.prototxt", name=n, size=size, **outputs) for n, size in _HEADS]
    body = shipped_text("ssd/body.prototxt", blocks="\n".join(blocks), heads="\n".join(heads))
    texts = {
        name: shipped_text(
            f"ssd/{name}",
            body=body,
            test_batch=_TEST_BATCH,
            test_iter=_TEST_COUNT // _TEST_BATCH,
            **values,
        )
        for name in ("train_test.prototxt", "deploy.prototxt", "solver.prototxt")
    }
    texts["labelmap.prototxt"] = "".join(
        f'item {{ name: "{name}" label: {label} }}\n'
        for label, name in enumerate(("background", *NAMES))
    )
    encoded = {name: text.encode() for name, text in texts.items()}
    return encoded | {"picture.png": encode_image(showpiece()[0], "png")}


def databases() -> dict[str, Callable[[], Iterable[Record]]]:
    return {
        "train_lmdb": functools.partial(_records, "train", _TRAIN_COUNT),
        "test_lmdb": functools.partial(_records, "t10k", _TEST_COUNT),
    }


def _records(part: str, count: int) -> Iterator[Record]:
    for index, (image, boxes) in enumerate(pictures(part, count)):
        file = encode_image(image, "jpg")
        datum = pb.Datum(channels=3, height=SIDE, width=SIDE, data=file, label=-1, encoded=True)
        yield b"%08d" % index, annotated_record(datum, boxes)
