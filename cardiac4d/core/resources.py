"""Where the shipped weights and the heart's template are."""

from pathlib import Path


def resource_path(folder: str, name: str) -> Path:
    """An installed package carries Resources inside it; a checkout has it beside the package."""
    package = Path(__file__).resolve().parents[1]
    root = package if (package / "Resources").is_dir() else package.parent
    return root / "Resources" / folder / name


def weights_path(name: str) -> Path:
    return resource_path("Weights", f"{name}.safetensors")
