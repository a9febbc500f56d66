"""Layer, the base of every layer type, and the registry that makes one from its `type`."""

import enum
import importlib
from collections import ChainMap
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from recaffe.backends import Backend
from recaffe.backends.storage import Storage
from recaffe.blob import Blob, BlobVec
from recaffe.errors import Error, Place, warn
from recaffe.fillers import check_filler, fill
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.missing_types import type_hint
from recaffe.lowering import Lowering, run_alone
from recaffe.schedule.values import Shape, Value
from recaffe.tensor import Tensor

Blobs = Sequence[Blob]


class Count(NamedTuple):
    """How many bottoms or tops a layer takes. `most` is `None` for any number."""

    least: int
    most: int | None

    def check(self, count: int, noun: str) -> None:
        if count >= self.least and (self.most is None or count <= self.most):
            return
        if self.most is None:
            wanted = f"at least {self.least}"
        else:
            wanted = f"{self.least}" if self.least == self.most else f"{self.least} to {self.most}"
        plural = "" if wanted in ("1", "at least 1") else "s"
        raise Error(f"it takes {wanted} {noun}{plural}, but has {count}")


class Reads(enum.Flag):
    """Whose data a layer's backward pass reads, besides its own parameters and buffers."""

    NOTHING = 0
    BOTTOMS = 1
    TOPS = 2
    BOTH = 3


@dataclass
class Context:
    """What the layers of one net have in common."""

    backend: Backend
    phase: int
    seed: int
    rank: int = 0
    workers: int = 1
    #: False when the net is to be treated as data: import no module and write no file it names.
    allow_python: bool = True
    #: "float32", "bfloat16" or "int8": see `recaffe.precision`.
    precision: str = "float32"
    #: The images in the last pass, noted by a layer whose top no longer shows it. 0 if unknown.
    batch_size: int = 0
    #: The subjects of the warnings that this net has given.
    warned: set[str] = field(default_factory=set)

    def warn_once(self, subject: str, message: str) -> None:
        """For a mistake that many layers of a net would each find."""
        if subject not in self.warned:
            self.warned.add(subject)
            warn(message)


