"""A `caffe.dnn` net side by side with its oracle."""

import functools

from support.stateful import actions, contents, subject


class Inference:
    def __init__(self, trial):
        self.trial, self.oracles = trial, trial.oracles(False, 0)
        self.sizes, self.inputs = dict(trial.spec.sizes), {}
        trial.log("dnn = a net of caffe.dnn")
        arrays = self._random_weights(1)
        subject.write_weights(arrays)
        actions.give_weights(self.oracles, arrays)
        self.net = subject.build_dnn(bool(arrays))
        self.set_inputs()
        self.forward()

    @staticmethod
    def suits(spec):
        """Its inputs must be arrays, and its passes must leave its weights alone."""
        on_batch = any(layer.options.get("use_global_stats") is False for layer in spec.body)
        return not (spec.has("ImageData") or on_batch)

    def act(self):
        choices = [self.forward, self.set_inputs, self.set_param, self.interrupt]
        self.trial.rng.choices(choices, [10, 5, 2, 1.5])[0]()

    def set_inputs(self):
        trial = self.trial
        for dim in trial.rng.choice(["", "", "N", "HW", "NHW"]):
            self.sizes[dim] = trial.rng.randint(*trial.spec.ranges[dim])
        trial.log(f"dnn: setInput at {self.sizes}")
        for each in trial.spec.inputs:
            array = contents.values(each.shape(self.sizes), each.kind, trial.seed())
            self.net.setInput(array.copy(), each.name)
            self.inputs[each.name] = array.astype(float)

    def set_param(self):
        arrays = self._random_weights(0.2)
        self.trial.log(f"dnn: setParam for {list(arrays)}")
        for name, blobs in arrays.items():
            for index, array in enumerate(blobs):
                self.net.setParam(name, index, array)
        actions.give_weights(self.oracles, arrays)

    def forward(self):
        names, repeats = self._names(), self.trial.rng.choice([1, 1, 2, 4])
        self.trial.log(f"dnn: forward({names}), {repeats} times")
        for oracle in self.oracles:
            for name, array in self.inputs.items():
                oracle.reshape_input(name, array.shape)
                oracle.write(("data", name), array)
            oracle.forward()
        for _ in range(repeats):
            for name, result in zip(names, self.net.forward(names)):
                runs = [oracle.layers[name].seen["y"][0] for oracle in self.oracles]
                self.trial.compare(f"dnn {name}", result, runs)

    def interrupt(self):
        names = self._names()
        self.trial.log(f"dnn: forward({names})")
        self.trial.interrupt(functools.partial(self.net.forward, names))

    def _random_weights(self, share):
        """The oracle shares parameters by name, and OpenCV does not, so each user gets a copy."""
        arrays = actions.random_weights(self.trial, self.oracles[0], share)
        layers = {layer.name: layer for layer in self.trial.spec.body}
        by_name = {
            param.name: array
            for name, blobs in arrays.items()
            for param, array in zip(layers[name].params, blobs, strict=True)
            if param.name
        }
        for name, layer in layers.items():
            if any(param.name in by_name for param in layer.params):
                arrays[name] = [
                    by_name.setdefault(
                        p.name or p, contents.values(p.shape, p.kind, self.trial.seed())
                    )
                    for p in layer.params
                ]
        return arrays

    def _names(self):
        names = [layer.name for layer in self.trial.spec.body]
        if self.trial.chance(0.6):
            return names[-1:]
        return self.trial.rng.sample(names, self.trial.rng.randint(1, 3))
