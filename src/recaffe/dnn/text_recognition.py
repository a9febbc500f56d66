"""OpenCV's TextRecognitionModel, which decodes the output of a net trained with CTC."""

import collections
import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from recaffe.dnn.images import as_image
from recaffe.dnn.tasks import Model
from recaffe.errors import Error

_GREEDY, _BEAM = "CTC-greedy", "CTC-prefix-beam-search"


class TextRecognitionModel(Model):
    """For a net whose output is (steps, 1, 1 + letters), where class 0 is the blank."""

    __module__ = "caffe.dnn"
    _decode_type = ""
    _vocabulary: tuple[str, ...] = ()
    _beam, _letters_tried = 10, 0

    def setDecodeType(self, decodeType: str) -> Self:
        """ "CTC-greedy", or "CTC-prefix-beam-search" for a net that gives log probabilities."""
        self._decode_type = decodeType
        return self

    def getDecodeType(self) -> str:
        return self._decode_type

    def setDecodeOptsCTCPrefixBeamSearch(self, beamSize: int, vocPruneSize: int = 0) -> Self:
        """Keep `beamSize` texts, and try only the best `vocPruneSize` classes at each step."""
        if beamSize < 1:
            raise Error(f"beamSize must be at least 1, but is {beamSize}.")
        self._beam, self._letters_tried = beamSize, max(vocPruneSize, 0)
        return self

    def setVocabulary(self, vocabulary: Sequence[str]) -> Self:
        self._vocabulary = tuple(vocabulary)
        return self

    def getVocabulary(self) -> tuple[str, ...]:
        return self._vocabulary

    def recognize(self, frame: Any, roiRects: Any = None) -> Any:
        """The text in a frame, or a tuple with that in each box (x, y, width, height)."""
        if roiRects is not None:
            image, boxes = as_image(frame), np.reshape(roiRects, (-1, 4)).astype(int)
            if (boxes < 0).any() or (boxes[:, :2] + boxes[:, 2:] > image.shape[1::-1]).any():
                raise Error(f"a box reaches beyond the frame, whose shape is {image.shape}.")
            parts = [image[y : y + height, x : x + width] for x, y, width, height in boxes]
            return tuple(map(self.recognize, parts or [image]))
        if self._decode_type not in (_GREEDY, _BEAM):
            raise Error(f"call setDecodeType with {_GREEDY!r} or {_BEAM!r}.")
        output, classes = self._only_output(frame), len(self._vocabulary) + 1
        if output.ndim != 3 or output[0].size < classes or classes == 1:
            raise Error(
                f"with {classes - 1} letters from setVocabulary the output must be (steps, 1, "
                f"{classes}), but it is {output.shape}."
            )
        scores = output.reshape(len(output), -1)[:, :classes]
        if self._decode_type == _GREEDY:
            labels: Any = (label for label, _ in itertools.groupby(scores.argmax(1)) if label)
        else:
            labels = _best_prefix(scores, self._beam, self._letters_tried)
        return "".join(self._vocabulary[label - 1] for label in labels)


def _best_prefix(scores: np.ndarray, width: int, tried: int) -> tuple[int, ...]:
    """Each text has two log probabilities: of the paths that end in a blank, and of the others."""
    beam: dict[tuple[int, ...], list[float]] = {(): [0.0, -math.inf]}
    for row in scores:
        grown: dict[tuple[int, ...], list[float]] = collections.defaultdict(lambda: [-math.inf] * 2)
        for label in np.argsort(-row, kind="stable")[: tried or None].tolist():
            for prefix, (blank, letter) in beam.items():
                either = np.logaddexp(blank, letter)
                if label == 0:
                    steps = [(prefix, 0, either)]
                elif prefix[-1:] == (label,):
                    steps = [((*prefix, label), 1, blank), (prefix, 1, letter)]
                else:
                    steps = [((*prefix, label), 1, either)]
                for text, ending, before in steps:
                    grown[text][ending] = np.logaddexp(grown[text][ending], before + row[label])
        beam = dict(sorted(grown.items(), key=lambda item: -np.logaddexp.reduce(item[1]))[:width])
    return next(iter(beam))
