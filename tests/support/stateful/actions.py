"""What scripts do to a net. Each action takes a `Pair`, and does nothing if it cannot be done."""

import functools

from support.stateful import contents, subject
from support.stateful.oracle.net import is_defined, undefined
from support.stateful.trial import Mismatch

# Passes.


def forward(pair):
    for _ in range(pair.trial.rng.choice([1, 1, 1, 2, 4])):
        _forward(pair, None, None)


def partial_forward(pair):
    rng, last = pair.trial.rng, len(pair.model.nodes) - 1
    start = rng.randint(0, min(pair.model.shaped, last)) if pair.trial.chance(0.7) else 0
    _forward(pair, start, rng.randint(start, last) if not start or pair.trial.chance(0.5) else None)


def patch_and_resume(pair):
    """Write into an inner blob, and run on from the layer that reads it, as in an ablation."""
    for _ in range(pair.trial.rng.randint(1, 3)):
        _patch_and_resume(pair)


def _patch_and_resume(pair):
    if pair.trial.chance(0.5):
        _forward(pair, None, None)
    places = _editable(pair, "data")
    readers = [
        (node.index, ("data", blob.name))
        for node in pair.model.nodes[: pair.model.shaped + 1]
        for blob in node.bottoms * len(node.bottoms)  # Favour the layers that join branches.
        if ("data", blob.name) in places
    ]
    if readers:
        start, place = pair.trial.rng.choice(readers)
        _edit(pair, place)
        _forward(pair, start, None)


def _forward(pair, start, end):
    trial, model = pair.trial, pair.model
    first, last = start or 0, len(model.nodes) - 1 if end is None else end
    nodes = model.nodes[first : last + 1]
    if pair.lean and not _lean_net_can_run(pair, nodes):
        return
    tops = [blob.name for node in nodes for blob in node.tops if blob.writers[-1] <= last]
    wanted = trial.rng.sample(tops, min(len(tops), trial.rng.choice([0, 0, 0, 1, 2])))
    arguments = _range(pair, start, end)
    if wanted:
        arguments["blobs"] = wanted
    seeds = {}
    if not first and trial.chance(0.3):
        seeds = {name: trial.seed() for name in pair.inputs}
    pair.log(f"forward({arguments})" + f" with inputs of the seeds {seeds}" * bool(seeds))
    for name, seed in seeds.items():
        arguments[name] = contents.values(model.blobs[name].shape, pair.inputs[name].kind, seed)
        pair.tell("write", ("data", name), arguments[name].astype(float))

    patched = _plan_hook_edit(pair, nodes)
    results = pair.net.forward(**arguments)
    if patched is None:
        pair.tell("forward", first, last)
    else:
        pair.tell("forward", first, patched)
        pair.tell("edit", *pair.hook_edits.pop(patched))
        pair.tell("forward", patched + 1, last)
    pair.requested, pair.just_ran = set(wanted), len(nodes) == len(model.nodes)
    _check_hooks(pair, "forward", range(first, last + 1))
    names = model.outputs if end is None else nodes[-1].spec.tops
    _check_results(pair, "data", results, names + wanted)


def _lean_net_can_run(pair, nodes):
    """It must have kept all that enters the range."""
    kept, first = pair.places("data"), nodes[0].index
    entering = (blob for node in nodes for blob in node.bottoms if blob.writers[0] < first)
    return all(("data", blob.name) in kept for blob in entering)


def backward(pair):
    if not pair.just_ran and (pair.lean or not _have_run(pair.model.nodes)):
        _forward(pair, None, None)
    _backward(pair, None, None)


def partial_backward(pair):
    ran = [node.index for node in pair.model.nodes if _have_run(pair.model.nodes[: node.index + 1])]
    if ran and not pair.lean:
        start = pair.trial.rng.choice(ran)
        end = pair.trial.rng.randint(0, start) if pair.trial.chance(0.4) else None
        for blob in pair.model.nodes[start].tops:
            if ("diff", blob.name) in _editable(pair, "diff") and pair.trial.chance(0.6):
                pair.edit(("diff", blob.name), "fill", pair.trial.seed())
        _backward(pair, start, end)


def _have_run(nodes):
    return all(node.seen is not None and all(top.usable for top in node.tops) for node in nodes)


def _backward(pair, start, end):
    trial, model = pair.trial, pair.model
    first, last = len(model.nodes) - 1 if start is None else start, end or 0
    if start is None:
        _give_output_diffs(pair)
    if not all(is_defined(param.diff) for param in model.params) and trial.chance(0.8):
        clear_param_diffs(pair)
    arguments = _range(pair, start, end)
    pair.log(f"backward({arguments})")
    outputs = [model.blobs[name] for name in model.outputs]
    if all(blob.shape and not blob.loss_weight for blob in outputs) and trial.chance(0.5):
        pair.log("  with the outputs' diffs as keywords")
        for blob in outputs:
            arguments[blob.name] = contents.values(blob.shape, "small", trial.seed())
            pair.tell("write", ("diff", blob.name), arguments[blob.name].astype(float))
    results = pair.net.backward(**arguments)
    pair.tell("backward", first, last)
    after_backward(pair)
    _check_hooks(pair, "backward", range(first, last - 1, -1))
    names = list(pair.inputs) if end is None else model.nodes[end].spec.bottoms
    _check_results(pair, "diff", results, names)


