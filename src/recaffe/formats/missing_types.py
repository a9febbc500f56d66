"""What to say about a layer type that does not exist here."""

from collections.abc import Iterable

from recaffe.errors import did_you_mean

_SSD_TRAINING = ("AnnotatedData",)


def type_hint(name: str, known: Iterable[str]) -> str:
    """Sentences to follow "unknown layer type": why it is left out, or the nearest spelling."""
    if name in _SSD_TRAINING:
        return (
            " It belongs to SSD's training and evaluation, which are not supported. A trained "
            "SSD model runs with its deploy prototxt."
        )
    return did_you_mean(name[:60], known)
