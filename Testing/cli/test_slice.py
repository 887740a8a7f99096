import json
import subprocess
import sys

import numpy as np
import pytest

from cardiac4d.cli.main import main
from cardiac4d.core.radial_case import CAVITY, WALL
from cardiac4d.io.feecho4d import read_case
from cardiac4d.io.nifti import write_nifti
from cardiac4d.radial.masks import mesh_masks


@pytest.fixture(scope="module")
def a_volume(a_small_echo, tmp_path_factory):
    path = tmp_path_factory.mktemp("echo") / "Jane Doe.nii"
    write_nifti(a_small_echo.sequence, path)
    return str(path)


def info(path, capsys):
    assert main(["info", str(path)]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_sliced_case_lies_on_its_volume_and_needs_no_torch(a_small_echo, a_volume, tmp_path):
    axis = ["--apex", *map(str, a_small_echo.apex), "--base", *map(str, a_small_echo.base)]
    command = [sys.executable, "-X", "importtime", "-m", "cardiac4d", "slice", a_volume, "--out", tmp_path / "a 1"]
    process = subprocess.run([*command, *axis], capture_output=True, text=True, check=True)
    assert "numpy" in process.stderr and " torch\n" not in process.stderr
    case = read_case(tmp_path / "a 1")
    assert (case.name, case.frames, case.slices, case.masks, case.warnings) == ("a_1", 2, 37, None, ())
    masks = mesh_masks(a_small_echo.heart, case.grid)
    assert case.images[masks == WALL].mean() > 2 * case.images[masks == CAVITY].mean()


def test_an_axis_that_was_found_is_warned_of_for_good(a_small_echo, a_volume, tmp_path, capsys):
    assert main(["slice", a_volume, "--out", str(tmp_path), "--slices", "7"]) == 0
    assert "found automatically" in capsys.readouterr().err
    assert read_case(tmp_path).grid.long_axis @ a_small_echo.heart.long_axis > np.cos(np.radians(10))
    description = info(tmp_path, capsys)
    assert (description["kind"], description["slices"], description["masks"]) == ("radial", 7, [0, 0])
    assert "found automatically" in description["warnings"][0]


def test_info_describes_an_echo(a_small_echo, a_volume, capsys):
    description = info(a_volume, capsys)
    assert (description["kind"], description["frames"], description["slices"]) == ("nifti", 2, 48)
    assert description["spacing_mm"] == pytest.approx(a_small_echo.sequence.spacing_mm, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "message"), [(["--apex", "1", "-2", "3"], "both of its ends"), (["--slices", "1"], "3 to 361")]
)
def test_wrong_options_are_refused_and_leave_nothing(a_volume, tmp_path, capsys, options, message):
    assert main(["slice", a_volume, "--out", str(tmp_path / "out"), *options]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()
