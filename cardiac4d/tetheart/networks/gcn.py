"""Graph convolutions on the vertices of a tetrahedral grid."""

from torch import Tensor, nn

from cardiac4d.geometry.tet_grid import Graph


class GCN(nn.Module):
    def __init__(self, inputs: int, width: int, layers: int) -> None:
        super().__init__()
        self.lift = nn.Linear(inputs, width)
        self.whole_heart = nn.Linear(width, width)
        self.own = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.neighbours = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(layers))

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        """(nodes, ..., inputs) to (nodes, ..., width)."""
        features = self.lift(features).relu_()
        features = features + self.whole_heart(features.mean(0))
        for own, neighbours in zip(self.own, self.neighbours, strict=True):
            features = features + own(features).add_(neighbours(graph.mean(features))).relu_()
        return features


def silent(layer: nn.Linear | nn.Conv2d) -> nn.Module:
    """Zero a layer that predicts a correction, so that training starts from no correction."""
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer
