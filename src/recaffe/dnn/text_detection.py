"""OpenCV's models that find text. They leave contours and rotated boxes to OpenCV itself."""

import importlib
from typing import Any, Self

import numpy as np

from recaffe.dnn.images import as_image
from recaffe.dnn.tasks import Model
from recaffe.errors import Error

#: OpenCV's RotatedRect: the centre, the width and height, and the angle in degrees.
Box = tuple[tuple[float, float], tuple[float, float], float]
#: The pixels between the positions of EAST's output.
_EAST_STRIDE = 4


class TextDetectionModel(Model):
    """What the two detectors of text have in common."""

    __module__ = "caffe.dnn"

    def detect(self, frame: Any) -> tuple[Any, Any]:
        """The four corners of each piece of text, clockwise, and the scores."""
        outlines, scores = self._outlines(frame)
        return tuple(np.rint(each).astype(np.int32) for each in outlines), _vector(scores)

    def detectTextRectangles(self, frame: Any) -> tuple[Any, Any]:
        """A rotated rectangle for each piece of text, and the scores."""
        boxes, scores = self._boxes(frame)
        return tuple(boxes), _vector(scores)

    def _outlines(self, frame: Any) -> tuple[list[np.ndarray], list[float]]:
        boxes, scores = self._boxes(frame)
        return [_opencv().boxPoints(box) for box in boxes], scores

    def _boxes(self, frame: Any) -> tuple[list[Box], list[float]]:
        raise Error("use TextDetectionModel_EAST or TextDetectionModel_DB.")


class TextDetectionModel_EAST(TextDetectionModel):
    """For a net with two outputs: four distances and an angle at each position, then a score."""

    __module__ = "caffe.dnn"
    _confidence, _overlap = 0.5, 0.0

    def setConfidenceThreshold(self, confThreshold: float) -> Self:
        self._confidence = float(np.float32(confThreshold))
        return self

    def getConfidenceThreshold(self) -> float:
        return self._confidence

    def setNMSThreshold(self, nmsThreshold: float) -> Self:
        self._overlap = float(np.float32(nmsThreshold))
        return self

    def getNMSThreshold(self) -> float:
        return self._overlap

    def _boxes(self, frame: Any) -> tuple[list[Box], list[float]]:
        outputs = self.predict(frame)
        shapes = [output.shape for output in outputs]
        if len(shapes[0]) != 4 or shapes != [(1, n, *shapes[0][2:]) for n in (5, 1)]:
            raise Error(f"the outputs must be (1, 5, H, W) and (1, 1, H, W), but are {shapes}.")
        rows, columns = np.nonzero(outputs[1][0, 0] >= self._confidence)
        scores = outputs[1][0, 0, rows, columns].tolist()
        up, right, down, left, angle = outputs[0][0][:, rows, columns]
        along, across = (right - left) / 2, (down - up) / 2
        x = columns * _EAST_STRIDE + np.cos(angle) * along + np.sin(angle) * across
        y = rows * _EAST_STRIDE - np.sin(angle) * along + np.cos(angle) * across
        table = np.column_stack([x, y, left + right, up + down, -np.degrees(angle)]).tolist()
        boxes = [((x, y), (width, height), turn) for x, y, width, height, turn in table]
        kept = _opencv().dnn.NMSBoxesRotated(boxes, scores, self._confidence, self._overlap)
        scales = np.divide(as_image(frame).shape[1::-1], self._size)
        return [_scaled(boxes[i], *scales.tolist()) for i in kept], [scores[i] for i in kept]


