"""The defaults of SSD's fields that the schema cannot state, because it was released without."""

from typing import Any, TypeVar

from google.protobuf.message import Message

_Message = TypeVar("_Message", bound=Message)

_DEFAULTS: dict[str, dict[str, Any]] = {
    "MultiBoxLossParameter": {
        "loc_loss_type": "SMOOTH_L1",
        "loc_weight": 1,
        "share_location": True,
        "match_type": "PER_PREDICTION",
        "overlap_threshold": 0.5,
        "use_prior_for_matching": True,
        "use_difficult_gt": True,
        "neg_pos_ratio": 3,
        "neg_overlap": 0.5,
        "mining_type": "MAX_NEGATIVE",
        "sample_size": 64,
    },
    "DetectionEvaluateParameter": {"overlap_threshold": 0.5, "evaluate_difficult_gt": True},
}


def with_fork_defaults(written: _Message) -> _Message:
    """A copy in which the absent fields have the fork's defaults."""
    complete = type(written)(**_DEFAULTS[written.DESCRIPTOR.name])
    complete.MergeFrom(written)
    return complete
