"""Neighbourhoods of points: search, sliding windows and local means."""

from .means import batch_means, common_scale, local_design, local_means
from .places import KERNELS, Places, Window
from .search import Batch, Neighbours
from .windows import SortedRows

__all__ = [
    "KERNELS",
    "Batch",
    "Neighbours",
    "Places",
    "SortedRows",
    "Window",
    "batch_means",
    "common_scale",
    "local_design",
    "local_means",
]
