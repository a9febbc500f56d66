"""All the forks' steps for one image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recaffe.data.augment import boxes as geometry
from recaffe.data.augment.colors import Distortion
from recaffe.data.augment.crops import Cropper, Expansion, cut, frame_of
from recaffe.data.augment.fields import as_byte_values, number, per_channel
from recaffe.data.augment.noise import Noise
from recaffe.data.augment.resampling import Region, resample
from recaffe.data.augment.sizes import Policy, RandomArea, RandomResize, RandomSide, Resize
from recaffe.data.turn import Turn
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.images import check_image_size

_BATCHES_PER_POLICY = 10


class Augmented(NamedTuple):
    image: np.ndarray
    boxes: np.ndarray
    #: What the boxes' x and y are multiplied by at the very end, if nothing more is cropped.
    box_units: tuple[float, float]


class Augmentation:
    """An image's result depends only on the turn's seed and the image's position in the stream."""

    def __init__(
        self,
        param: pb.TransformationParameter,
        mean: Sequence[float],
        crop: tuple[int, int],
        has_nvidia_resize: bool,
        cropper: Cropper | None,
    ) -> None:
        has = param.HasField
        self._distortion = Distortion(param.distort_param) if has("distort_param") else None
        self._expansion = Expansion(param.expand_param) if has("expand_param") else None
        self._noise = Noise(param.noise_param) if has("noise_param") else None
        self._cropper = cropper
        self._mean = mean
        self._to_rgb = param.cvt_bgr2rgb
        self.emit = param.emit_constraint if has("emit_constraint") else None
        number(param.emit_constraint, "emit_overlap", 0, 1)

        policies = [*[param.resize_param] * has("resize_param"), *param.further_resize_param]
        rules: dict[str, RandomResize | RandomSide | RandomArea] = {}
        if has_nvidia_resize:
            rules["NVIDIA's random resize"] = RandomResize(param, crop)
        if has("random_resize_param"):
            rules["random_resize_param"] = RandomSide(param.random_resize_param)
        if has("random_aspect_ratio_param"):
            area = RandomArea(param.random_aspect_ratio_param, param.crop_size)
            rules["random_aspect_ratio_param"] = area
        if len(names := [*["resize_param"] * bool(policies), *rules]) > 1:
            raise Error(f"transform_param has both {names[0]} and {names[1]}. Keep one of them.")
        self._random_resize = next(iter(rules.values()), None)
        self._policies = [Policy(policy) for policy in policies]
        chances = [number(each, "prob", 0, default=1) for each in policies]
        self._chances = np.cumsum(chances)
        if len(policies) > 1 and not self._chances[-1]:
            raise Error("every resize_param has prob 0")

    def first_shape(self, image: np.ndarray) -> tuple[int, ...]:
        """A shape that this image can become, for set-up. The first `resize_param` counts."""
        self._check(image)
        policy = self._policies[0] if self._policies else None
        channels, height, width = image.shape
        size = self._resize(policy, height, width, np.random.default_rng(0)).size
        return channels, *(policy.padded_size(size) if policy else size)

    def apply(
        self, image: np.ndarray, turn: Turn, index: int, boxes: np.ndarray = geometry.NO_BOXES
    ) -> Augmented:
        """Change the turn's image of this index, and its boxes."""
        self._check(image)
        rng, policy = turn.record_stream(index), self._policy(turn)
        recolor = self._distortion.draw(rng) if self._distortion else None
        region, boxes = self._region(image, boxes, policy is not None and policy.pads, rng)
        size, interpolation, part = self._resize(policy, region.height, region.width, rng)
        if part is not None:
            boxes = geometry.project(boxes, frame_of(part, *region[2:]), self.emit)
            region = part._replace(top=region.top + part.top, left=region.left + part.left)

        is_bytes = image.dtype == np.uint8
        canvas = per_channel(self._mean, len(image), "mean_value")
        canvas = as_byte_values(canvas) if is_bytes else canvas
        if recolor or size != region[2:] or region != (0, 0, *image.shape[1:]):
            image = resample(image, region, size, interpolation, canvas, recolor)
        if self._to_rgb:
            image = image[::-1]
        if policy and policy.pads:
            image = policy.pad(image, is_bytes)
        if self._noise:
            image = self._noise.apply(image, rng)
        if policy is None or not len(boxes):
            return Augmented(image, boxes, (1, 1))
        boxes = policy.move_boxes(boxes, region.height, region.width)
        return Augmented(image, boxes, policy.box_units(region.height, region.width))

    def _check(self, image: np.ndarray) -> None:
        for step in (self._distortion, self._noise):
            if step:
                step.check(image)
        if self._to_rgb and len(image) != 3:
            raise Error(f"cvt_bgr2rgb needs three channels, but the image has {len(image)}")

    def _policy(self, turn: Turn) -> Policy | None:
        if len(self._policies) < 2:
            return self._policies[0] if self._policies else None
        draw = turn.period_stream(_BATCHES_PER_POLICY).random() * self._chances[-1]
        return self._policies[np.searchsorted(self._chances, draw, "right")]

    def _region(
        self, image: np.ndarray, boxes: np.ndarray, keeps_aspect: bool, rng: np.random.Generator
    ) -> tuple[Region, np.ndarray]:
        """What expansion and then a crop leave in view."""
        _, height, width = image.shape
        region = Region(0, 0, height, width)
        if self._expansion and (canvas := self._expansion.draw(height, width, rng)):
            region, boxes = (
                canvas,
                geometry.project(boxes, frame_of(canvas, height, width), self.emit),
            )
        if self._cropper and (frame := self._cropper.draw(boxes, keeps_aspect, rng)):
            region, boxes = cut(region, frame), geometry.project(boxes, frame, self.emit)
        return region, boxes

    def _resize(
        self, policy: Policy | None, height: int, width: int, rng: np.random.Generator
    ) -> Resize:
        rule = policy or self._random_resize
        resize = rule.draw(height, width, rng) if rule else Resize((height, width))
        if rule or self._expansion:
            check_image_size(*resize.size)
        return resize
