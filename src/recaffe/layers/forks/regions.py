"""Pooling over regions of interest: ROIPooling and PSROIPooling."""

from collections.abc import Sequence

import numpy as np

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.forks.shapes import check_positive, image_dims


class RegionPooling(Layer):
    """What the two layers share: a feature map, and rows of image index, x1, y1, x2, y2."""

    bottom_count = Count(2, 2)
    backward_reads = Reads.BOTTOMS

    def region_count(self, bottom: Blobs) -> int:
        dims = bottom[1].dims
        if not dims or bottom[1].count % 5 or 5 not in dims:
            raise Error(
                f"its second bottom must have rows of image index, x1, y1, x2 and y2, but has the "
                f"shape {dims}"
            )
        return bottom[1].count // 5

    def regions(self, bottom: Blobs) -> tuple[np.ndarray, np.ndarray]:
        """Each region's image, and its corners as (region, first or last, x or y)."""
        rows = bottom[1].values.read_host().reshape(-1, 5).astype(np.float32)
        batch = bottom[0].dims[0]
        bad = ~((rows[:, 0] >= 0) & (rows[:, 0] < batch) & (np.abs(rows) < 2**31).all(axis=1))
        if bad.any():
            raise Error(
                f"region {bad.argmax()} is {rows[bad.argmax()].tolist()}, but must be the index of "
                f"one of the {batch} images and then four coordinates"
            )
        return rows[:, 0].astype(np.int64), rows[:, 1:].reshape(-1, 2, 2)

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index == 0


@register("ROIPooling")
class ROIPooling(RegionPooling):
    """Fast R-CNN's maximum over a `pooled_h` by `pooled_w` grid of bins in each region.

    The bottoms are a map (N, C, H, W) and R rows of image index, x1, y1, x2, y2. The corners are
    multiplied by `spatial_scale` and rounded, and both belong to the region. Bins reach outwards
    to whole pixels; one outside the map gives 0. The top is (R, C, pooled_h, pooled_w).
    """

    fields = ("roi_pooling_param",)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.roi_pooling_param
        check_positive(
            pooled_h=param.pooled_h, pooled_w=param.pooled_w, spatial_scale=param.spatial_scale
        )
        channels = image_dims(bottom[0], "the feature map")[1]
        top[0].reshape(self.region_count(bottom), channels, param.pooled_h, param.pooled_w)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x = np.ascontiguousarray(bottom[0].values.read_host().transpose(0, 2, 3, 1))
        y = np.zeros(np.take(top[0].dims, [0, 2, 3, 1]), x.dtype)
        for region, (image, rows, columns) in enumerate(self._bins(bottom, top)):
            left, right = columns[0][0], columns[-1][1]
            for i, (start, end) in enumerate(rows):
                if start == end:
                    continue
                strip = x[image, start:end, left:right].max(axis=0)
                for j, (first, last) in enumerate(columns):
                    if first < last:
                        strip[first - left : last - left].max(axis=0, out=y[region, i, j])
        top[0].values.assign_host(y.transpose(0, 3, 1, 2))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if propagate_down[1]:
            bottom[1].gradient.clear()
        if not propagate_down[0]:
            return
        x = np.ascontiguousarray(bottom[0].values.read_host().transpose(0, 2, 3, 1))
        dy, dx = top[0].gradient.read_host(), np.zeros_like(x)
        channels = np.arange(x.shape[3])
        for region, (image, rows, columns) in enumerate(self._bins(bottom, top)):
            for i, j in np.ndindex(len(rows), len(columns)):
                place = (image, slice(*rows[i]), slice(*columns[j]))
                if x[place].size:
                    winners = x[place].reshape(-1, len(channels)).argmax(axis=0)
                    row, column = np.divmod(winners, x[place].shape[1])
                    dx[place][row, column, channels] += dy[region, :, i, j]
        bottom[0].gradient.assign_host(dx.transpose(0, 3, 1, 2))

    def _bins(self, bottom: Blobs, top: Blobs) -> list[tuple[int, list, list]]:
        """For each region its image, and the [start, end) of each bin's rows and columns."""
        images, corners = self.regions(bottom)
        scaled = corners.astype(np.float64) * self.param.roi_pooling_param.spatial_scale
        corners = _round(scaled.clip(-(2**31), 2**31).astype(np.float32))
        sizes = np.maximum(corners[:, 1] - corners[:, 0] + 1, 1)
        edges = []
        for xy, axis in ((1, 2), (0, 3)):
            offsets = _edges(np.zeros_like(sizes[:, xy]), sizes[:, xy], top[0].dims[axis])
            bounds = (offsets + corners[:, 0, xy, None, None]).clip(0, bottom[0].dims[axis])
            edges.append(bounds.astype(np.int64).tolist())
        return list(zip(images.tolist(), *edges, strict=True))


