"""A solver side by side with its oracle."""

import functools

import numpy as np

from support.stateful import actions, contents, subject
from support.stateful.oracle.net import is_defined, undefined
from support.stateful.oracle.solver import Solver
from support.stateful.trial import Mismatch, Pair

_RULES = {
    "SGD": {"momentum": 0.875},
    "Nesterov": {"momentum": 0.75},
    "AdaGrad": {},
    "RMSProp": {"rms_decay": 0.875},
    "AdaDelta": {"momentum": 0.875, "base_lr": 0.5},
    "Adam": {"momentum": 0.875, "momentum2": 0.9375},
}


def random_fields(rng):
    rule = rng.choice(["SGD", *_RULES])
    fields = {"type": rule, "base_lr": 1 / 64, "lr_policy": "step", "gamma": 0.5, "stepsize": 4}
    fields.update(_RULES[rule], delta=1 / 1024, iter_size=rng.choice([1, 1, 2, 3]))
    fields["weight_decay"] = rng.choice([0.0, 1 / 32])
    fields["regularization_type"] = rng.choice(["L2", "L2", "L1"])
    if rng.random() < 0.3:
        fields["clip_gradients"] = rng.choice([0.25, 4.0])
    if rng.random() < 0.5:
        fields.update(test_iter=rng.randint(1, 2), test_interval=rng.randint(1, 3))
        fields["test_initialization"] = rng.random() < 0.5
    return fields


class Training:
    def __init__(self, trial, lean):
        self.trial, self.lean = trial, lean
        fields, seed = random_fields(trial.rng), trial.seed()
        if trial.bvlc and "test_iter" in fields and trial.spec.has("ImageData"):
            fields["test_iter"] = 1  # Caffe's sums of test outputs overrun if those outputs grow.
        trial.log(f"train, test = the nets of a {'lean ' * lean}solver with {fields}")
        self.solver = subject.build_solver(fields, lean, seed)
        self.train = Pair(trial, "train", self.solver.net, trial.oracles(True, seed), lean)
        self.test, tests = None, [None] * len(trial.roundings)
        if "test_iter" in fields:
            tests = trial.oracles(False, seed)
            self.test = Pair(trial, "test", self.solver.test_nets[0], tests, lean)
            for test, train in zip(tests, self.train.oracles):
                test.share_with(train)
            if trial.bvlc:
                self.test.net.share_with(self.train.net)
        self.oracles = [
            Solver(fields, *each) for each in zip(self.train.oracles, tests, trial.roundings)
        ]
        #: Whether the oracle must take the running arrays from a snapshot before the next step.
        self.lost = False
        #: The edits that each callback makes, if there are callbacks.
        self.edits = None
        if trial.chance(0.4):
            self.edits = [[], []]
            self.solver.add_callback(*(functools.partial(self._call_back, k) for k in range(2)))

    def step(self):
        trial, count = self.trial, self.trial.rng.choice([1, 1, 2, 3, 4])
        edits = self._plan_edits()
        cut_short = not trial.bvlc and not actions.has_streams(self.train) and trial.chance(0.1)
        if self.lost:
            self._take_history()
        self._define_output_diffs()
        trial.log(f"step({count})" + f" with callbacks that do {edits}" * any(edits))
        if cut_short:
            trial.interrupt(functools.partial(self.solver.step, count), most=20000)
            self._abandon(edits[0])
        else:
            self.solver.step(count)
            for oracle in self.oracles:
                for _ in range(count):
                    oracle.step(*edits)
            actions.after_backward(self.train)
            if self.solver.iter != self.oracles[0].iter:
                raise Mismatch(f"the solver is at iteration {self.solver.iter}")
        if self.lean:
            self.train.tell("forget_gradients")
        for pair in filter(None, (self.train, self.test)):
            pair.requested, pair.just_ran = set(), False
            actions.forget_hook_calls(pair)
        self.lost = not all(is_defined(a) for o in self.oracles for h in o.history for a in h)
        self.lost |= cut_short

    def _define_output_diffs(self):
        """Steps would carry a diff that a script once gave to shapes at which it is undefined."""
        for name in self.train.model.outputs:
            blob = self.train.model.blobs[name]
            if blob.usable and not blob.loss_weight and not is_defined(blob.diff):
                self.train.edit(("diff", name), "clear", 0)

    def _plan_edits(self):
        if self.edits is None:
            return [[], []]
        trial, train = self.trial, self.train
        inputs = [("data", name) for name in train.inputs if trial.chance(0.7)]
        gradients = [place for place in train.places("gradient") if trial.chance(0.15)]
        self.edits = [
            [(place, train.kind(place), "fill", trial.seed()) for place in inputs],
            [(place, "small", "halve", 0) for place in gradients],
        ]
        return self.edits

    def _call_back(self, which):
        for place, *change in self.edits[which]:
            contents.edit(subject.array_at(self.train.net, place), *change)

    def _abandon(self, input_edits):
        self.train.tell("abandon_backward")
        self.train.tell("abandon_forward")
        for place in self.train.places("weight"):
            self.train.tell("write", place, undefined(self.train.model.read(place).shape))
        for place, _, how, seed in input_edits:
            self.train.edit(place, how, seed)
        if self.test:
            self.test.net.share_with(self.train.net)
            for test, train in zip(self.test.oracles, self.train.oracles):
                test.share_with(train)
                test.abandon_forward()
        for oracle in self.oracles:
            oracle.iter = self.solver.iter

    def _take_history(self):
        self.trial.log("take the solver's history from a snapshot")
        arrays, params = subject.history(self.solver), self.train.model.params
        for oracle in self.oracles:
            for index, param in enumerate(params):
                found = [np.reshape(a, param.spec.shape) for a in arrays[index :: len(params)]]
                oracle.history[index][: len(found)] = found
