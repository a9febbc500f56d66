"""This project or Caffe 1.0, whichever `import caffe` finds: the script is the same."""

import numpy as np

import caffe


def train(job):
    if job.get("gpu") is not None:
        caffe.set_device(job["gpu"])
        caffe.set_mode_gpu()
    options = {"lean": True} if job.get("lean") else {}
    precision = {"precision": job["precision"]} if "precision" in job else {}
    solver = caffe.get_solver(job["solver"], **options, **precision)
    net = solver.net
    net.copy_from(job["weights"])
    if net.inputs:
        for name, values in np.load(job["batch"]).items():
            net.blobs[name].data[...] = values

    def step():
        solver.step(1)
        float(net.blobs["loss"].data)  # a GPU has finished only when this can be read

    return step, None if options else lambda: [net.blobs[job["probe"]].data]


def infer(job):
    options = {"lean": True} if job.get("lean") else {}
    net = caffe.Net(job["deploy"], caffe.TEST, weights=job["weights"], **options)
    inputs = dict(np.load(job["inputs"]))

    def forward():
        net.forward(**inputs)

    def answer():
        outputs = [net.blobs[name].data for name in job["outputs"]]
        return [np.log(output) for output in outputs] if job.get("log") else outputs

    return forward, answer
