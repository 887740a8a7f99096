import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real studies, which is not part of the repository."""
    folder = Path(os.environ.get("CARDIAC4D_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}; set CARDIAC4D_DATA to its folder")
    return folder