class Layer:
    """Turns bottom blobs into tops, and their diffs back.

    A net calls `setup` once and then `reshape`; both see shapes only, and must not read or write
    any contents. Then it calls `initialize`, and `reshape` again whenever a shape has changed. Any
    of them may raise `Error` with just the cause: the net adds the file, line and layer.

    A layer gives its passes in one of two ways. `lower` and `lower_backward` state them as ops,
    once, which are then fused and compiled. `forward` and `backward` compute on arrays, and are
    called in every pass, between the compiled parts. The pair that is overridden last counts.

    The class attributes are facts that the net relies on. `setup` may override them for one layer.
    """

    type: str = ""
    #: The fields of `LayerParameter` that configure this type.
    fields: tuple[str, ...] = ()
    bottom_count: Count = Count(1, 1)
    top_count: Count = Count(1, 1)
    #: Whether it is a loss: its first top weighs 1 by default, and may be left unnamed.
    is_loss: ClassVar[bool] = False
    #: Whether it keeps the shape, and `forward` and `backward` are right when top i is the same
    #: blob as bottom i. If not, the net checks the shape and gives them copies.
    in_place: bool = False
    #: The net keeps a copy of what backward reads if this or a later layer overwrites it.
    backward_reads: Reads = Reads.BOTH
    #: Whether each top holds bottom 0's values, in order. The net then lets them share storage
    #: where that is safe, and runs the forward pass only where it is not.
    passes_values_on: bool = False
    #: Whether those tops also have bottom 0's shape.
    keeps_shape: bool = False
    #: Whether `reshape` must run before every forward pass, even if no shape has changed. The
    #: bottoms then have their contents, except at set-up. `forward` may always reshape its tops.
    always_reshapes: bool = False
    #: Whether it runs user code, or leaves a top as an earlier pass wrote it. A lean net then keeps
    #: its blobs, as it always does the tops of layers without bottoms.
    keeps_blobs: bool = False
    #: Whether `recompute_top` can give its top again cheaply, so that it need not be kept.
    recomputes: bool = False
    #: The indices of the parameters that its forward pass moves, such as a running mean.
    statistics: Sequence[int] = ()

    def __init__(self, param: pb.LayerParameter, context: Context, place: Place, index: int):
        self.param = param
        self.context = context
        self.place = place
        self.index = index
        self.name = param.name
        self.type = param.type
        self.phase: int = param.phase if param.HasField("phase") else context.phase
        #: The parameters. Their diffs are added to, never overwritten.
        self.blobs = BlobVec()
        #: For each parameter, whether backward must compute its diff. The net sets it.
        self.learns: list[bool] = []
        #: Whether the net will ever call `backward`. If not, `forward` need keep nothing for it.
        self.needs_backward = True
        self.fillers: dict[int, pb.FillerParameter] = {}
        self.buffers: list[Tensor] = []
        self._rng: np.random.Generator | None = None
        #: What `Lowering.save` has kept, by name.
        self.saved: dict[str, Storage] = {}
        #: Whether the net uses `lower` rather than `forward`. `setup` may clear it.
        self.is_lowered = _is_lowered(type(self))

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        """Check the definition, copy what the passes need out of it, and add the parameters."""

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """Check the bottoms' shapes and shape the tops. By default top 0 is like bottom 0."""
        top[0].dims = bottom[0].dims

    def initialize(self, bottom: Blobs, top: Blobs) -> None:
        """Give first contents to anything but parameters with a filler."""

    def inspect(self) -> None:
        """Warn about the parameters' values, before a first forward pass."""

    def lower(self, g: Lowering) -> Sequence[Value]:
        """The value of every top."""
        return []

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        """The gradient of each bottom; one that is `None` or left out is zero.

        Those that are not wanted are dropped. Parameters' gradients go to `g.learn`.
        """
        return []

    def recompute_top(self, g: Lowering) -> Value:
        """See `recomputes`. It may use what `lower_backward` may."""
        raise NotImplementedError

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        """Overwrite the values of every top."""
        run_alone(self, bottom, top, None)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        """Overwrite the gradient of each bottom in `propagate_down`; add to those it `learns`.

        The tops' gradients stay as they are. By default, nothing depends on the bottoms.
        """
        if type(self).lower_backward is not Layer.lower_backward:
            run_alone(self, bottom, top, propagate_down)
            return
        for blob, wanted in zip(bottom, propagate_down, strict=True):
            if wanted:
                blob.gradient.clear()

    def allows_forced_backward(self, bottom_index: int) -> bool:
        """Whether `force_backward` reaches this bottom. It does not reach labels, for one."""
        return True

    def param_specs(self) -> Sequence[pb.ParamSpec]:
        """The `param` entries that apply to the parameters."""
        return self.param.param

    def multiply_adds(self, bottom: Blobs, top: Blobs) -> int:
        """The multiply-adds of a forward pass, for layers that are mostly a matrix product."""
        return 0

    def state(self) -> Any:
        """What a resumed run needs besides parameters, as JSON-compatible values, or `None`."""
        return self.rng.bit_generator.state if self._rng is not None else None

    def restore_state(self, state: Any) -> None:
        """Go on from a `state` that was not `None`."""
        try:
            self.rng.bit_generator.state = state
        except (LookupError, OverflowError, TypeError, ValueError):
            raise Error("the saved state of its random stream is damaged") from None

    @property
    def public(self) -> Any:
        """The object that scripts see in `net.layers`."""
        return self

    @property
    def backend(self) -> Backend:
        return self.context.backend

    @property
    def xp(self) -> Any:
        """The array API namespace of the arrays that tensors yield."""
        return self.context.backend.xp

    @property
    def rng(self) -> "np.random.Generator":
        """This layer's own random stream, different on each worker."""
        if self._rng is None:
            self._rng = np.random.default_rng(
                [self.context.seed, self.index, 1 + self.context.rank]
            )
        return self._rng

    def add_parameter(self, shape: Shape, filler: pb.FillerParameter | None = None) -> Blob:
        """Append a parameter. It starts as zeros if it has no filler."""
        blob = Blob(shape, self.backend, parameter=True)
        if filler is not None:
            check_filler(filler, blob.dims)
            self.fillers[len(self.blobs)] = filler
        self.blobs.append(blob)
        return blob

    def fill_parameter(self, index: int) -> None:
        """Run one parameter's filler, on a stream that is the same on every backend and worker."""
        if index in self.fillers:
            rng = np.random.default_rng([self.context.seed, self.index, 0, index])
            blob = self.blobs[index]
            blob.values.assign_host(fill(self.fillers[index], blob.dims, rng))

    def add_buffer(self) -> Tensor:
        """A private tensor, empty until resized, for what forward keeps for backward."""
        self.buffers.append(Tensor(self.backend))
        return self.buffers[-1]

    def wanted_gradient(self, index: int) -> Tensor | None:
        """A parameter's gradient, if there is such a parameter and it learns."""
        learns = index < len(self.blobs) and self.learns[index]
        return self.blobs[index].gradient if learns else None

    def __repr__(self) -> str:
        shapes = ", ".join(str(blob.dims) for blob in self.blobs)
        return f"<{self.type} layer {self.name!r}{' with blobs ' + shapes if shapes else ''}>"


