"""Where the shipped weights are."""

from pathlib import Path


def weights_path(name: str) -> Path:
    """An installed package carries Resources inside it; a checkout has it beside the package."""
    package = Path(__file__).resolve().parents[1]
    root = package if (package / "Resources").is_dir() else package.parent
    return root / "Resources" / "Weights" / f"{name}.safetensors"
