"""Mixed precision, where the hardware makes it pay."""

import torch


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 for the convolutions on a GPU that has it, and on a processor with instructions for it."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
