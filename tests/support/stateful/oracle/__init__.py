"""Caffe as docs/differences.md amends it: float64 layers, run one by one on plain arrays.

Nothing here imports `caffe` or `recaffe`. An array of NaN stands for contents that are undefined.
"""