@register("PSROIPooling")
class PSROIPooling(RegionPooling):
    """R-FCN's position-sensitive average over a g by g grid of bins, where g is `group_size`.

    The bottoms are a map (N, output_dim g², H, W) and R rows of image index, x1, y1, x2, y2. Bin
    (i, j) of output channel c averages input channel (c g + i) g + j. The corners are rounded,
    and then multiplied by `spatial_scale`. The top is (R, output_dim, g, g).
    """

    fields = ("psroi_pooling_param",)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.psroi_pooling_param
        self.grid, outputs = param.group_size, param.output_dim
        check_positive(group_size=self.grid, output_dim=outputs, spatial_scale=param.spatial_scale)
        n, channels, h, w = image_dims(bottom[0], "the feature map")
        if channels != outputs * self.grid**2:
            raise Error(
                f"output_dim {outputs} and group_size {self.grid} need "
                f"{outputs * self.grid**2} channels, but the feature map has {channels}"
            )
        self.view = (n, outputs, self.grid, self.grid, h, w)
        top[0].reshape(self.region_count(bottom), outputs, self.grid, self.grid)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        # A bin's sum is a signed sum of four entries in a table of sums over rows and columns.
        corners, areas = self._corners(bottom)
        x = bottom[0].values.read_host().reshape(self.view)
        table = self._empty_table()
        table[:, :, :, 1:, 1:] = x.transpose(0, 2, 3, 4, 5, 1)
        for axis in (3, 4):
            np.cumsum(table, axis=axis, out=table)
        sums = sum(sign * table[index] for sign, index in corners)
        top[0].values.assign_host(np.where(areas, sums / areas.clip(1), 0).transpose(0, 3, 1, 2))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if propagate_down[1]:
            bottom[1].gradient.clear()
        if not propagate_down[0]:
            return
        corners, areas = self._corners(bottom)
        dy = top[0].gradient.read_host().transpose(0, 2, 3, 1)
        shares = np.where(areas, dy / areas.clip(1), 0)
        table = self._empty_table()
        for sign, index in corners:
            np.add.at(table, index, sign * shares)
        dx = table.cumsum(axis=3).cumsum(axis=4)[:, :, :, :-1, :-1]
        bottom[0].gradient.assign_host(dx.transpose(0, 5, 1, 2, 3, 4))

    def _empty_table(self) -> np.ndarray:
        n, outputs, _, _, h, w = self.view
        return np.zeros((n, self.grid, self.grid, h + 1, w + 1, outputs))

    def _corners(self, bottom: Blobs) -> tuple[list[tuple[int, tuple]], np.ndarray]:
        """The sign and the table's index for the four corners of all bins, and the bins' areas."""
        images, corners = self.regions(bottom)
        scale = np.float32(min(self.param.psroi_pooling_param.spatial_scale, 2**31))
        starts, ends = _round(corners[:, 0]) * scale, (_round(corners[:, 1]) + 1) * scale
        sizes = np.maximum(ends - starts, np.float32(0.1))
        rows, columns = (
            _edges(starts[:, xy], sizes[:, xy], self.grid).clip(0, limit).astype(np.int64)
            for xy, limit in ((1, self.view[4]), (0, self.view[5]))
        )
        rows, columns = rows[:, :, None], columns[:, None, :]
        bins = (images[:, None, None], *np.indices((self.grid, self.grid)))
        signed = [
            (1 if i == j else -1, (*bins, rows[..., i], columns[..., j]))
            for i, j in np.ndindex(2, 2)
        ]
        return signed, np.diff(rows) * np.diff(columns)


def _round(values: np.ndarray) -> np.ndarray:
    """C's rounding, which takes halves away from zero."""
    return np.trunc(values + np.copysign(0.5, values, dtype=np.float64)).astype(np.float32)


def _edges(starts: np.ndarray, sizes: np.ndarray, bins: int) -> np.ndarray:
    """[start, end) of equal bins, as (region, bin, 2). The forks too use single precision."""
    cuts = np.arange(bins + 1, dtype=np.float32) * (sizes / np.float32(bins))[:, None]
    cuts += starts[:, None]
    return np.stack([np.floor(cuts[:, :-1]), np.ceil(cuts[:, 1:])], axis=-1)
