"""The public interface as a flat table of promises, and what a later table may not change.

`tools/record_release.py` runs this against a release, so it uses public names where it can.
"""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import pkgutil
import tempfile
import tomllib
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.descriptor_pb2 import DescriptorProto

import caffe
from caffe.proto import caffe_pb2 as pb
from recaffe.cli import main
from recaffe.cli.command import command_names, load_command

Promises = Iterator[tuple[str, Any]]

#: The underscore members that pycaffe had, or that Python and notebooks call.
UNDERSCORED = """
    _backward _batch _blob_loss_weights _blob_names _blobs _bottom_ids _forward _inputs _layer_names
    _outputs _set_input_arrays _top_ids _repr_svg_ __call__ __contains__ __delitem__ __enter__
    __exit__ __getattr__ __getitem__ __init__ __iter__ __len__ __setattr__ __setitem__
""".split()  # noqa: SIM905
#: What only the engine uses, though its name does not say so.
INTERNAL = {
    "caffe._caffe.Blob": {
        *("__init__", "axis", "backend", "clock", "dims", "gradient", "values"),
        *("data_storage", "diff_storage"),
    },
    "caffe.dnn.Layer": {"__init__"},
    "caffe.dnn.Net": {"__init__", "_outputs"},
    "caffe.Error": {"located"},
    "caffe.explain()": {"__init__"},
    "caffe.export_onnx()": {"__init__", "__setattr__"},
}
#: All that a script may expect of a built-in layer. The rest are the engine's hooks.
OF_A_BUILT_IN_LAYER = ("blobs", "name", "phase", "type")

DEPLOY = """
layer { name: "data" type: "Input" top: "data"
  input_param { shape { dim: 1 dim: 3 dim: 4 dim: 4 } } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param { num_output: 2 kernel_size: 3 } }
"""
#: With it, each list in `explain -json` has an item: a filtered layer, a Split and parameters.
BRANCHES = """
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "other" type: "TanH" bottom: "conv" top: "other" }
layer { name: "loss" type: "EuclideanLoss" bottom: "conv" bottom: "other" top: "loss" }
layer { name: "unused" type: "Silence" bottom: "conv" include { stage: "never" } }
"""
PYTHON_LAYER = f"""
layer {{ name: "own" type: "Python" bottom: "conv" top: "own"
  python_param {{ module: "{__name__}" layer: "Idle" param_str: "text" }} }}
"""
SOLVER = """
net: "branches.prototxt" test_iter: 1 test_interval: 5
base_lr: 0.1 lr_policy: "step" stepsize: 5 gamma: 0.5 max_iter: 10
"""


class Idle(caffe.Layer):
    def setup(self, bottom, top):
        pass

    def reshape(self, bottom, top):
        top[0].reshape(1)


