"""Layers that users write: `caffe.Layer`, and the adapter that runs one inside a net."""

import abc
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar, overload

import numpy as np

from recaffe import layer as core
from recaffe.backends.storage import Storage
from recaffe.blob import BlobVec
from recaffe.errors import Error, Place, did_you_mean, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import plain_data
from recaffe.layer import Blobs, Context, Count


class Phase(int):
    """`caffe.TRAIN` or `caffe.TEST`, which prints as its name: Faster R-CNN's layers rely on it."""

    def __str__(self) -> str:
        return pb.Phase.Name(int(self))  # type: ignore[arg-type]

    __repr__ = __str__


class Layer(abc.ABC):
    """The base of layers written in Python.

    Before `setup`, the net sets `param_str` (also `param_str_`) and `phase`. `bottom` and `top`
    are lists of blobs. `layer_param` is the layer's whole definition.
    """

    __module__ = "caffe"
    param_str: str
    param_str_: str
    phase: int
    __blobs: BlobVec
    __type = "Python"
    __name = ""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        layer = super().__new__(cls)
        layer.__blobs = BlobVec()  # here, since subclasses may not call `__init__`
        return layer

    def __init__(self, param: pb.LayerParameter | None = None) -> None:
        self.layer_param = pb.LayerParameter() if param is None else param
        self.__type = self.layer_param.type or "Python"
        self.__name = self.layer_param.name

    @property
    def blobs(self) -> BlobVec:
        """The parameters. Add them in `setup`, with `self.blobs.add_blob(*shape)`."""
        return self.__blobs

    @property
    def type(self) -> str:
        return self.__type

    def setup(self, bottom: Blobs, top: Blobs) -> None:  # noqa: B027
        """Called once, when the net is built."""

    def reshape(self, bottom: Blobs, top: Blobs) -> None:  # noqa: B027
        """Shape the tops. Called after `setup`, and before each `forward`."""

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        """Write the tops' data."""
        raise AttributeError(f"{self!r} has no `forward` method")

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        """Write the diff of each bottom in `propagate_down`, and add to the parameters' diffs."""
        raise AttributeError(
            f"{self!r} has no `backward` method, but the net needs one. If no gradient is to pass "
            "through it, give it one that does nothing."
        )

    def snapshot_state(self) -> Any:
        """What a resumed run needs besides the parameters, such as a position in the data.

        Numbers, strings, bytes, NumPy arrays, and lists, tuples, sets and dicts of them; or None.
        """
        return None

    def restore_state(self, state: Any) -> None:
        """Go on from what `snapshot_state` gave, unless that was None. It comes after `setup`."""
        raise Error("it has a `snapshot_state` method, but no `restore_state` to take that back")

    def __repr__(self) -> str:
        return f"<{self.__type} layer {self.__name!r} of class {self.__class__.__name__}>"


Layer.register(core.Layer)


class _Adapter(core.Layer):
    """Runs a user's layer. It is a separate object, so that users may name attributes freely."""

    bottom_count = Count(0, None)
    top_count = Count(0, None)
    in_place = True
    always_reshapes = True
    keeps_blobs = True
    user_class: type[Layer]

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        # Passes silence NumPy's warnings, which the user's code should still get.
        self.numpy_errors = np.geterr()
        definition = pb.LayerParameter()
        definition.CopyFrom(self.param)
        definition.phase = self.phase  # type: ignore[assignment]
        self.user: Layer = self._call(self.user_class, definition)
        self.user.param_str = self.user.param_str_ = self.param.python_param.param_str
        self.user.phase = Phase(self.phase)
        self.blobs = self.user.blobs
        self._call(self.user.setup, BlobVec(bottom), BlobVec(top))
        self._adopt_parameters()

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self._call(self.user.reshape, BlobVec(bottom), BlobVec(top))
        self._adopt_parameters()

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        try:
            self._call(self.user.forward, BlobVec(bottom), BlobVec(top))
        except (ValueError, IndexError) as error:
            for name, blob in zip(self.param.top, top, strict=False):
                if blob.dims == (0,):
                    error.add_note(f"{self.place}: its `reshape` leaves the top {name!r} empty.")
            raise

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        self._call(self.user.backward, BlobVec(top), list(propagate_down), BlobVec(bottom))

    def state(self) -> Any:
        try:
            return plain_data.encode(self._call(self.user.snapshot_state))
        except Error as error:  # The weights are worth more than an exact resume.
            warn(f"{self.place}: snapshots will not hold its state: {error}.")
            return None

    def restore_state(self, state: Any) -> None:
        self._call(self.user.restore_state, plain_data.decode(state))

    @property
    def public(self) -> Layer:
        return self.user

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with np.errstate(**self.numpy_errors):
                return function(*arguments)
        except (Error, MemoryError) as error:
            # The net rewords these to name the layer. That suits only a plain Error.
            if error.__class__ is not Error:
                error.located = True  # type: ignore[union-attr]
            raise

    def _adopt_parameters(self) -> None:
        """`add_blob` knows no net, so put what it made on this net's backend."""
        backend = self.backend
        for blob in self.blobs:
            if blob.data_storage.dtype != backend.dtype:
                values = blob.values.read_host()
                blob.data_storage = Storage(backend.dtype, parameter=True)
                blob.diff_storage = Storage(backend.dtype)
                blob.values.assign_host(values)
            blob.backend = backend


