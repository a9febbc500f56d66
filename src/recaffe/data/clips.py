"""Batches of short clips, from folders of frames or from video files."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recaffe.data.feed import Batch, decode_each
from recaffe.data.transform import check_mean_values
from recaffe.data.turn import Shuffler, Turn
from recaffe.errors import Error, printable
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.files import resolve
from recaffe.formats.images import check_image_size, decode_image, read_image_bytes, resize_image
from recaffe.formats.limits import MAX_ELEMENTS
from recaffe.formats.lists import ListedFiles, name_and_counts, read_rows
from recaffe.formats.stored import read_blob
from recaffe.schedule.values import Shape

#: C3D's names for a folder's frames, and video-caffe's.
_FRAME_NAMES = ("{:06d}.jpg", "image_{:04d}.jpg")
_TRANSFORMS = ("scale", "mirror", "crop_size", "mean_file", "mean_value")


class _Listed(NamedTuple):
    name: str
    #: The first frame. With temporal jitter, a folder's number of frames.
    frame: int
    label: int
    line: int


class ClipSource:
    """Clips in the list's order, or in a new random order every epoch."""

    is_slow = True

    def __init__(
        self, path: Path, layer: pb.LayerParameter, trains: bool, named_in: str | None
    ) -> None:
        param = self._param = layer.video_data_param
        self._path, self._transform, self._trains = path, layer.transform_param, trains
        for field, _ in self._transform.ListFields():
            if field.name not in _TRANSFORMS:
                raise Error(f"it cannot apply {field.name}, which is in its transform_param")
        if not (param.new_length and param.sampling_rate):
            raise Error("new_length and sampling_rate must be at least 1")
        if bool(param.new_height) != bool(param.new_width):
            raise Error("set both new_height and new_width, or neither")
        check_image_size(param.new_height, param.new_width)
        if 3 * param.new_length * param.new_height * param.new_width > MAX_ELEMENTS:
            raise Error(f"a clip would exceed the limit of {MAX_ELEMENTS:,} elements")
        self._has_videos = param.HasField("use_image") and not param.use_image
        if self._has_videos and not param.is_color:
            raise Error("video files are read in colour, so is_color must be true")
        self._listed = _read_list(path, not (self._has_videos and param.use_temporal_jitter))
        self._files = ListedFiles(path, param.root_folder, named_in)
        self._mean = _read_mean(self._transform, 3 if param.is_color else 1, named_in)
        self._shuffler = Shuffler()
        first = self._clip(self._listed[0], np.random.default_rng(0))
        self.item_shapes: list[Shape] = [first.shape, ()]

    def load(self, turn: Turn) -> Batch:
        skipped = turn.seed % self._param.rand_skip if self._param.rand_skip else 0
        indices: Sequence[int] = [position + skipped for position in turn.positions]
        if self._param.shuffle:
            indices = self._shuffler.indices(indices, len(self._listed), turn.seed).tolist()
        listed = [self._listed[index % len(self._listed)] for index in indices]
        jobs = [(entry, turn.record_stream(index)) for index, entry in enumerate(listed)]
        clips = decode_each(lambda job: self._clip(*job), jobs)
        for entry, clip in zip(listed, clips, strict=True):
            if clip.shape != clips[0].shape:
                raise Error(f"{self._name(entry)}: {_unequal(clip, clips[0], 'clips of a batch')}")
        return [np.stack(clips), np.array([entry.label for entry in listed], np.float32)]

    def _clip(self, entry: _Listed, rng: "np.random.Generator") -> np.ndarray:
        """(C, frames, H, W), transformed."""
        param = self._param
        try:
            frames = (self._from_video if self._has_videos else self._from_folder)(entry, rng)
            if param.new_height:
                frames = [resize_image(each, param.new_height, param.new_width) for each in frames]
            for frame in frames:
                if frame.shape != frames[0].shape:
                    raise Error(_unequal(frame, frames[0], "frames"))
            return self._transformed(np.stack(frames, axis=1, dtype=np.float32), rng)
        except Error as error:
            raise Error(f"{self._name(entry)}: {error}") from None

    def _from_folder(self, entry: _Listed, rng: "np.random.Generator") -> list[np.ndarray]:
        jitters = self._param.use_temporal_jitter
        numbers = self._numbers(1 + self._jitter(entry.frame, rng) if jitters else entry.frame)
        folder, pattern = self._find_frames(entry.name, numbers[0])
        frames = []
        for name in map(pattern.format, numbers):
            try:
                frames.append(decode_image(read_image_bytes(folder / name), self._param.is_color))
            except Error as error:
                raise Error(f"{name}: {error}") from None
        return frames

    def _find_frames(self, name: str, first: int) -> tuple[Path, str]:
        """The folder, and how its frames are named."""
        failures = []
        for pattern in _FRAME_NAMES:
            try:
                return self._files.find(f"{name}/{pattern.format(first)}").parent, pattern
            except Error as error:
                failures.append(error)
        raise Error(f"{failures[0]}. If the list names video files, write `use_image: false`.")

    def _from_video(self, entry: _Listed, rng: "np.random.Generator") -> list[np.ndarray]:
        try:
            cv2 = importlib.import_module("cv2")
        except ImportError:
            raise Error(
                "reading video files needs OpenCV: pip install opencv-python-headless. Folders of "
                "frames do not."
            ) from None
        video = cv2.VideoCapture(str(self._files.find(entry.name)))
        try:
            if not video.isOpened():
                raise Error("OpenCV cannot open it as a video")
            first = entry.frame
            if self._param.use_temporal_jitter:
                first = self._jitter(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), rng)
            numbers, frames = self._numbers(first), []
            # Seeking is not exact in every format.
            for number in range(numbers[-1] + 1):
                if not video.grab():
                    raise Error(f"it has {number} frames, but the clip needs {numbers[-1] + 1}")
                if number in numbers:
                    is_decoded, frame = video.retrieve()
                    if not is_decoded:
                        raise Error(f"OpenCV cannot decode its frame {number}")
                    frames.append(frame.transpose(2, 0, 1))
            return frames
        finally:
            video.release()

    def _numbers(self, first: int) -> range:
        step = self._param.sampling_rate
        return range(first, first + self._param.new_length * step, step)

    def _jitter(self, count: int, rng: "np.random.Generator") -> int:
        """How many of `count` frames to skip."""
        span = self._param.new_length * self._param.sampling_rate
        if count < span:
            raise Error(f"it has {count} frames, but a clip spans {span}")
        return int(rng.integers(count - span + 1)) if self._trains else 0

    def _transformed(self, clip: np.ndarray, rng: "np.random.Generator") -> np.ndarray:
        transform = self._transform
        if transform.HasField("mean_file") and self._mean.shape != clip.shape:
            raise Error(f"the clip has the shape {clip.shape}, but mean_file {self._mean.shape}")
        clip -= self._mean
        if side := transform.crop_size:
            slack = np.array(clip.shape[2:]) - side
            if slack.min() < 0:
                raise Error(f"crop_size is {side}, but its frames are only {clip.shape[2:]}")
            row, column = rng.integers(slack + 1) if self._trains else slack // 2
            clip = clip[..., row : row + side, column : column + side]
        if transform.mirror and rng.integers(2):
            clip = clip[..., ::-1]
        return clip * np.float32(transform.scale)

    def _name(self, entry: _Listed) -> str:
        return f"{self._path}:{entry.line}: '{printable(entry.name)}'"


