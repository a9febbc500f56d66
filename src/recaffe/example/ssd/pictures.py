"""Pictures of clothes of many sizes and colours, strewn on a blotchy ground."""

import itertools
from collections.abc import Iterator

import numpy as np

from recaffe.example.sample import CLASS_NAMES, sample_images
from recaffe.formats.annotated_datum import Box
from recaffe.formats.images import resize_image

SIDE = 96
#: Not coats and shirts, which at this size are hard to tell from pullovers and T-shirts.
NAMES = tuple(name for name in CLASS_NAMES if name not in ("coat", "shirt"))
_SIZES = (26, 45)
_TRIES = 20
_FAINT = 32


def pictures(part: str, count: int) -> Iterator[tuple[np.ndarray, list[Box]]]:
    """The same pictures every time, from the sample's part "train" or "t10k"."""
    # Unlike a Generator's, this stream is the same in every release of NumPy.
    rng = np.random.RandomState(len(part))
    clothes = itertools.cycle(
        (image, 1 + NAMES.index(CLASS_NAMES[label]))
        for image, label in sample_images(part)
        if CLASS_NAMES[label] in NAMES
    )
    for _ in range(count):
        picture = resize_image(rng.randint(0, 90, (3, 5, 5), np.uint8), SIDE, SIDE)
        is_taken = np.zeros((SIDE, SIDE), bool)
        boxes = []
        for image, label in itertools.islice(clothes, rng.randint(1, 4)):
            size = rng.randint(*_SIZES)
            if corners := _paste(
                _trimmed(resize_image(image, size, size)[0]), picture, is_taken, rng
            ):
                boxes.append(Box(label, corners))
        yield picture, boxes


def showpiece() -> tuple[np.ndarray, list[Box]]:
    """The first test picture that has three kinds of clothing."""
    return next(each for each in pictures("t10k", 400) if len({box.label for box in each[1]}) == 3)


def _trimmed(image: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(image > _FAINT)
    return image[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def _paste(
    item: np.ndarray, picture: np.ndarray, is_taken: np.ndarray, rng: np.random.RandomState
) -> tuple[float, ...] | None:
    """Paint the item at a free place, if one is found, and return its corners."""
    height, width = item.shape
    for _ in range(_TRIES):
        top, left = rng.randint(SIDE - height + 1), rng.randint(SIDE - width + 1)
        place = np.s_[..., top : top + height, left : left + width]
        if not is_taken[place].any():
            is_taken[place] = True
            cover, color = item / 255, rng.randint(150, 256, (3, 1, 1))
            picture[place] = np.rint(picture[place] * (1 - cover) + color * cover)
            return left / SIDE, top / SIDE, (left + width) / SIDE, (top + height) / SIDE
    return None
