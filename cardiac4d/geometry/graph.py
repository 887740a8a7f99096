"""Averaging over the neighbours of a grid's vertices, as graph convolutions need it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Graph:
    """neighbours: (nodes, degree). Edges run both ways, and a node stands in for the neighbours that it lacks."""

    neighbours: Tensor

    def mean(self, values: Tensor) -> Tensor:
        """(nodes, ...) values, each replaced by its neighbours' mean."""
        return _NeighbourMean.apply(values, self.neighbours)


class _NeighbourMean(torch.autograd.Function):
    """The operator is symmetric, so it is its own gradient, which is far cheaper than autograd's scatter."""

    @staticmethod
    def forward(context: Any, values: Tensor, neighbours: Tensor) -> Tensor:
        context.neighbours = neighbours
        total = functional.embedding_bag(neighbours, values.detach().flatten(1).contiguous(), mode="sum")
        return total.view(values.shape) / neighbours.shape[1]

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _NeighbourMean.apply(gradients[0], context.neighbours), None
