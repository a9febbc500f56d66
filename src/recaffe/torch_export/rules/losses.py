"""Rules for losses and scores."""

from typing import Any

from recaffe.formats import caffe_pb2 as pb
from recaffe.torch_export.code import Code, call, first
from recaffe.torch_export.library import faces, linear, losses
from recaffe.torch_export.rule import Scope, Variables, rule
from recaffe.torch_export.rules.linear import rows_of


def divisor(layer: Any) -> str | float:
    """The `normalization` that the library's losses take."""
    mode = pb.LossParameter.NormalizationMode.Name(layer.normalization.mode).lower()
    return layer.normalization.fixed_divisor(0, 0) if mode in ("none", "pre_fixed") else mode


def _target(scope: Scope, bottom: Variables, index: int) -> Code:
    """Caffe sends a gradient to a target only for the sake of parameters, never of the input."""
    return bottom[index].call("detach") if scope.are_data[index] else bottom[index]


@rule("SoftmaxWithLoss", "SoftmaxWithLossOHEM", "InfogainLoss")
def softmax_loss(scope: Scope, layer: Any, bottom: Variables) -> list[Any]:
    options = {
        "axis": layer.class_axis,
        "ignored": layer.normalization.ignored,
        "weights": tuple(layer.class_weights),
        "smoothing": layer.smoothing or 0,
    }
    if len(bottom) == 3:
        options["matrix"] = _target(scope, bottom, 2)
    elif layer.type == "InfogainLoss":
        maker = call(linear.Constants, (layer.view.classes,) * 2)
        options["matrix"] = call(scope.module(maker, values={"values0": layer.stored}), None)
    return [
        call(losses.softmax_loss, *bottom[:2], normalization=divisor(layer), **options),
        bottom[0].call("softmax", layer.class_axis),
        f"{call(losses.cross_entropies, *bottom[:2], **options)}[0].reshape_as({bottom[1]})",
    ]


@rule("SigmoidCrossEntropyLoss")
def sigmoid_loss(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(
        losses.sigmoid_loss,
        bottom[0],
        _target(scope, bottom, 1),
        divisor(layer),
        ignored=layer.normalization.ignored,
    )


@rule("EuclideanLoss")
def euclidean_loss(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(losses.euclidean_loss, *bottom)


@rule("ContrastiveLoss")
def contrastive_loss(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(losses.contrastive_loss, *bottom, margin=layer.margin, legacy=layer.legacy)


@rule("HingeLoss")
def hinge_loss(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(losses.hinge_loss, *bottom, power=1 + layer.squared)


@rule("MultinomialLogisticLoss")
def logistic_loss(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(losses.logistic_loss, *bottom)


@rule("SmoothL1Loss")
def smooth_l1_loss(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(losses.smooth_l1_loss, *bottom, beta=1 / layer.steepness)


@rule("SmoothL1LossOHEM")
def region_smooth_l1_loss(scope: Scope, layer: Any, bottom: Variables) -> str:
    results = call(losses.region_smooth_l1_loss, *bottom, normalization=divisor(layer))
    return first(results, len(scope.tops))


@rule("BoxAnnotatorOHEM")
def hardest_regions(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(losses.hardest_regions, *bottom, quota=layer.quota, ignored=layer.ignored)


@rule("CtcLoss")
def ctc_loss(scope: Scope, layer: Any, bottom: Variables) -> str:
    steps = layer.param.ctc_loss_param.time_step or None
    return call(losses.ctc_loss, *bottom, blank=layer.blank, steps=steps)


@rule("CenterLoss")
def center_loss(scope: Scope, layer: Any, bottom: Variables) -> str:
    weight = next(iter(layer.param.loss_weight), 1.0)
    maker = call(faces.CenterLoss, layer.length, layer.classes, loss_weight=weight or 1.0)
    return call(scope.module(maker, ["weight"]), rows_of(bottom[0], layer.axis), bottom[1])


@rule("Accuracy")
def accuracy(scope: Scope, layer: Any, bottom: Variables) -> str:
    axis = layer.param.accuracy_param.axis % bottom[0].rank
    shares = call(
        losses.top_k_accuracy, *bottom, top_k=layer.top_k, axis=axis, ignored=layer.ignored
    )
    return first(shares, len(scope.tops))
