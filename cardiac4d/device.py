"""Choosing between the GPU and the CPU."""

import torch

from cardiac4d.errors import Refusal


def choose_device(name: str | None) -> tuple[torch.device, str]:
    """The named device or, with no name, a GPU that works and else the CPU; and a phrase saying which and why."""
    if name == "cpu":
        return torch.device("cpu"), "CPU, as asked"
    try:
        if name is None and not torch.cuda.is_available():
            return torch.device("cpu"), "CPU, since this torch sees no CUDA GPU"
        device = torch.device(name or "cuda")
        (torch.ones(1, device=device) + 1).item()  # a GPU that this torch has no kernels for fails only when used
    except (RuntimeError, AssertionError) as error:
        cause = str(error).splitlines()[0].rstrip(". ")
        if name is None:
            return torch.device("cpu"), f"CPU, since the GPU failed ({cause})"
        raise Refusal(f"The device {name} cannot be used ({cause}): choose cpu, or leave the device out.") from error
    return device, torch.cuda.get_device_name(device) if device.type == "cuda" else str(device)
