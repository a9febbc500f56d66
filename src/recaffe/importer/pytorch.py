"""Importing a PyTorch module, by way of PyTorch's own export to ONNX."""

import importlib.util
import inspect
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import onnx
import torch

from recaffe.errors import Error, printable
from recaffe.export.comparison import TOLERANCE
from recaffe.importer import check, loading
from recaffe.importer.allowed import Allowed
from recaffe.importer.pipeline import Imported, import_model
from recaffe.net import Network


def import_module(module: Any, example: Any, allowed: Allowed) -> tuple[Imported, Network]:
    """The net is checked against the ONNX model, and then against the module on the example."""
    if not isinstance(module, torch.nn.Module):
        raise Error(f"expected a torch.nn.Module, but got {type(module).__name__}.")
    given = example if isinstance(example, tuple | list) else [example]
    if not given or not all(isinstance(x, torch.Tensor | np.ndarray) for x in given):
        raise Error("the example must be a tensor, or a tuple with one for each input.")
    examples = tuple(map(torch.as_tensor, given))
    name, inputs = type(module).__name__, _input_names(module, len(examples))
    modes = {part: part.training for part in module.modules()}
    try:
        module.eval()
        with torch.no_grad():
            expected = dict(_named("output", _called(module, [x.clone() for x in examples])))
        expected = {key + "_out" * (key in inputs): y for key, y in expected.items()}
        model = _exported(module, examples, inputs, list(expected))
        imported = import_model(model, name, allowed, {}, ())
    except Error as error:
        raise Error(f"{name}: {error}") from None
    finally:
        for part, training in modes.items():
            part.training = training
    network = check.build(imported.definition)
    feeds = {key: _array(x) for key, x in zip(inputs, examples, strict=True)}
    results = check.run(network, {key: feeds[key] for key in imported.inputs})
    for key, y in expected.items():
        limit = max(TOLERANCE, 8 * torch.finfo(y.dtype).eps)
        if (error_found := check.error_between(_array(y), results[key])) > limit:
            raise Error(
                f"{name}: on the example, the net's {key!r} differs from the module's by "
                f"{error_found:.1e} of the largest value, though it agrees with PyTorch's export. "
                "Is the module random, or does it keep state?"
            )
    return imported, network


def _called(module: Any, examples: Iterable[Any]) -> Any:
    try:
        return module(*examples)
    except Exception as failure:  # Whatever the user's code raises.
        raise Error(f"it fails on the example: {printable(str(failure)[:600])}") from failure


def _array(x: Any) -> np.ndarray:
    return x.detach().float().cpu().numpy()


def _input_names(module: Any, count: int) -> list[str]:
    """Those of `forward`'s parameters."""
    try:
        parameters = list(inspect.signature(module.forward).parameters.values())
    except ValueError:
        parameters = []
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return [names[i] if i < len(names) else f"input{i}" for i in range(count)]


def _named(name: str, result: Any) -> Iterator[tuple[str, Any]]:
    """The tensors in a result, in the order in which the export has them."""
    if isinstance(result, torch.Tensor):
        yield name, result
    elif isinstance(result, Mapping):
        for key, value in result.items():
            yield from _named(str(key) if name == "output" else f"{name}_{key}", value)
    elif isinstance(result, tuple | list):
        for index, value in enumerate(result):
            yield from _named(f"{name}{index}" if name == "output" else f"{name}_{index}", value)


def _exported(module: Any, examples: Any, inputs: list[str], outputs: list[str]) -> onnx.ModelProto:
    """Nothing is folded, so BatchNorm stays. The older exporter is quicker and needs no extras."""
    names: Any = {"input_names": inputs, "output_names": outputs}
    failures = []
    for dynamo in (False, True)[: 1 + bool(importlib.util.find_spec("onnxscript"))]:
        copies = tuple(x.clone() for x in examples)
        try:
            with warnings.catch_warnings():
                for category in (DeprecationWarning, FutureWarning):
                    warnings.simplefilter("ignore", category)
                if dynamo:
                    program = torch.onnx.export(
                        module, copies, dynamo=True, optimize=False, verbose=False, **names
                    )
                    return loading.parse_model(program.model_proto.SerializeToString())
                options = {"dynamo": False, "opset_version": 18, "do_constant_folding": False}
                torch.onnx.export(module, copies, file := io.BytesIO(), **options, **names)
                return loading.parse_model(file.getvalue())
        except Exception as failure:  # The exporters' exceptions have no common base.
            failures.append(failure)
    hint = " Its newer exporter might: pip install onnxscript" * (len(failures) == 1)
    cause = printable(str(failures[0])[:600])
    raise Error(f"PyTorch cannot export it to ONNX: {cause}{hint}") from failures[-1]
