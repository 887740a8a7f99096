"""TetHeart's weights file: safetensors in half precision, with the format's version and the sizes in its header."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from cardiac4d.errors import Refusal
from cardiac4d.tetheart.config import Config
from cardiac4d.tetheart.networks.model import TetHeart

_FORMAT = "cardiac4d-tetheart-1"


def save_weights(model: TetHeart, path: Path) -> None:
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in model.state_dict().items()
    }
    save_file(tensors, path, {"format": _FORMAT, "config": json.dumps(asdict(model.config))})


def load_weights(path: Path) -> TetHeart:
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is not a mapping)
    except (OSError, SafetensorError) as error:
        raise Refusal(f"{path} is not a readable safetensors file: give one that `cardiac4d train` wrote.") from error
    if header.get("format") != _FORMAT:
        raise Refusal(f"{path} does not hold TetHeart weights of this version: give some that `cardiac4d train` wrote.")
    sizes: dict = {
        name: tuple(size) if isinstance(size, list) else size for name, size in json.loads(header["config"]).items()
    }
    with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
        model = TetHeart(Config(**sizes))
    model.load_state_dict(tensors)
    return model
