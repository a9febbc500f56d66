"""Filtering: which layers belong to the net in a given phase, level and set of stages."""

from collections.abc import Iterable
from dataclasses import dataclass

from recaffe.formats import caffe_pb2 as pb
from recaffe.graph.specs import LayerSpec


@dataclass(frozen=True)
class RemovedLayer:
    """A layer that was filtered out. The reason is a clause that quotes the rule."""

    spec: LayerSpec
    reason: str


@dataclass(frozen=True)
class Filtered:
    kept: list[LayerSpec]
    removed: list[RemovedLayer]


def filter_layers(specs: Iterable[LayerSpec], state: pb.NetState) -> Filtered:
    """Keep the layers that meet one of their `include` rules, or none of their `exclude` rules."""
    result = Filtered([], [])
    for spec in specs:
        reason = _reason_to_remove(spec, state)
        if reason is None:
            result.kept.append(spec)
        else:
            result.removed.append(RemovedLayer(spec, reason))
    return result


def _reason_to_remove(spec: LayerSpec, state: pb.NetState) -> str | None:
    include, exclude = spec.param.include, spec.param.exclude
    if include and exclude:
        raise spec.place.error("has both include and exclude rules. Keep only one kind.")
    for rule in exclude:
        if _unmet_condition(rule, state) is None:
            return f"it has the rule exclude {_rule_text(rule)}, which the net's state meets"
    failures = []
    for rule in include:
        unmet = _unmet_condition(rule, state)
        if unmet is None:
            return None
        failures.append(f"the rule include {_rule_text(rule)}, but {unmet}")
    return "it has " + "; and ".join(failures) if failures else None


def _unmet_condition(rule: pb.NetStateRule, state: pb.NetState) -> str | None:
    """What about the state breaks the rule, or None if the rule is met."""
    if rule.HasField("phase") and rule.phase != state.phase:
        return f"the phase is {pb.Phase.Name(state.phase)}"
    too_low = rule.HasField("min_level") and state.level < rule.min_level
    too_high = rule.HasField("max_level") and state.level > rule.max_level
    if too_low or too_high:
        return f"the level is {state.level}"
    for stage in rule.stage:
        if stage not in state.stage:
            return f"stage {stage!r} is not set"
    for stage in rule.not_stage:
        if stage in state.stage:
            return f"stage {stage!r} is set"
    return None


def _rule_text(rule: pb.NetStateRule) -> str:
    conditions = []
    if rule.HasField("phase"):
        conditions.append(f"phase: {pb.Phase.Name(rule.phase)}")
    if rule.HasField("min_level"):
        conditions.append(f"min_level: {rule.min_level}")
    if rule.HasField("max_level"):
        conditions.append(f"max_level: {rule.max_level}")
    conditions += [f"stage: {stage!r}" for stage in rule.stage]
    conditions += [f"not_stage: {stage!r}" for stage in rule.not_stage]
    return " ".join(["{", *conditions, "}"])
