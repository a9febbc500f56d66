"""Nets side by side with their oracles, and the comparison of the two."""

import collections
import math

import numpy as np

from support.stateful import contents, subject
from support.stateful.interrupts import interrupted
from support.stateful.oracle.net import Net, is_defined
from support.stateful.oracle.rounding import Rounding

#: The largest difference allowed, as a share of the array's largest value.
TOLERANCE = 1e-4
#: An array is ill-conditioned if the oracle's own runs differ by this share; see `rounding`.
SPREAD = TOLERANCE / 4
#: Smaller numbers are near float32's underflow.
_TINY = 1e-18


class Mismatch(AssertionError):
    pass


def verdict(runs):
    """Whether the oracle's runs leave an array "undefined" or "ill-conditioned", or else "firm"."""
    if not all(map(is_defined, runs)):
        return "undefined"
    size = np.abs(runs[0]).max()
    spread = max(np.abs(run - runs[0]).max() for run in runs[1:])
    return "ill-conditioned" if spread > SPREAD * size or 0 < size < _TINY else "firm"


class Trial:
    """What all the nets of one seed have in common."""

    def __init__(self, rng, spec, bvlc, calm, log):
        self.rng, self.spec, self.bvlc, self.calm, self.log = rng, spec, bvlc, calm, log
        self.roundings = [Rounding(lean, bool(subject.PRECISION)) for lean in (0, 1, -1)]
        self.pairs = []
        #: How many arrays had each verdict, and how many actions there were of each kind.
        self.counts = collections.Counter()

    def chance(self, share):
        return self.rng.random() < share

    def seed(self):
        return self.rng.randrange(10**6)

    def interrupt(self, call, most=5000):
        """Call `call`, and cut it short at one of its first `most` lines, unless it ends first."""
        line = int(most ** self.rng.uniform(0.15, 1))
        where = interrupted(call, math.inf if self.calm else line)
        self.log(
            f"  interrupted at {where}, its line {line}" if where else "  which ran to its end"
        )

    def oracles(self, training, seed):
        return [Net(self.spec, each, training, seed, self.bvlc) for each in self.roundings]

    def compare(self, what, result, runs):
        if result.shape != runs[0].shape:
            raise Mismatch(f"{what} has the shape {result.shape}, not {runs[0].shape}")
        kind = verdict(runs)
        self.counts[kind] += 1
        if kind == "firm":
            error, size = np.abs(result - runs[0]).max(), np.abs(runs[0]).max()
            if not error <= TOLERANCE * size:
                raise Mismatch(f"{what} is off by {error:.3g}, and its largest value is {size:.3g}")


class Pair:
    """A `caffe.Net`, and the three runs of its oracle. Choices look only at `model`, the exact
    one."""

    def __init__(self, trial, name, net, oracles, lean):
        self.trial, self.name, self.net, self.lean = trial, name, net, lean
        self.oracles, self.model = oracles, oracles[0]
        self.sizes = dict(trial.spec.sizes)
        self.inputs = {each.name: each for each in trial.spec.inputs}
        #: Arrays that the script holds: by place, each with its `token` when it was taken.
        self.held = {}
        #: Arrays that it still holds, though they may have stopped following their blobs.
        self.stale = []
        #: The blobs that the last forward pass was asked for.
        self.requested = set()
        #: Whether the last thing done was a whole forward pass.
        self.just_ran = False
        #: The calls of hooks in this pass, if there are hooks; and the edits they are to make.
        self.calls, self.hook_edits = None, {}
        if list(net.layer_dict) != list(self.model.layers) or net.outputs != self.model.outputs:
            raise Mismatch(f"the layers are {list(net.layer_dict)}, the outputs {net.outputs}")
        trial.pairs.append(self)

    def tell(self, method, *arguments):
        """Call a method of each oracle."""
        for oracle in self.oracles:
            getattr(oracle, method)(*arguments)

    def log(self, text):
        self.trial.log(f"{self.name}: {text}")

    def places(self, *sorts):
        """The places of these sorts that a script may use now."""
        found = []
        for sort in sorts:
            if sort in ("weight", "gradient"):
                for name, node in self.model.layers.items():
                    found += [(sort, name, index) for index in range(len(node.params))]
            else:
                found += [(sort, n) for n, blob in self.model.blobs.items() if self._shows(blob)]
        if self.lean:
            ends = set(self.inputs).union(self.model.outputs)
            found = [place for place in found if place[0] != "diff" or place[1] in ends]
        return found

    def kind(self, place):
        """The kind of contents that suits a place."""
        if place[0] == "weight":
            return self.model.layers[place[1]].params[place[2]].spec.kind
        if place[0] == "data":
            return self.inputs[place[1]].kind if place[1] in self.inputs else "data"
        return "small"

    def edit(self, place, how, seed, array=None):
        """Write on both sides, through `array` or else a fresh one."""
        self.log(f"{how} {place} with seed {seed}" + " through a held array" * (array is not None))
        array = subject.array_at(self.net, place) if array is None else array
        contents.edit(array, self.kind(place), how, seed)
        self.tell("edit", place, self.kind(place), how, seed)

    def check(self, place, array=None):
        array = subject.array_at(self.net, place) if array is None else array
        runs = [oracle.read(place) for oracle in self.oracles]
        self.trial.compare(f"{self.name} {place}", array, runs)

    def hold(self, place, array):
        blob = self.model.blobs[place[1]] if place[0] in ("data", "diff") else None
        if blob and not self._shows(blob):
            return
        # Caffe swaps the memory of some blobs in each pass.
        if blob and self.trial.bvlc and (len(blob.twins) > 1 or self.trial.spec.has("ImageData")):
            return
        self.log(f"hold {place}")
        self.held[place] = array, self._token(place)

    def following(self):
        """The held arrays that must still follow their blobs, by place."""
        for place, (_, token) in list(self.held.items()):
            if token != self._token(place):
                self.stale.append(self.held.pop(place))
        return {place: array for place, (array, _) in self.held.items()}

    def check_held(self):
        for place, array in self.following().items():
            self.check(place, array)

    def settle_weights(self):
        """Take from the net the weights that the oracle has lost, and replace wild ones. Returns
        whether there were any."""
        lost = False
        for number, place in enumerate(self.places("weight")):
            runs = [oracle.read(place) for oracle in self.oracles]
            if verdict(runs) != "firm":
                self.log(f"take {place} from the net")
                array = subject.array_at(self.net, place).astype(float)
                self.tell("write", place, array)
                runs, lost = [array], True
            least = 1e-3 if self.kind(place) == "positive" else -100
            if not least < runs[0].min() <= runs[0].max() < 100:
                self.edit(place, "fill", number)
        return lost

    def _shows(self, blob):
        kept = blob.name in self.inputs or blob.name in self.model.outputs
        return blob.usable and (not self.lean or kept or blob.name in self.requested)

    def _token(self, place):
        """Changes when an array taken from the place may stop following it."""
        if place[0] in ("data", "diff"):
            blob = self.model.blobs[place[1]]
            return blob.epoch if self._shows(blob) else None
        return self.model.layers[place[1]].params[place[2]].values
