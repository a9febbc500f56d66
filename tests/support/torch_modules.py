"""Comparing the module that `to_torch` makes with its net."""

import numpy as np
import torch

import caffe
from recaffe.net.pycaffe import Net
from support import layers
from support.layers import Case


def as_dict(results, names):
    return results if isinstance(results, dict) else dict(zip(names, [results], strict=True))


def converted(case: Case):
    """The case's module and its arguments. Inputs of floats want their gradients."""
    module = caffe.to_torch(Net._wrap(layers.build(case, layers.exact_backend())))
    inputs = {name: torch.tensor(np.array(x, np.float32)) for name, x in case.inputs.items()}
    for name, x in inputs.items():
        x.requires_grad_(case.inputs[name].dtype.kind == "f")
    return module, inputs


def parameter_for(module, values: np.ndarray):
    """The parameter that holds these values, which are random."""
    wanted = np.asarray(values, np.float32).ravel()
    (found,) = (p for p in module.parameters() if np.array_equal(p.detach().flatten(), wanted))
    return found


def check_module(case: Case, passes: int = 1, backend=None):
    """The module has the outputs and the gradients of the net, by default in float64."""
    net, (module, inputs) = layers.build(case, backend or layers.exact_backend()), converted(case)
    blobs, names = layers.named_blobs(net), [net.blob_names[index] for index in net.outputs]
    variables = {
        key: inputs[key] if key in inputs else parameter_for(module, blobs[key].data)
        for key in layers.variables(case, net)
    }
    for _ in range(passes):
        layers.put(net, case.inputs)
        net.clear_param_diffs()
        expected = layers.both_passes(case, net)
        results = as_dict(module(*inputs.values()), names or ["loss"])
        found = {name: results[name].detach().numpy() for name in names}
        weights = layers.output_gradients(case, net) if case.forced else module.loss_weights
        total = sum((results[name] * torch.tensor(w)).sum() for name, w in weights.items())
        if not case.forced:
            found["(loss)"] = np.array(torch.as_tensor(total).item())
        if torch.as_tensor(total).requires_grad:
            total.backward()
        for key, x in variables.items():
            gradient, x.grad = torch.zeros_like(x) if x.grad is None else x.grad, None
            found[f"{key}.diff"] = gradient.numpy().reshape(blobs[key].dims)
        layers.assert_same(found, {key: expected[key] for key in found}, case)
    return net, module, inputs