class TextDetectionModel_DB(TextDetectionModel):
    """For a net whose output is the probability of text at each position."""

    __module__ = "caffe.dnn"
    _binary, _polygon, _unclip, _candidates = float(np.float32(0.3)), 0.5, 2.0, 0

    def setBinaryThreshold(self, binaryThreshold: float) -> Self:
        self._binary = float(np.float32(binaryThreshold))
        return self

    def getBinaryThreshold(self) -> float:
        return self._binary

    def setPolygonThreshold(self, polygonThreshold: float) -> Self:
        self._polygon = float(np.float32(polygonThreshold))
        return self

    def getPolygonThreshold(self) -> float:
        return self._polygon

    def setUnclipRatio(self, unclipRatio: float) -> Self:
        self._unclip = float(unclipRatio)
        return self

    def getUnclipRatio(self) -> float:
        return self._unclip

    def setMaxCandidates(self, maxCandidates: int) -> Self:
        self._candidates = int(maxCandidates)
        return self

    def getMaxCandidates(self) -> int:
        return self._candidates

    def _boxes(self, frame: Any) -> tuple[list[Box], list[float]]:
        outlines, scores = self._outlines(frame)
        return [_lying(_opencv().minAreaRect(outline)) for outline in outlines], scores

    def _outlines(self, frame: Any) -> tuple[list[np.ndarray], list[float]]:
        cv2, output = _opencv(), self._only_output(frame)
        if output.ndim < 2 or output.size != output.shape[-2] * output.shape[-1]:
            raise Error(f"the output must be one map, but has the shape {output.shape}.")
        chances = output.reshape(output.shape[-2:])
        scales = np.divide(as_image(frame).shape[1::-1], output.shape[:-3:-1], dtype=np.float32)
        is_text = (chances > self._binary).astype(np.uint8)
        contours, _ = cv2.findContours(is_text, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        outlines, scores = [], []
        for contour in contours[: self._candidates if self._candidates > 0 else None]:
            x, y, width, height = cv2.boundingRect(contour)
            inside = np.zeros((height, width), np.uint8)
            cv2.fillPoly(inside, [contour], 1, offset=(-x, -y))
            score = float(chances[y : y + height, x : x + width][inside > 0].mean(dtype=float))
            box = cv2.minAreaRect((contour.astype(np.float32) * scales).astype(np.int32))
            if score >= self._polygon and min(box[1][::-1] / scales) >= 3:
                outlines.append(_widened(cv2.boxPoints(_lying(box)), self._unclip))
                scores.append(score)
        return outlines, scores


def _opencv() -> Any:
    try:
        return importlib.import_module("cv2")
    except ModuleNotFoundError:
        raise Error("the detectors of text need OpenCV, which is not installed.") from None


def _vector(scores: list[float]) -> Any:
    return np.array(scores, np.float32) if scores else ()


def _scaled(box: Box, across: float, down: float) -> Box:
    """The box in a frame that is so much larger, at about the same angle."""
    (x, y), (width, height), angle = box
    if abs(across - down) <= 0.01:
        return (x * across, y * down), (width * across, height * down), angle
    cv2 = _opencv()
    centre, sides, turned = cv2.minAreaRect(
        cv2.boxPoints(box) * np.array([across, down], np.float32)
    )
    quarters = round((angle - turned) / 90)
    return centre, sides[::-1] if quarters % 2 else sides, turned + 90 * quarters


def _lying(box: Box) -> Box:
    """The same box, described as wider than high unless it then stands nearly upright."""
    centre, sides, angle = box
    if sides[0] < sides[1] or abs(angle) >= 60:
        return centre, sides[::-1], angle - 90 * float(np.sign(angle))
    return box


def _widened(corners: np.ndarray, ratio: float) -> np.ndarray:
    """Move each side of a rectangle out by `ratio` times its area over its circumference."""
    lengths = np.hypot(*(corners - np.roll(corners, 1, 0)).T)
    distance = lengths[0] * lengths[1] * ratio / lengths.sum()
    ends = np.rint(corners).astype(float)
    sides = ends - np.roll(ends, 1, 0)
    normals = sides[:, ::-1] * [1, -1] / np.hypot(*sides.T)[:, None]
    offsets = (normals * ends).sum(1) + distance
    # Each new corner lies on two sides in a row. They come in OpenCV's order.
    pairs = np.stack([normals, np.roll(normals, -1, 0)], 1)
    limits = np.stack([offsets, np.roll(offsets, -1)], 1)[..., None]
    return (np.linalg.pinv(pairs) @ limits)[..., 0].astype(np.float32)