def _is_lowered(cls: type) -> bool:
    for base in cls.__mro__:
        if not vars(base).keys().isdisjoint(("lower", "lower_backward")):
            return True
        if not vars(base).keys().isdisjoint(("forward", "backward")):
            return False
    return True


Key = TypeVar("Key")


class LazyClasses(MutableMapping[Key, type[Layer]]):
    """Layer classes whose modules are imported only when one of them is looked up."""

    def __init__(self) -> None:
        #: The module that sets each key, once imported.
        self.modules: dict[Key, str] = {}
        self._loaded: dict[Key, type[Layer]] = {}

    def __getitem__(self, key: Key) -> type[Layer]:
        if key not in self._loaded:
            importlib.import_module(self.modules[key])
        return self._loaded[key]

    def __setitem__(self, key: Key, cls: type[Layer]) -> None:
        self.modules.setdefault(key, cls.__module__)
        self._loaded[key] = cls

    def __delitem__(self, key: Key) -> None:
        del self.modules[key]
        self._loaded.pop(key, None)

    def __contains__(self, key: object) -> bool:
        return key in self.modules

    def __iter__(self) -> Iterator[Key]:
        return iter(self.modules)

    def __len__(self) -> int:
        return len(self.modules)


#: The types that only forks have. `layers.forks` says where each is.
fork_types: LazyClasses[str] = LazyClasses()
#: Caffe's own types and the user's. A user's hides a fork's of the same name.
own_types: dict[str, type[Layer]] = {}
#: Every layer type, by the name that prototxts use. Listing the names imports nothing.
registry: ChainMap[str, type[Layer]] = ChainMap(own_types, fork_types)
LayerClass = TypeVar("LayerClass", bound=type[Layer])


def register(*names: str) -> Callable[[LayerClass], LayerClass]:
    """A class decorator that adds a layer type under one or more names."""

    def add(cls: LayerClass) -> LayerClass:
        if cls.__module__ in fork_types.modules.values():
            fork_types.update(dict.fromkeys(names, cls))
            return cls
        for name in names:
            if name in own_types:
                raise Error(f"the layer type {name!r} is already registered")
        own_types.update(dict.fromkeys(names, cls))
        return cls

    return add


def built_in_class(name: str) -> type[Layer]:
    """The class that comes with the package, even if a user's hides it."""
    return fork_types[name] if name in fork_types else own_types[name]


def layer_class(name: str) -> type[Layer]:
    if name not in registry:
        raise Error(f"there is no layer type {name!r}.{type_hint(name, registry)}")
    return registry[name]
