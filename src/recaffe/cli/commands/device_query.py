"""Describe this machine's GPUs."""

from recaffe import log
from recaffe.cli import Namespace
from recaffe.cli.devices import gpu_ids
from recaffe.cli.options import GPU
from recaffe.gpus import describe_gpu, gpu_devices, why_no_gpu

EXAMPLE = """
    caffe device_query
    caffe device_query -gpu 0
"""
FLAGS = [GPU]


def run(args: Namespace) -> None:
    ids = gpu_ids(args.gpu) or range(len(gpu_devices()))
    log.info(f"Querying GPUs {args.gpu or 'all'}")
    if not ids:
        log.info(f"No GPU: {why_no_gpu()}.")
    for device_id in ids:
        for label, value in describe_gpu(device_id).items():
            log.info(f"{label + ':':<31}{value}")
