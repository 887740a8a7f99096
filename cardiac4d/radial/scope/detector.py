"""The box detector: the first block of each of ResNet-18's first three stages, and a small dense head."""

import torch
from torch import Tensor, nn

from cardiac4d.radial.scope.network import Residual, standardised
from cardiac4d.radial.scope.windows import places

SIZE = 112  # the side of the square that it sees
_HEAD_WIDTH = 96


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.layer1 = nn.Sequential(Residual(64, 64))
        self.layer2 = nn.Sequential(Residual(64, 128, 2))
        self.layer3 = nn.Sequential(Residual(128, 256, 2))
        self.context = nn.Sequential(nn.Conv2d(256, _HEAD_WIDTH, 1), Residual(_HEAD_WIDTH, _HEAD_WIDTH))
        self.head = nn.Conv2d(_HEAD_WIDTH, 5, 1)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """For (pictures, 1, SIZE, SIZE): each cell's (pictures, cells) logit, and its box in shares of the side."""
        features = self.pool(self.bn1(self.conv1(standardised(pictures).to(memory_format=torch.channels_last)))).relu()
        features = self.context(self.layer3(self.layer2(self.layer1(features))))
        with torch.autocast(features.device.type, enabled=False):
            cells = self.head(features.float()).flatten(2).mT
        centres = cell_centres().to(cells.device) + 0.1 * cells[..., 1:3]
        halves = 0.25 * (0.3 * cells[..., 3:]).exp()
        return cells[..., 0] - 4, torch.cat([centres - halves, centres + halves], -1)


def cell_centres() -> Tensor:
    """(cells, 2), in shares of the side."""
    return places(torch.tensor([[0.0, 0, 1, 1]]), (SIZE // 16, SIZE // 16)).reshape(-1, 2)


def best_boxes(logits: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """The (pictures,) chance that there is an upright left ventricle, and the mean box round the likeliest cell."""
    centres = cell_centres()
    near = torch.cdist(centres[logits.argmax(1)], centres) < 0.22
    weights = logits.masked_fill(~near, -torch.inf).softmax(1)
    return logits.logsumexp(1).sigmoid(), (weights[..., None] * boxes).sum(1)
