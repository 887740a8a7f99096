"""TetHeart's weights file."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from cardiac4d.inference.weights import load_network, save_network
from cardiac4d.tetheart.config import Config
from cardiac4d.tetheart.networks.model import TetHeart

_FORMAT, _FIRST_FORMAT = "cardiac4d-tetheart-2", "cardiac4d-tetheart-1"


def save_weights(model: TetHeart, path: Path) -> None:
    save_network(model, path, _FORMAT, asdict(model.config))


def load_weights(path: Path) -> TetHeart:
    return load_network(path, _FORMAT, "TetHeart", _build, earlier=[_FIRST_FORMAT])


def _build(**sizes: Any) -> TetHeart:
    if "picture_size" in sizes:  # only the first format calls it so, and that has no segmenter
        sizes |= {"image_size": sizes.pop("picture_size"), "segmenter": False}
    return TetHeart(Config(**sizes))
