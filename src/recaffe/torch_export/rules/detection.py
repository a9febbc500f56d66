"""Rules for the heads of detectors, and for SSD's loss."""

from typing import Any

from recaffe.dnn.detections import PaddedDetections
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layers.forks.ssd import box_sizes
from recaffe.torch_export.code import affine, call, first
from recaffe.torch_export.library import detection, multibox
from recaffe.torch_export.rule import Scope, Variables, rule
from recaffe.torch_export.rules.losses import divisor


def _coding(code: Any) -> str:
    return pb.PriorBoxParameter.CodeType.Name(code).lower()


@rule("PriorBox")
def prior_box(scope: Scope, layer: Any, bottom: Variables) -> str:
    param = layer.param.prior_box_param
    offsets = list(zip(param.offset_w, param.offset_h, strict=True))
    return call(
        detection.prior_boxes,
        bottom[0],
        layer.image_size or (bottom[1].size(3), bottom[1].size(2)),
        sizes=box_sizes(param),
        offsets=offsets or [(param.offset, param.offset)],
        variances=layer.variances,
        steps=layer.steps,
        clip=layer.clip,
    )


@rule("DetectionOutput", PaddedDetections)
def detection_output(scope: Scope, layer: Any, bottom: Variables) -> str:
    bounds = layer.bounds
    if layer.extent and len(bottom) == 4:
        bounds = tuple(affine(bottom[3].size(axis), shift=-1) for axis in (3, 2))
    return call(
        detection.detection_output,
        *bottom[:3],
        classes=layer.classes,
        background=layer.background,
        coding=_coding(layer.search.coding),
        overlap=layer.overlap,
        threshold=layer.threshold,
        top_k=layer.top_k,
        keep_top_k=layer.keep_top_k,
        eta=layer.eta if layer.eta < 1 else 1,
        extent=int(layer.extent),
        has_variances=layer.search.has_variances,
        bounds=bounds if layer.clip else None,
        padded=layer.by_score,
    )


@rule("Proposal")
def proposal(scope: Scope, layer: Any, bottom: Variables) -> str:
    settings = layer.settings
    found = call(
        detection.proposals,
        *bottom,
        anchors=layer.anchors(),
        stride=settings.feat_stride,
        min_size=settings.min_size,
        before=settings.pre_nms_topn or None,
        after=settings.post_nms_topn or None,
        overlap=settings.nms_thresh,
    )
    return first(found, len(scope.tops))


@rule("Yolov3DetectionOutput", "YoloDetectionOutput")
def yolo_detections(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(
        detection.yolo_detections,
        list(bottom),
        anchors=layer.anchors,
        threshold=layer.threshold,
        overlap=layer.overlap,
        coordinates=layer.coordinates,
        softmax=layer.uses_softmax,
    )


@rule("MultiBoxLoss")
def multibox_loss(scope: Scope, layer: Any, bottom: Variables) -> str:
    param, mines = layer.options, layer.mining == layer.options.MAX_NEGATIVE
    refused = {
        "mining_type: HARD_EXAMPLE": layer.mining == param.HARD_EXAMPLE,
        "nms_param": mines and param.HasField("nms_param") and param.nms_param.nms_threshold > 0,
        "share_location: false": not param.share_location,
        "use_prior_for_matching: false": not param.use_prior_for_matching,
    }
    if fields := [field for field, is_used in refused.items() if is_used]:
        raise Error(f"the translation does not have {' or '.join(fields)}")
    counted = layer.param.propagate_down or (True, True)
    return call(
        multibox.multibox_loss,
        *bottom,
        classes=layer.classes,
        background=layer.background,
        coding=_coding(param.code_type),
        threshold=param.overlap_threshold if param.match_type == param.PER_PREDICTION else None,
        mining=(param.neg_pos_ratio, param.neg_overlap) if mines else None,
        weights=(counted[0] * param.loc_weight, int(counted[1])),
        normalization=divisor(layer),
        softmax=layer.is_softmax,
        smooth=param.loc_loss_type == param.SMOOTH_L1,
        uses_difficult=param.use_difficult_gt,
        agnostic=param.map_object_to_agnostic,
        scales_offsets=param.encode_variance_in_target,
        ignores_crossing=param.ignore_cross_boundary_bbox,
        only_inside=param.bp_inside,
    )
