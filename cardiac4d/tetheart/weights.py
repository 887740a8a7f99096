"""TetHeart's weights file."""

from dataclasses import asdict
from pathlib import Path

from cardiac4d.inference.weights import load_network, save_network
from cardiac4d.tetheart.config import Config
from cardiac4d.tetheart.networks.model import TetHeart

_FORMAT = "cardiac4d-tetheart-1"


def save_weights(model: TetHeart, path: Path) -> None:
    save_network(model, path, _FORMAT, asdict(model.config))


def load_weights(path: Path) -> TetHeart:
    return load_network(path, _FORMAT, "TetHeart", lambda **sizes: TetHeart(Config(**sizes)))
