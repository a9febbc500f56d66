"""AnnotatedData, the data layer of SSD and MobileNet-YOLO."""

from collections.abc import Sequence
from pathlib import Path

from recaffe.data.annotated import YOLO_ROWS, AnnotatedSource, cropper_for
from recaffe.data.feed import Source
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, register
from recaffe.layers.data_files import FileData


@register("AnnotatedData")
class AnnotatedData(FileData):
    """Reads images and their boxes from a database that `convert_annoset` made, and augments them.

    The steps are distort, expand, a sampled crop, resize and noise, and then those of Data. The
    label is (1, 1, boxes, 8), with rows of image, class, instance, xmin, ymin, xmax, ymax and
    difficult; a batch without boxes has one row of -1. With `yolo_data_type: 1` it is
    (N, 1, 300, 5), or longer if need be: rows of class - 1, x and y of the centre, width and
    height, and then zeros. Corners and sizes are fractions of the image.
    """

    top_count = Count(1, 3)
    fields = ("data_param", "annotated_data_param", "transform_param")

    @classmethod
    def likely_label_shape(cls, param: pb.LayerParameter, data: Sequence[int]) -> Sequence[int]:
        is_yolo = param.annotated_data_param.yolo_data_type == 1
        return (*data[:1], 1, YOLO_ROWS, 5) if is_yolo else (1, 1, 1, 8)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.annotated_data_param
        if len(top) == 3:
            raise Error(
                "MobileNet-YOLO's third top, the masks that single_class, seg_scales, "
                "seg_resize_width and seg_resize_height describe, is not supported"
            )
        if param.yolo_data_type not in (0, 1):
            raise Error(f"yolo_data_type must be 0 or 1, not {param.yolo_data_type}")
        if param.difficult_label_warmup and param.train_diffcult and param.yolo_data_type:
            raise Error(
                "MobileNet-YOLO's difficult_label_warmup is not supported. For the same effect, "
                "train the first twentieth of the run with train_diffcult: false, and resume."
            )
        super().setup(bottom, top)
        if len(top) > 1 and self._source.label_shape is not None:
            top[1].reshape(self._source.label_shape)

    def open_source(self, path: Path) -> Source:
        param = self.param.annotated_data_param
        transform = self.transform(cropper_for(param), has_boxes=True)
        self._source = AnnotatedSource(path, param, transform, self.param.data_param.shuffle)
        return self._source