def _read_list(path: Path, has_frames: bool) -> list[_Listed]:
    listed = []
    for line, text in read_rows(path):
        if (fields := name_and_counts(text, 1 + has_frames)) is None:
            wanted = "a path, a frame's number and a label" if has_frames else "a path and a label"
            raise Error(f"{path}:{line}: '{printable(text)}' should be {wanted}")
        name, numbers = fields
        listed.append(_Listed(name, numbers[0] * has_frames, numbers[-1], line))
    if not listed:
        raise Error(f"the list {path} is empty")
    return listed


def _read_mean(
    transform: pb.TransformationParameter, channels: int, named_in: str | None
) -> np.ndarray:
    if not transform.HasField("mean_file"):
        values = list(transform.mean_value) or [0]
        check_mean_values(len(values), channels)
        return np.array(values, np.float32).reshape(-1, 1, 1, 1)
    if transform.mean_value:
        raise Error("give either mean_file or mean_value, not both")
    mean = read_blob(resolve(transform.mean_file, named_in)).data
    return mean[0] if mean.ndim == 5 and len(mean) == 1 else mean


def _unequal(one: np.ndarray, first: np.ndarray, things: str) -> str:
    sizes = f"{first.shape[-2:]} and {one.shape[-2:]}"
    return f"the {things} have the sizes {sizes}. Set new_height and new_width."
