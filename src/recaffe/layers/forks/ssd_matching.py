"""Which priors of an image answer for its boxes, and which others are worth learning from."""

import numpy as np

from recaffe.layers.forks.ssd_boxes import areas, overlaps

_LEAST_OVERLAP = 1e-6
_LEAST_AREA = 1e-5


def match(tables: np.ndarray, threshold: float | None) -> tuple[np.ndarray, np.ndarray]:
    """For each prior its box or -1, and its best overlap, from overlaps as (images, boxes, priors).

    Each box first gets a prior of its own. With a `threshold`, any other prior that reaches it gets
    its best box.
    """
    best = tables.max(axis=1)
    owners = np.full(best.shape, -1)
    if threshold is not None:
        near = (best >= threshold) & (best > _LEAST_OVERLAP)
        images, priors = np.divmod(np.flatnonzero(near), best.shape[1])
        owners[images, priors] = tables[images, :, priors].argmax(axis=1)
    favourites = tables.argmax(axis=2)
    offers = np.take_along_axis(tables, favourites[..., None], axis=2)[..., 0]
    images, boxes = np.nonzero(offers > _LEAST_OVERLAP)
    priors = favourites[images, boxes]
    owners[images, priors] = boxes
    for image in set(images[owners[images, priors] != boxes].tolist()):
        _settle(tables[image].copy(), favourites[image], offers[image], owners[image])
    return owners, best


def _settle(
    table: np.ndarray, favourites: np.ndarray, offers: np.ndarray, owners: np.ndarray
) -> None:
    """Where boxes want the same prior, the best free pair goes first each time. Among equals, that
    is the lower prior and then the lower box."""
    while (highest := offers.max()) > _LEAST_OVERLAP:
        equals = np.flatnonzero(offers == highest)
        box = equals[favourites[equals].argmin()]
        prior = favourites[box]
        owners[prior], table[:, prior] = box, 0
        favourites[box], offers[box] = -1, 0
        for rival in np.flatnonzero(favourites == prior):
            favourites[rival] = table[rival].argmax()
            offers[rival] = table[rival, favourites[rival]]


def hardest(losses: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A mask of each row's `counts` largest losses, never -inf. Among equals, the earlier wins."""
    places = np.clip(losses.shape[1] - counts, 0, losses.shape[1] - 1)
    bars = np.sort(losses, axis=1)[np.arange(len(losses)), places, None]
    taken = (losses >= bars) & (losses > -np.inf)
    excess = np.count_nonzero(taken, axis=1) - counts
    for row in np.flatnonzero(excess > 0):
        taken[row, np.flatnonzero(losses[row] == bars[row])[-excess[row] :]] = False
    return taken


def hardest_apart(
    losses: np.ndarray, count: int, boxes: np.ndarray, limit: float, top_k: int | None
) -> np.ndarray:
    """The places of one row's hardest among its `top_k`, less those that overlap a harder one."""
    order = np.argsort(-losses, kind="stable")[:top_k]
    boxes = np.asfortranarray(boxes[order])
    free = (areas(boxes) >= _LEAST_AREA) & (losses[order] > -np.inf)
    taken: list[int] = []
    while len(taken) < count and free.any():
        taken.append(int(free.argmax()))
        free &= overlaps(boxes[taken[-1:]], boxes)[0] <= limit
        free[taken[-1]] = False
    return order[taken]
