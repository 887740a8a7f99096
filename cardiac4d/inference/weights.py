"""A weights file: safetensors in half precision, with the format's version and the network's sizes in its header."""

import json
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from cardiac4d.core.errors import Refusal

Network = TypeVar("Network", bound=nn.Module)


def save_network(network: nn.Module, path: Path, file_format: str, sizes: dict) -> None:
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    save_file(tensors, path, {"format": file_format, "config": json.dumps(sizes)})


def load_network(
    path: Path, file_format: str, title: str, build: Callable[..., Network], earlier: Collection[str] = ()
) -> Network:
    """title: what a refusal calls the network. build: makes it from its sizes, given by name.

    earlier: the released formats that `build` also takes.
    """
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is not a mapping)
    except (OSError, SafetensorError) as error:
        raise Refusal(f"{path} is not a readable safetensors file: give one that `cardiac4d train` wrote.") from error
    if header.get("format") not in (file_format, *earlier):
        raise Refusal(f"{path} does not hold {title} weights of this version: give some that `cardiac4d train` wrote.")
    sizes = {
        name: tuple(size) if isinstance(size, list) else size for name, size in json.loads(header["config"]).items()
    }
    with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
        network = build(**sizes)
    network.load_state_dict(tensors)
    return network
