"""Which priors of an image answer for its boxes, and which others are worth learning from."""

import numpy as np

from recaffe.layers.forks.ssd_boxes import areas, overlaps

_LEAST_OVERLAP = 1e-6
_LEAST_AREA = 1e-5


def match(table: np.ndarray, threshold: float | None) -> tuple[np.ndarray, np.ndarray]:
    """For each prior its box or -1, and its best overlap, from overlaps as (boxes, priors).

    Each box first gets a prior of its own, the best pair going first; among equals, the lower prior
    and then the lower box. With a `threshold`, any other prior that reaches it gets its best box.
    """
    best = table.max(axis=0)
    owners = np.full(len(best), -1)
    if threshold is not None:
        near = np.flatnonzero((best >= threshold) & (best > _LEAST_OVERLAP))
        owners[near] = table[:, near].argmax(axis=0)

    favourites = table.argmax(axis=1)
    offers = table[np.arange(len(table)), favourites]
    if len(set(favourites.tolist())) == len(table):  # No two boxes want one prior.
        boxes = np.flatnonzero(offers > _LEAST_OVERLAP)
        owners[favourites[boxes]] = boxes
        return owners, best
    table = table.copy()
    while (highest := offers.max()) > _LEAST_OVERLAP:
        equals = np.flatnonzero(offers == highest)
        box = equals[favourites[equals].argmin()]
        prior = favourites[box]
        owners[prior], table[:, prior] = box, 0
        favourites[box], offers[box] = -1, 0
        for rival in np.flatnonzero(favourites == prior):
            favourites[rival] = table[rival].argmax()
            offers[rival] = table[rival, favourites[rival]]
    return owners, best


def hardest(losses: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` largest losses. Among equals, the earlier is taken."""
    if not 0 < count < len(losses):
        return np.arange(min(count, len(losses)))
    bar = np.partition(losses, -count)[-count]
    above = np.flatnonzero(losses > bar)
    return np.concatenate([above, np.flatnonzero(losses == bar)[: count - len(above)]])


def hardest_apart(
    losses: np.ndarray, count: int, boxes: np.ndarray, limit: float, top_k: int | None
) -> np.ndarray:
    """As `hardest` among the `top_k`, less boxes that overlap a taken one above `limit`."""
    order = np.argsort(-losses, kind="stable")[:top_k]
    boxes = np.asfortranarray(boxes[order])
    free = areas(boxes) >= _LEAST_AREA
    taken: list[int] = []
    while len(taken) < count and free.any():
        taken.append(int(free.argmax()))
        free &= overlaps(boxes[taken[-1:]], boxes)[0] <= limit
        free[taken[-1]] = False
    return order[taken]
