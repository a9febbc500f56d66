"""A small SegNet, and pictures of clothes on mottled backgrounds with a label for each pixel."""

from collections.abc import Iterator

import numpy as np

from recaffe.example.sample import sample_images, shipped_text
from recaffe.formats.images import encode_image, resize_image

CLASSES = ("background", "top", "trousers", "dress", "shoe", "bag")
#: The class of each of Fashion-MNIST's ten. Shirts, coats and pullovers are too alike to outline.
_CLASS_OF = (1, 2, 1, 3, 1, 4, 1, 4, 5, 4)
_SIDE, _ITEMS = 64, 3
#: For each set, the part of the sample that its clothes come from, and the number of pictures.
_SETS = {"train": ("train", 1500), "test": ("t10k", 200)}
#: A garment's pixels are those of its image that are brighter than this.
_BLACK = 16

SUMMARY = (
    f"a small SegNet, {_SETS['train'][1]:,} training pictures and {_SETS['test'][1]} test pictures"
)


def files() -> dict[str, bytes]:
    body = _body()
    texts = {
        name: shipped_text(f"segnet/{name}", body=body)
        for name in ("train_test.prototxt", "deploy.prototxt", "solver.prototxt")
    }
    texts["classes.txt"] = "".join(f"{name}\n" for name in CLASSES)
    images: dict[str, bytes] = {}
    for seed, (name, (part, count)) in enumerate(_SETS.items()):
        lines = []
        for index, pair in enumerate(_scenes(part, count, seed)):
            paths = [f"{name}/{index:04}.png", f"{name}_labels/{index:04}.png"]
            images |= {path: encode_image(x, "png") for path, x in zip(paths, pair, strict=True)}
            lines.append(" ".join(paths) + "\n")
        texts[f"{name}.txt"] = "".join(lines)
    return {name: text.encode() for name, text in texts.items()} | images


def _scenes(part: str, count: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pictures and their labels. Each has a garment in three of its corners, give or take."""
    rng = np.random.RandomState(seed)  # whose numbers are the same in every NumPy
    garments = iter(sample_images(part))
    for _ in range(count):
        picture = resize_image(rng.randint(100, size=(3, 4, 4)).astype(np.uint8), _SIDE, _SIDE)
        labels = np.zeros((1, _SIDE, _SIDE), np.uint8)
        for corner in rng.permutation(4)[:_ITEMS]:
            image, kind = next(garments)
            row, column = np.array(divmod(corner, 2)) * 24 + rng.randint(13, size=2)
            window = np.s_[:, row : row + 28, column : column + 28]
            tinted = 60 + image * rng.randint(100, 196, size=(3, 1, 1)) // 255
            picture[window] = np.where(image > _BLACK, tinted, picture[window])
            labels[window][image > _BLACK] = _CLASS_OF[kind]
        yield picture, labels


def _body() -> str:
    """The layers from the picture to the scores, which training and deployment share."""

    def block(name: str, bottom: str, channels: int) -> str:
        return shipped_text("segnet/block.prototxt", layer=name, bottom=bottom, channels=channels)

    def pool(level: int) -> str:
        return shipped_text("segnet/pool.prototxt", level=level)

    def unpool(level: int, bottom: str) -> str:
        return shipped_text("segnet/unpool.prototxt", level=level, bottom=bottom)

    parts = [
        "# The encoder. Each pooling also gives the places of its maxima.\n",
        *(block("conv1", "data", 16), pool(1)),
        *(block("conv2", "pool1", 32), pool(2)),
        *(block("conv3", "pool2", 64), pool(3)),
        *(block("conv4", "pool3", 64), block("conv5", "conv4", 64)),
        "# The decoder. Each Upsample puts values back in those places.\n",
        *(unpool(3, "conv5"), block("conv3_D", "upsample3", 32)),
        *(unpool(2, "conv3_D"), block("conv2_D", "upsample2", 16)),
        *(unpool(1, "conv2_D"), block("conv1_D", "upsample1", 16)),
        shipped_text("segnet/score.prototxt", classes=len(CLASSES)),
    ]
    return "\n".join(parts)
