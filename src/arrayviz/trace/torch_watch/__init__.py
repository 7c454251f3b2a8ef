"""Watching torch's operations as they run, forward and backward. Importing this imports torch."""

from arrayviz.trace.torch_watch.graph import Graph
from arrayviz.trace.torch_watch.mode import watching
from arrayviz.trace.torch_watch.operations import Gradient, Operation, tensors_in
from arrayviz.trace.torch_watch.sites import ModulePath, Site

__all__ = ["Gradient", "Graph", "ModulePath", "Operation", "Site", "tensors_in", "watching"]
