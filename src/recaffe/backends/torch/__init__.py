"""The backend for GPUs: ATen's forward and backward operators, called directly.

No tensor ever requires a gradient, so autograd records nothing. Every result is an array that
exactly one storage owns, which is what allows working in place.
"""

from recaffe.errors import Error

try:
    import array_api_compat.torch  # noqa: F401 (this needs both packages of the extra)
except ImportError as error:
    raise Error(
        f'The torch backend cannot be loaded: {error}. Install it: pip install "recaffe[torch]"'
    ) from None

from recaffe.backends.torch.backend import TorchBackend

__all__ = ["TorchBackend"]