def describe(brief: bool = False) -> dict[str, dict[str, Any]]:
    """The promises by subject. With `brief`, a class of several names is spelt out only once."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("deploy.prototxt").write_text(DEPLOY)
        Path("python.prototxt").write_text(DEPLOY + PYTHON_LAYER)
        Path("branches.prototxt").write_text(DEPLOY + BRANCHES)
        Path("solver.prototxt").write_text(SOLVER)
        caffe.Net("deploy.prototxt", caffe.TEST).save("weights.caffemodel")
        return {
            "names": dict(_names(brief)),
            "objects": dict(_objects()),
            "layer types": dict.fromkeys(caffe.layer_type_list(), True),
            "schema": dict(_schema(pb.DESCRIPTOR)),
            "commands": dict(_commands()),
            "explain -json": dict(_explanations()),
        }


def broken(promised: dict[str, Any], found: dict[str, Any]) -> list[str]:
    """A line for each promise that is not kept. Additions break none."""
    return [
        f"{name} was {old}, and is {found.get(name, 'gone')}"
        for name, old in promised.items()
        if name not in found or not _keeps(old, found[name])
    ]


def _keeps(old: Any, new: Any) -> bool:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return json.dumps(old) == json.dumps(new)  # so that 1 is not True
    rules = {"takes": _takes_the_same_calls, "choices": _allows}
    return all(key in new and rules.get(key, _keeps)(old[key], new[key]) for key in old)


def _allows(old: list[str], new: list[str]) -> bool:
    """No list of choices means any value."""
    return not new or (bool(old) and set(old) <= set(new))


def _takes_the_same_calls(old: list[list[str]], new: list[list[str]]) -> bool:
    """Each argument is its name, its kind and, if it has one, its default."""

    def by_position(arguments: list[list[str]]) -> list[list[str]]:
        return [each for each in arguments if "positional" in each[1] and "variadic" not in each[1]]

    before, after = by_position(old), by_position(new)
    has_rest = any(each[1] == "variadic positional" for each in old)
    return (
        (after if has_rest else after[: len(before)]) == before
        and all(each in new for each in old)
        and all(len(each) > 2 or "variadic" in each[1] for each in new if each not in old)
    )


def describe_value(value: Any) -> Any:
    if inspect.ismodule(value):
        return "module"
    if inspect.isclass(value):
        return "class"
    if inspect.isfunction(value) or inspect.ismethod(value):
        arguments = inspect.signature(value).parameters.values()
        return {"takes": [_argument(each) for each in arguments if each.name != "self"]}
    if isinstance(value, int | float | str):
        return {"equals": value}
    return "attribute"


def _argument(argument: inspect.Parameter) -> list[str]:
    words = [argument.name, argument.kind.description]
    if argument.default is argument.empty:
        return words
    return [
        *words,
        "a function" if inspect.isfunction(argument.default) else repr(argument.default),
    ]


def _is_ours(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in ("caffe", "recaffe") and not hasattr(
        cls, "DESCRIPTOR"
    )


def _names(brief: bool) -> Promises:
    yield "caffe.__version__", describe_value(caffe.__version__)
    found = [each.name for each in pkgutil.walk_packages(caffe.__path__, "caffe.")]
    seen = set()
    for module in ["caffe", *(name for name in found if "._" not in name), "caffe._caffe"]:
        yield module, "module"
        if module == pb.__name__:
            continue  # see `_schema`
        for name in importlib.import_module(module).__all__:
            path, value = f"{module}.{name}", getattr(importlib.import_module(module), name)
            yield path, describe_value(value)
            if inspect.isclass(value) and _is_ours(value) and not (brief and value in seen):
                seen.add(value)
                yield from _members(path, value)


def _members(path: str, cls: type) -> Promises:
    for base in cls.__mro__[1:-1]:
        if base.__module__ == "builtins" or getattr(caffe, base.__name__, None) is base:
            yield f"{path} is a {base.__name__}", True
    for name in sorted({name for base in cls.__mro__ if _is_ours(base) for name in vars(base)}):
        if (name[0] != "_" or name in UNDERSCORED) and name not in INTERNAL.get(path, ()):
            yield f"{path}.{name}", describe_value(getattr(cls, name))


def _objects() -> Promises:
    """What only an instance shows: its attributes, and classes that have no public name."""
    files = "deploy.prototxt", "weights.caffemodel"
    net, reader = caffe.Net("python.prototxt", caffe.TEST), caffe.dnn.readNetFromCaffe(*files)
    top = caffe.layers.ReLU()
    objects = {
        "caffe.Net": net,
        "caffe._caffe.Blob": net.blobs["conv"],
        "caffe.Layer": net.layer_dict["own"],
        "caffe.Classifier": caffe.Classifier(*files),
        "caffe.Detector": caffe.Detector(*files, mean=np.zeros(3), context_pad=1),
        "caffe.NetSpec": caffe.NetSpec(),
        "caffe.SGDSolver": caffe.SGDSolver("solver.prototxt"),
        "caffe.Timer": caffe.Timer(),
        "caffe.dnn.Net": reader,
        "caffe.dnn.Layer": reader.getLayer("conv"),
        "caffe.io.Transformer": caffe.io.Transformer({"data": (1, 3, 4, 4)}),
        "caffe.net_spec.Top": top,
        "caffe.net_spec.Function": top.fn,
        "caffe.explain()": caffe.explain(net),
    }
    for path, value in objects.items():
        for name in dir(value):
            if name[0] != "_" and name not in INTERNAL.get(path, ()):
                yield f"{path}.{name}", True
    yield from _members("caffe.explain()", type(objects["caffe.explain()"]))
    report = typing.get_type_hints(caffe.export_onnx)["return"]  # so that onnx is not needed
    yield from _members("caffe.export_onnx()", report)
    for field in dataclasses.fields(report):
        if not field.name.startswith("_"):
            yield f"caffe.export_onnx().{field.name}", True
    for name in OF_A_BUILT_IN_LAYER:
        yield f"net.layers[i].{name}", hasattr(net.layer_dict["conv"], name)


def _schema(scope: Any) -> Promises:
    is_file = scope is pb.DESCRIPTOR
    for enum in scope.enum_types_by_name.values():
        yield enum.full_name, {value.name: value.number for value in enum.values}
    for message in (
        scope.message_types_by_name if is_file else scope.nested_types_by_name
    ).values():
        yield message.full_name, not is_file or hasattr(pb, message.name)
        declared = DescriptorProto()
        message.CopyToProto(declared)
        for field in declared.field:
            label = field.Label.Name(field.label).removeprefix("LABEL_").lower()
            kind = field.type_name or field.Type.Name(field.type).removeprefix("TYPE_").lower()
            default = message.fields_by_name[field.name].default_value
            facts = [label, kind, field.number, repr(default), *["packed"] * field.options.packed]
            yield f"{message.full_name}.{field.name}", facts
        yield from _schema(message)


def _commands() -> Promises:
    project = tomllib.loads((Path(caffe.__file__).parents[2] / "pyproject.toml").read_text())
    for name, function in project["project"]["scripts"].items():
        yield f"the program {name}", callable(pkgutil.resolve_name(function))
    for name in command_names():
        command = load_command(name)
        arguments = [
            [each.name, "variadic positional" if each.repeated else "positional"]
            + ["optional"] * each.optional
            for each in command.arguments
        ]
        required = sorted(flag.name for flag in command.flags if flag.required)
        yield f"caffe {name}", {"takes": arguments, "requires": required}
        for flag in command.flags:
            facts = {"default": repr(flag.default), "choices": list(flag.choices)}
            facts |= {"switch": flag.is_switch, "repeated": flag.repeated}
            yield f"caffe {name} -{flag.name}", facts


def _explanations() -> Promises:
    for flag, file in (("-model", "branches.prototxt"), ("-solver", "solver.prototxt")):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            assert main(["explain", flag, file, "-json"]) == 0
        yield from _keys(f"{flag} ", json.loads(printed.getvalue()))


def _keys(path: str, value: Any) -> Promises:
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}.{'BLOB' if path.endswith('.last_writers') else key}"
            yield inner, True
            yield from _keys(inner, item)