def _give_output_diffs(pair):
    for name in pair.model.outputs:
        blob = pair.model.blobs[name]
        if not blob.loss_weight and (not is_defined(blob.diff) or pair.trial.chance(0.4)):
            pair.edit(("diff", name), "fill", pair.trial.seed())


def after_backward(pair):
    """A lean net need not keep what in-place layers make of an output's diff."""
    pair.just_ran = False
    for name in pair.model.outputs if pair.lean else ():
        blob = pair.model.blobs[name]
        if len(blob.writers) > 1 and not blob.untouched:
            pair.tell("write", ("diff", name), undefined(blob.shape))


def _range(pair, start, end):
    ends = (("start", start), ("end", end))
    return {key: pair.model.nodes[index].spec.name for key, index in ends if index is not None}


def _check_results(pair, sort, results, names):
    if set(results) != set(names):
        raise Mismatch(f"the pass returned {sorted(results)}, not {sorted(set(names))}")
    for name in sorted(results):
        if pair.model.blobs[name].usable:
            pair.check((sort, name), results[name])
            if pair.trial.chance(0.1):
                pair.hold((sort, name), results[name])


# Hooks.


def add_hooks(pair):
    def hook(when, index):
        pair.calls.append((when, index))
        if when == "after_forward" and index in pair.hook_edits:
            place, *change = pair.hook_edits[index]
            contents.edit(subject.array_at(pair.net, place), *change)

    if pair.calls is None:
        pair.log("add hooks")
        pair.calls, pair.just_ran = [], False
        for when in subject.HOOKS:
            getattr(pair.net, when)(functools.partial(hook, when))


def _plan_hook_edit(pair, nodes):
    """Perhaps have a hook change one layer's top. Returns that layer's index, or None."""
    node = pair.trial.rng.choice(nodes)
    if pair.calls is None or pair.lean or node.spec.type == "Input" or node.tops[0].is_view:
        return None
    place = ("data", node.tops[0].name)
    pair.hook_edits = {node.index: (place, "data", "item", pair.trial.seed())}
    pair.log(f"  in which a hook does {pair.hook_edits}")
    return node.index


def _check_hooks(pair, direction, indices):
    if pair.calls is not None:
        expected = [(f"{when}_{direction}", i) for i in indices for when in ("before", "after")]
        if pair.calls != expected:
            raise Mismatch(f"the hooks were called as {pair.calls}")
        forget_hook_calls(pair)


def forget_hook_calls(pair):
    if pair.calls is not None:
        pair.calls = []


# Inputs and arrays.


def feed(pair):
    """New contents for every input. Some of them steer the shapes."""
    pair.just_ran = False
    for name in pair.inputs:
        _edit(pair, ("data", name), "fill")


def reshape_inputs(pair):
    trial = pair.trial
    for dim in trial.rng.choice(["N", "HW", "NHW"]):
        pair.sizes[dim] = trial.rng.randint(*trial.spec.ranges[dim])
    pair.log(f"reshape the inputs to {pair.sizes}")
    for name, each in pair.inputs.items():
        call = functools.partial(pair.net.blobs[name].reshape, *each.shape(pair.sizes))
        if not trial.bvlc and trial.chance(0.1):
            pair.log(f"reshape {name} twice, first with an interrupt")
            trial.interrupt(call, most=60)
        call()
        pair.tell("reshape_input", name, each.shape(pair.sizes))
    pair.check_held()
    feed(pair)
    if trial.chance(0.3):
        reshape_net(pair)
    elif trial.chance(0.3):
        interrupt(pair)


def reshape_net(pair):
    pair.log("reshape()")
    pair.net.reshape()
    pair.tell("reshape")
    pair.just_ran = False


def _editable(pair, *sorts):
    """Not the inputs that must hold whole numbers, nor loss weights that a reshape puts back."""

    def suits(place):
        if place[0] == "diff":
            blob = pair.model.blobs[place[1]]
            return not (blob.loss_weight and blob.shape)
        return pair.kind(place) not in ("label", "knob", "selector")

    return [place for place in pair.places(*sorts) if suits(place)]


def _edit(pair, place, how=None):
    trial = pair.trial
    how = how or trial.rng.choice(
        ["fill", "fill", "item", "halve"] + ["clear"] * (place[0] == "diff")
    )
    held = pair.following().get(place) if trial.chance(0.8) else None
    pair.edit(place, how, trial.seed(), held)
    pair.just_ran = False
    if pair.lean:  # It may keep a view of the blob as a copy.
        pair.requested = {name for name in pair.requested if not pair.model.blobs[name].is_view}


