"""Which packages this interpreter lacks for a job, by their names on PyPI."""

from collections.abc import Mapping
from importlib import invalidate_caches
from importlib.metadata import distributions
from importlib.util import find_spec

from cardiac4d.slicer_app.jobs import OCCASIONAL


def lacking(needs: Mapping[str, str]) -> list[str]:
    invalidate_caches()  # the user may have installed a package since the last job
    return [package for module, package in needs.items() if not _is_installed(module)]


def lacking_behind(error: BaseException | None) -> list[str]:
    """The package whose absence caused this error, if any did."""
    while error and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__
    return [OCCASIONAL[error.name]] if isinstance(error, ModuleNotFoundError) and error.name in OCCASIONAL else []


def _is_installed(module: str) -> bool:
    if find_spec(module) is None:
        return False
    # torch takes minutes to unpack. One that was interrupted has its folder, but not the record that comes last.
    return module != "torch" or any(distributions(name=module))
