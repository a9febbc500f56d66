"""The `reference` backend: plain NumPy that reads like the formula, in float32 or float64.

It defines what the other backends must compute: one function for each kind of op.
"""

from recaffe.backends.reference.backend import ReferenceBackend

__all__ = ["ReferenceBackend"]
