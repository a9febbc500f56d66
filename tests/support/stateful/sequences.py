"""One seed: a net, one to three ways of using it, and a sequence of actions."""

import random

from support.stateful import actions, subject
from support.stateful.inference import Inference
from support.stateful.nets import random_net
from support.stateful.training import Training
from support.stateful.trial import Pair, Trial

LENGTH = 24


def run_seed(seed, bvlc=False, calm=False, log=lambda text: None, deploy=False):
    """Raises if the library and the oracle disagree. Returns the counts of what was done.

    `bvlc` keeps to what Caffe 1.0 does as we do. `calm` lets every interrupted call run to its end.
    `deploy` keeps to default TEST nets without losses, and seldom reads what a pass leaves out.
    """
    rng = random.Random(seed)
    spec = random_net(rng, bvlc, deploy)
    log(spec.prototxt())
    subject.write_net(spec)
    trial = Trial(rng, spec, bvlc, calm, log)
    training = Training(trial, _leans(trial)) if trial.chance(0.35) else None
    for name in ("a", "b")[: trial.chance(0.3) + (training is None or deploy)]:
        _add_net(trial, name, deploy)
    for pair in trial.pairs:
        actions.copy_from(pair, share=1)
        actions.feed(pair)
    if deploy and trial.chance(0.7):
        actions.share_with(trial.pairs[-1])
    inference = None
    if not (bvlc or deploy) and Inference.suits(spec) and trial.chance(0.25):
        inference = Inference(trial)

    # Reading changes what a net keeps, so some sequences read little until their end.
    curiosity = rng.choice([0, 0, 0.1] if deploy else [0, 0.2, 0.6, 1])
    for _ in range(LENGTH):
        pair = trial.pairs[0] if trial.chance(0.5) else rng.choice(trial.pairs)
        if deploy and trial.chance(0.4):
            name, pair = "look_late", trial.pairs[-1]
            _look_late(pair, training)
        elif inference and trial.chance(0.35):
            name = "dnn"
            inference.act()
        elif training and trial.chance(0.25):
            name, pair = "step", training.train
            training.step()
        else:
            action = rng.choices(list(actions.ACTIONS), list(actions.ACTIONS.values()))[0]
            name = action.__name__
            action(pair)
        trial.counts[name] += 1
        _check(trial, pair, training, curiosity)
    for pair in trial.pairs:
        actions.read(pair, share=1)
        actions.backward(pair)
        actions.read(pair, share=1)
    return trial.counts


def _look_late(pair, training):
    """A whole pass, then what might spoil the blobs that it left out, and a look at one."""
    trial = pair.trial
    if trial.chance(0.7):
        actions.drop(pair)
    actions.feed(pair)
    actions.forward(pair)
    for _ in range(trial.rng.randint(0, 2)):
        if training and trial.chance(0.4):
            training.step()
        else:
            other = pair if trial.chance(0.6) else trial.rng.choice(trial.pairs)
            trial.rng.choice(actions.DISTURBANCES)(other)
        _check(trial, pair, training, 0)
    places = pair.places("data")
    if places:
        place = trial.rng.choice(places)
        pair.log(f"read {place}")
        if not trial.bvlc and trial.chance(0.3):
            trial.interrupt(lambda: subject.array_at(pair.net, place), most=50000)
            trial.rng.choice(actions.DISTURBANCES[:2])(pair)
        pair.check(place)


def _leans(trial):
    return not trial.bvlc and trial.chance(0.3)


def _add_net(trial, name, deploy):
    training, lean, seed = trial.chance(0.5), _leans(trial), trial.seed()
    training, lean = training and not deploy, lean and not deploy
    trial.log(f"{name} = a {'lean ' * lean}net for {'TRAIN' if training else 'TEST'}")
    net = subject.build_net(training, lean, seed)
    Pair(trial, name, net, trial.oracles(training, seed), lean)


def _check(trial, last, training, curiosity):
    for pair in trial.pairs:
        pair.check_held()
        pair.just_ran &= pair is last  # Another net may have changed the weights that it shares.
    if trial.chance(curiosity):
        actions.read(last, share=0.5)
    for pair in trial.pairs:
        if pair.settle_weights() and training:
            training.lost = True
