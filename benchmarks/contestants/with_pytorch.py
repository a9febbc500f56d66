"""Plain PyTorch, training the module that `benchmarks.torch_source` wrote."""

import runpy

import numpy as np
import torch


def train(job):
    torch.set_num_threads(job["threads"])
    torch.backends.cudnn.allow_tf32 = False
    device = "cpu"
    if job.get("gpu") is not None:
        device = f"cuda:{job['gpu']}" if torch.cuda.is_available() else "mps"
    order = torch.channels_last if job.get("channels_last") else torch.contiguous_format

    model = runpy.run_path(job["module"])["Model"]()
    with torch.no_grad(), np.load(job["parameters"]) as stored:
        for name, parameter in model.named_parameters():
            parameter.copy_(torch.from_numpy(stored[name]))
    model.to(device, memory_format=order)
    with np.load(job["batch"]) as batch:
        images = torch.from_numpy(batch["data"]).to(device, memory_format=order)
        labels = torch.from_numpy(batch["label"]).long().to(device)
    optimizer = torch.optim.SGD(model.parameters(), **job["sgd"], fused=True)
    forward = torch.compile(model) if job.get("compile") else model
    first = []

    def step():
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=job.get("precision") == "bfloat16"):
            scores, probe = forward(images)
            loss = torch.nn.functional.cross_entropy(scores, labels)
        loss.backward()
        optimizer.step()
        loss.item()
        if not first:
            first.append(probe.detach())

    return step, lambda: [first[0].float().cpu().numpy()]


def only_import(job):
    return (lambda: None), None
