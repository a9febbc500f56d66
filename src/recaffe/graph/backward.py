"""The need-backward analysis: which layers run backward, and into which of their bottoms."""

from collections.abc import Sequence
from dataclasses import dataclass

from recaffe.graph.specs import Port
from recaffe.graph.wiring import Wiring


@dataclass(frozen=True)
class BackwardFacts:
    """What the analysis needs to know about one layer."""

    #: Whether it has a parameter whose `lr_mult` is not 0.
    learns: bool
    #: The weight of each top in the loss, implied ones included. Missing entries are 0.
    loss_weights: Sequence[float]
    #: As written in the definition: empty, or one for each bottom.
    propagate_down: Sequence[bool]
    #: For each bottom, whether `force_backward` applies to it.
    forceable: Sequence[bool]


@dataclass(frozen=True)
class BackwardNeeds:
    #: For each layer, whether it runs backward.
    layers: list[bool]
    #: For each layer and bottom, whether the layer writes that diff.
    bottoms: list[list[bool]]
    #: For each layer, why or why not, in a few words.
    reasons: list[str]


def mark_backward(wiring: Wiring, facts: Sequence[BackwardFacts], force: bool) -> BackwardNeeds:
    """A layer runs backward if something at or below it learns, and a loss's gradient gets to it.

    `force` turns on every layer and every forceable bottom, whatever `propagate_down` says.
    """
    needs = _mark_above_learners(wiring, facts)
    _drop_unreached(wiring, facts, needs)
    for index, layer in enumerate(facts):
        if force:
            if not needs.layers[index]:
                needs.layers[index] = True
                needs.reasons[index] = "force_backward is set"
            pairs = zip(needs.bottoms[index], layer.forceable, strict=True)
            needs.bottoms[index] = [needed or forceable for needed, forceable in pairs]
        elif not needs.layers[index]:
            needs.bottoms[index] = [False] * len(needs.bottoms[index])
    return needs


def _mark_above_learners(wiring: Wiring, facts: Sequence[BackwardFacts]) -> BackwardNeeds:
    needs = BackwardNeeds([], [], [])
    for layer, sources in zip(facts, wiring.sources, strict=True):
        below = [needs.layers[source.layer] for source in sources]
        needs.layers.append(layer.learns or any(below))
        needs.bottoms.append(list(layer.propagate_down) or below)
        if layer.learns:
            needs.reasons.append("it has parameters to learn")
        elif any(below):
            needs.reasons.append("a layer below it learns")
        else:
            needs.reasons.append("nothing at or below it learns")
    return needs


def _drop_unreached(wiring: Wiring, facts: Sequence[BackwardFacts], needs: BackwardNeeds) -> None:
    """Walk down from the losses, turning off the layers that no gradient gets to."""
    feeds_loss: set[Port] = set()
    blocked: set[Port] = set()
    for index in reversed(range(len(facts))):
        tops = [Port(index, slot) for slot in range(len(wiring.tops[index]))]
        # A weighted top has a gradient of its own, whatever its reader sends back.
        weighted = any(facts[index].loss_weights)
        contributes = weighted or any(top in feeds_loss for top in tops)
        cut_off = not weighted and all(top in blocked for top in tops)
        if needs.layers[index] and (cut_off or not contributes):
            needs.layers[index] = False
            needs.reasons[index] = (
                "propagate_down cuts it off from the loss" if contributes else "it feeds no loss"
            )
        if cut_off or not contributes:
            needs.bottoms[index] = [False] * len(needs.bottoms[index])
        if contributes:
            feeds_loss.update(wiring.sources[index])
        for source, needed in zip(wiring.sources[index], needs.bottoms[index], strict=True):
            if not needed:
                blocked.add(source)
