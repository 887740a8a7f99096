"""The detector's starting weights, batches and losses."""

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from cardiac4d.core.errors import Refusal
from cardiac4d.inference.augment import chance, pick, uniform
from cardiac4d.inference.device import mixed_precision
from cardiac4d.radial.scope.network import SIZE, Detector, cell_centres
from cardiac4d.radial.scope.training.decoys import decoy
from cardiac4d.radial.scope.training.examples import EchoExample, Pool
from cardiac4d.radial.scope.training.scanner import scanned
from cardiac4d.radial.scope.training.scope_stage import box_of, in_a_chest, pose
from cardiac4d.radial.scope.windows import box_overlap, places, sample

_RESNET = "timm/resnet18.a1_in1k"
_BATCH = 16
_PRESENCE_WEIGHT = 3


def pretrained_detector() -> Detector:
    """With ImageNet's weights in the layers that ResNet-18 has too. They are downloaded once."""
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise Refusal(f"A new detector starts from {_RESNET}: run `pip install huggingface_hub`.") from None
    resnet, detector = load_file(hf_hub_download(_RESNET, "model.safetensors")), Detector()
    resnet["conv1.weight"] = resnet["conv1.weight"].sum(1, keepdim=True)  # for grey images
    detector.load_state_dict(resnet, strict=False)
    return detector


def detector_losses(detector: Detector, pool: Pool) -> dict[str, Tensor]:
    """The paper's L1 and IoU terms on the cells near the ventricle, and terms for which cell, and whether any."""
    device = next(detector.parameters()).device
    images, true, present = (part.to(device) for part in draw_views(pool))
    with mixed_precision(device):
        logits, boxes = detector(images)
    nearness = (-torch.cdist((true[:, :2] + true[:, 2:]) / 2, cell_centres().to(device)).square() / 0.012).softmax(1)
    weights, true = nearness * present[:, None] / _BATCH, true[:, None]
    return {
        "box": 2 * (weights * ((boxes - true).abs().sum(-1) + 1 - box_overlap(boxes, true))).sum(),
        "cell": -0.5 * (weights * logits.log_softmax(1)).sum(),
        "presence": _PRESENCE_WEIGHT * functional.binary_cross_entropy_with_logits(logits.logsumexp(1), present),
    }


def draw_views(pool: Pool) -> tuple[Tensor, Tensor, Tensor]:
    """(images, 1, SIZE, SIZE), their boxes in shares of the side, and 1 for those with an upright ventricle."""
    greys, boxes, rows = [], [], []
    for _ in range(_BATCH):
        example, span, speckle, harshness = _source(pool)
        upright = example.outline is not None and chance(0.9)
        degrees = uniform(-14, 14) + uniform(-14, 14) if upright else uniform(70, 290)
        if example.outline is not None and chance(0.04):  # tissue and blood, too close for a ventricle to fit
            span, upright = uniform(0.2, 0.45), False
        grey, box = _view(example, degrees, span)
        if chance(0.14):
            grey, upright = decoy() * (grey > 0 if chance(0.3) else 1), False
            speckle, harshness = pick([(0, 0), (0, 0), (1, uniform(0, 1))])
        elif speckle > 0.3 and chance(0.4):
            chest = functional.interpolate(pick(pool.chests).layers[None, :1] / 255, SIZE)[0, 0]
            grey = torch.lerp(grey, chest, functional.max_pool2d((grey == 0).float()[None], 3, 1, 1)[0])
        greys.append(grey)
        boxes.append(box)
        rows.append((speckle, harshness, upright))
    table = torch.tensor(rows).float()
    images = scanned(torch.stack(greys), 0.8 * table[:, 0], table[:, 1], zoom=0.6)
    return images[:, None], torch.stack(boxes), table[:, 2]


def _source(pool: Pool) -> tuple[EchoExample, float, float, float]:
    """An example, the view's side in lengths of its box, and how much speckle and harshness to add."""
    harshness = uniform(0.3, 1)  # a heart that is wholly hidden would teach it to see one in anything
    if chance(0.26):
        return pick(pool.chests if chance(0.65) else pool.strays), uniform(0.9, 2.4), 1, harshness
    if pool.frames and chance(0.5):
        return pick([example for example in pick(pool.frames) if example]), uniform(1, 2.6), uniform(0, 0.4), 0.5
    if pool.adult and chance(0.4):
        if chance(0.5):
            return pick(pool.adult), uniform(1, 2), 0, uniform(0, 0.6)
        return in_a_chest(pick(pool.thin), pool), uniform(0.95, 2.4), uniform(0.2, 1), harshness
    return pick(pick(pool.simulated)), uniform(1.2, 2.3) if chance(0.8) else uniform(1, 3.4), 1, harshness


def _view(example: EchoExample, degrees: float, span: float) -> tuple[Tensor, Tensor]:
    matrix = pose(degrees, uniform(0.85, 1.18), chance(0.5))
    if example.outline is None:
        middle = torch.tensor(example.layers.shape[:0:-1]) / 2
        box = torch.cat([middle @ matrix - 0.45 * middle, middle @ matrix + 0.45 * middle])
    else:
        box = box_of(example.outline @ matrix)
    extent = box[2:] - box[:2]
    side = span * extent.max()
    corner = (box[:2] + box[2:] - side) / 2 + (torch.rand(2) - torch.rand(2)) * (side - 0.85 * extent) / 2
    at = places(torch.cat([corner, corner + side])[None], (SIZE, SIZE)) @ matrix.inverse()
    return sample(example.layers[None, :1] / 255, at)[0, 0], (box - corner.repeat(2)) / side
