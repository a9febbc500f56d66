"""The net: how it is built from a definition, how it runs, and how it loads and saves weights."""

from recaffe.net.network import Network
from recaffe.net.parameters import Parameter

__all__ = ["Network", "Parameter"]
