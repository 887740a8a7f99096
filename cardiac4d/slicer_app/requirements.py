"""What to ask pip for, in an environment that Slicer and its other extensions share."""

import tomllib
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

# pyigtl imports crcmod, which has no wheel. This fork of it has, under the same module name.
CRCMOD_WHEEL = "crcmod-plus"

_TOOLS = ("pip", "setuptools")  # the PyTorch extension's helper and torch itself put upper bounds on these


def bounded(package: str) -> str:
    """The package with the bounds that pyproject.toml gives it on this platform."""
    return f"{package}{bounds(package)}"


def bounds(package: str) -> SpecifierSet:
    engine = Path(__file__).resolve().parents[1]  # the extension carries the file inside it; a checkout has it beside
    file = next(file for folder in (engine, engine.parent) if (file := folder / "pyproject.toml").is_file())
    project = tomllib.loads(file.read_text(encoding="utf-8"))["project"]
    specifier = SpecifierSet()
    for need in map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["all"]]):
        if canonicalize_name(need.name) == canonicalize_name(package) and (not need.marker or need.marker.evaluate()):
            specifier &= need.specifier
    return specifier


def installed_versions() -> dict[str, str]:
    found = [each.metadata for each in distributions()]
    # Reversed, since of two copies the first is the one that is imported. An interrupted install may have no name.
    return {canonicalize_name(each["Name"]): each["Version"] for each in reversed(found) if "Name" in each}


def torch_replaces_numpy() -> bool:
    """As on an Intel Mac, whose last torch predates the numpy that Slicer bundles."""
    return installed_versions()["numpy"] not in bounds("numpy")


def constraints(free: Iterable[str] = ()) -> str:
    """A file for pip's `--constraint`: wheels only, and no change to anything installed but the free packages."""
    unpinned = {canonicalize_name(package) for package in (*free, *_TOOLS)}
    pins = [f"{name}=={version}" for name, version in sorted(installed_versions().items()) if name not in unpinned]
    return "\n".join(["--only-binary :all:", *pins, ""])