def runs_users_code(layer_type: str) -> bool:
    return issubclass(core.own_types.get(layer_type, object), _Adapter)


#: Built-in layers that take the place of well-known Python layers, by module and class name.
replacements: core.LazyClasses[tuple[str, str]] = core.LazyClasses()
replacements.modules.update(
    dict.fromkeys(
        [("rpn.proposal_layer", "ProposalLayer"), ("proposal_layer", "ProposalLayer")],
        "recaffe.layers.forks.rcnn",
    )
)
replacements.modules["spatial_dropout", "SpatialDropoutLayer"] = (
    "recaffe.layers.forks.spatial_dropout"
)


def replaces(module: str, name: str) -> Callable[[core.LayerClass], core.LayerClass]:
    """A class decorator for a built-in layer that does the work of the Python layer `module.name`.

    It is used when that module is not installed, or when the net may not import any.
    """

    def add(cls: core.LayerClass) -> core.LayerClass:
        replacements[module, name] = cls
        return cls

    return add


@core.register("Python")
class PythonLayer(_Adapter):
    """The class that `python_param` names by `module` and `layer`, with `param_str` as settings."""

    fields = ("python_param",)

    def __new__(cls, param: pb.LayerParameter, context: Context, place: Place, index: int) -> Any:
        found = _find_class(param.python_param, context, place)
        if issubclass(found, core.Layer):
            return found(param, context, place, index)
        layer = super().__new__(cls)
        layer.user_class = found
        return layer


def _find_class(python: pb.PythonParameter, context: Context, place: Place) -> type[Any]:
    name, class_name = python.module, python.layer
    if not all(name.split(".")) or not class_name:
        raise place.error(
            f"python_param needs a module and a layer, but has {name!r} and {class_name!r}"
        )
    built_in = replacements.get((name, class_name))
    if not context.allow_python:
        if built_in is None:
            raise place.error(
                f"it would import the Python module {name!r} and run its code. If you trust the "
                "model, pass allow_python."
            )
        return built_in
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # the module is there, but something that it imports is not
        if built_in is None:
            hint = _path_hint(name, place)
            raise place.error(f"there is no Python module {name!r}. {hint}") from None
        return built_in
    if not hasattr(module, class_name):
        hint = did_you_mean(class_name, vars(module))
        raise place.error(f"the module {name!r} has no class {class_name!r}.{hint}")
    found = getattr(module, class_name)
    if not (isinstance(found, type) and issubclass(found, Layer)):
        raise place.error(f"{name}.{class_name} is not a subclass of caffe.Layer")
    return found


def _path_hint(module: str, place: Place) -> str:
    folders = [Path.cwd()] + ([Path(place.path).absolute().parent] if place.path else [])
    for folder in folders:
        if any(path.stem == module.split(".")[0] for path in _children(folder)):
            return f"It seems to be in {folder}: add that folder to PYTHONPATH."
    return "Add the folder that holds it to PYTHONPATH."


def _children(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if path.suffix in ("", ".py")]
    except OSError:
        return []


UserClass = TypeVar("UserClass", bound=type[Layer])


@overload
def register_layer(name: str) -> Callable[[UserClass], UserClass]: ...
@overload
def register_layer(name: str, cls: UserClass) -> UserClass: ...
def register_layer(name: str, cls: Any = None) -> Any:
    """Let nets say `type: "<name>"` for a subclass of `caffe.Layer`. It is also a decorator.

    A name can be taken again only by a class of the same name, as when a notebook cell is rerun.
    Under the name of a fork's type, the class takes the place of the built-in one.
    """
    if not isinstance(name, str):
        raise TypeError('give the type a name: register_layer("MyType", MyLayer)')
    if cls is None:
        return lambda cls: register_layer(name, cls)
    if not (isinstance(cls, type) and issubclass(cls, Layer)):
        raise TypeError(f"{cls!r} is not a subclass of caffe.Layer")
    earlier = getattr(core.own_types.get(name), "user_class", None)
    if earlier is not None and repr(earlier) == repr(cls):
        del core.registry[name]
    core.register(name)(
        type(cls.__name__, (_Adapter,), {"user_class": cls, "__doc__": cls.__doc__})
    )
    return cls


def layer_type_list() -> list[str]:
    """The name of every layer type, in alphabetical order."""
    return sorted(core.registry)
