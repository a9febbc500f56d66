"""The solver's loop and its six rules."""

import numpy as np


class Solver:
    """`fields` are those of the solver's definition."""

    def __init__(self, fields, net, test_net, rounding):
        self.fields, self.net, self.test_net, self.rounding = fields, net, test_net, rounding
        self.iter = 0
        #: Two running arrays for each parameter. Most rules use only the first.
        self.history = [[np.zeros(param.spec.shape)] * 2 for param in net.params]

    def step(self, on_start, on_gradients_ready):
        """Each callback is a list of edits for the train net."""
        fields, net = self.fields, self.net
        net.clear_param_diffs()
        if self.tests_now():
            self.test_net.share_with(net)
            for _ in range(fields["test_iter"]):
                self.test_net.forward()
        for edit in on_start:
            net.edit(*edit)
        for _ in range(fields["iter_size"]):
            net.forward()
            net.backward()
        for edit in on_gradients_ready:
            net.edit(*edit)
        self._update()
        self.iter += 1

    def tests_now(self):
        if self.test_net is None or self.iter % self.fields["test_interval"]:
            return False
        return self.iter > 0 or self.fields["test_initialization"]

    def _update(self):
        fields, factor = self.fields, 1.0
        if "clip_gradients" in fields:
            norm = np.sqrt(sum(np.vdot(param.diff, param.diff) for param in self.net.params))
            factor = fields["clip_gradients"] / np.maximum(norm, fields["clip_gradients"])
        rate = fields["base_lr"] * fields["gamma"] ** (self.iter // fields["stepsize"])
        for param, history in zip(self.net.params, self.history):
            w = param.values.data
            pull = self.rounding.sign(w) if fields["regularization_type"] == "L1" else w
            gradient = self.rounding.each(param.diff * factor / fields["iter_size"])
            gradient = gradient + fields["weight_decay"] * param.spec.decay_mult * pull
            step = np.asarray(self._rule(gradient, history, rate * param.spec.lr_mult))
            param.diff, param.values.data = step, np.asarray(w - step)

    def _rule(self, g, history, rate):
        fields, (first, second) = self.fields, history
        rule, momentum, delta = fields["type"], fields.get("momentum"), fields["delta"]

        def average(old, new, decay):
            return decay * old + (1 - decay) * new

        if rule in ("SGD", "Nesterov"):
            history[0] = momentum * self.rounding.each(first) + rate * g
            return history[0] if rule == "SGD" else history[0] + momentum * (history[0] - first)
        if rule in ("AdaGrad", "RMSProp"):
            adds = rule == "AdaGrad"
            history[0] = first + g**2 if adds else average(first, g**2, fields["rms_decay"])
            return rate * g / (np.sqrt(history[0]) + delta)
        if rule == "AdaDelta":
            history[0] = average(first, g**2, momentum)
            move = g * np.sqrt((second + delta) / (history[0] + delta))
            history[1] = average(second, move**2, momentum)
            return rate * move
        history[0] = average(self.rounding.each(first), g, momentum)
        history[1] = average(second, g**2, fields["momentum2"])
        t = self.iter + 1
        correction = np.sqrt(1 - fields["momentum2"] ** t) / (1 - momentum**t)
        return rate * correction * history[0] / (np.sqrt(history[1]) + delta)