def write(pair):
    sort = pair.trial.rng.choice(["data", "data", "weight", "weight", "diff", "gradient"])
    places = _editable(pair, sort)
    if places:
        _edit(pair, pair.trial.rng.choice(places))


def write_held(pair):
    places = [p for p in _editable(pair, "data", "diff", "weight", "gradient") if p in pair.held]
    if places:
        _edit(pair, pair.trial.rng.choice(places))


def hold(pair):
    places = pair.places(pair.trial.rng.choice(["data", "data", "weight", "diff", "gradient"]))
    for place in pair.trial.rng.sample(places, min(len(places), 2)):
        pair.hold(place, subject.array_at(pair.net, place))


def drop(pair):
    """Let go of arrays, perhaps straight after writing to one."""
    if pair.trial.chance(0.5):
        write_held(pair)
    for place in [place for place in pair.held if pair.trial.chance(0.7)]:
        pair.log(f"drop {place}")
        del pair.held[place]
    pair.stale.clear()


def read(pair, share=0.3):
    sorts = [
        sort for sort in ("data", "diff", "weight", "gradient") if pair.trial.chance(2 * share)
    ]
    places = [place for place in pair.places(*sorts) if pair.trial.chance(share)]
    if places:
        pair.log("read " + ("everything" if share == 1 else str(places)))
    for place in places:
        pair.check(place)


# Parameters.


def clear_param_diffs(pair):
    pair.log("clear_param_diffs()")
    pair.net.clear_param_diffs()
    pair.tell("clear_param_diffs")


def random_weights(trial, model, share):
    """Arrays for about this share of the layers, by name."""
    nodes = [node for node in model.nodes if node.params]
    nodes = [node for node in nodes if trial.chance(share)] or nodes[:1]
    return {
        node.spec.name: [contents.values(p.shape, p.kind, trial.seed()) for p in node.spec.params]
        for node in nodes
    }


def give_weights(oracles, arrays):
    for name, blobs in arrays.items():
        for index, array in enumerate(blobs):
            array = array.astype(float)
            for oracle in oracles:
                oracle.write(("weight", name, index), array)


def copy_from(pair, share=0.5):
    """From a file with new weights for some of the layers."""
    arrays = random_weights(pair.trial, pair.model, share)
    if arrays:
        pair.log(f"copy_from a file with {list(arrays)}")
        subject.write_weights(arrays)
        pair.net.copy_from(subject.WEIGHTS)
        give_weights(pair.oracles, arrays)
        pair.just_ran = False


def copy_from_net(pair):
    other = pair.trial.rng.choice(pair.trial.pairs)
    if pair.model.params:
        pair.log(f"copy_from what {other.name} saves")
        other.net.save(subject.WEIGHTS)
        pair.net.copy_from(subject.WEIGHTS)
        for mine, theirs in zip(pair.oracles, other.oracles):
            for place in pair.places("weight"):
                mine.write(place, theirs.read(place))
        pair.just_ran = False


def share_with(pair):
    other = pair.trial.rng.choice(pair.trial.pairs)
    if other is not pair and pair.model.params:
        pair.log(f"share_with({other.name})")
        pair.net.share_with(other.net)
        for mine, theirs in zip(pair.oracles, other.oracles):
            mine.share_with(theirs)
        pair.just_ran = False


# Interrupts.


def has_streams(pair):
    """Whether a forward pass moves on in data or random numbers. An interrupt may or may not."""
    drops = any(getattr(node.layer, "stream", None) for node in pair.model.nodes)
    return drops or pair.trial.spec.has("ImageData")


def interrupt(pair):
    """A call that is cut short, or that ends first. The oracle assumes the worse."""
    trial = pair.trial
    if trial.bvlc:
        return
    if pair.just_ran and trial.chance(0.5):
        name, outcome = "backward", ("abandon_backward",)
    elif has_streams(pair) or trial.chance(0.15):
        name, outcome = "reshape", ("forget", pair.model.shaped)
    else:
        name, outcome = "forward", ("abandon_forward",)
    pair.log(f"{name}()")
    trial.interrupt(getattr(pair.net, name))
    pair.tell(*outcome)
    if name == "reshape":
        dynamic = [node.index for node in pair.model.nodes if node.layer.dynamic]
        pair.tell("forget", min(dynamic, default=len(pair.model.nodes)))
    pair.requested, pair.just_ran = set(), False
    forget_hook_calls(pair)


#: What may come between a pass and a look at its blobs.
DISTURBANCES = (feed, copy_from, reshape_inputs, write, write_held, share_with, partial_forward)

#: How often each action is chosen.
ACTIONS = {
    forward: 12,
    partial_forward: 6,
    patch_and_resume: 5,
    backward: 9,
    partial_backward: 7,
    add_hooks: 0.4,
    feed: 4,
    reshape_inputs: 4,
    reshape_net: 0.5,
    write: 7,
    write_held: 4,
    hold: 4,
    drop: 2,
    clear_param_diffs: 2,
    copy_from: 1.5,
    copy_from_net: 0.7,
    share_with: 2,
    interrupt: 2.5,
}
