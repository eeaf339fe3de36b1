"""Loads, checks and runs a bundle through the runtime's shared library."""

from ouroboros_cffi._calls import Error
from ouroboros_cffi._models import Counts, Lease, Model, Slot
from ouroboros_cffi._structures import Filter, Index

__all__ = ["Counts", "Error", "Filter", "Index", "Lease", "Model", "Slot"]
