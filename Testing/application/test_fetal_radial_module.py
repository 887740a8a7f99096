import json
import re
from pathlib import Path

import nibabel
import numpy as np
import pytest

from cardiac4d.echo import run_echo
from cardiac4d.io.feecho4d import write_case
from cardiac4d.phantom.echo import echo_phantom

SCRIPT = Path(__file__).parent / "inside" / "fetal_radial_module.py"
STEPS = re.findall(r"^def step_(\w+)", SCRIPT.read_text(encoding="utf-8"), re.MULTILINE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fetal")


@pytest.fixture(scope="module")
def failures(run_in_slicer, folder):
    """The application is slow to start, so all the steps share one run of it."""
    phantom = echo_phantom(frames=10, voxels=80, pixels=127, seed=5)
    volumes, heart = phantom.sequence, phantom.heart
    to_ras = np.diag([-1, -1, 1, 1]) @ volumes.index_to_lps
    nibabel.Nifti1Image(volumes.voxels.T, to_ras).to_filename(folder / "Zoë 21w.nii.gz")
    nibabel.Nifti1Image(volumes.voxels[0].T, to_ras).to_filename(folder / "one frame.nii.gz")
    write_case(echo_phantom(frames=2, voxels=48, pixels=127).case(), folder / "foreign")
    (folder / "kept").mkdir()
    np.savez(
        folder / "truth.npz",
        apex=phantom.apex,
        base=phantom.base,
        phases=[heart.ed_frame, heart.es_frame],
        lv_ml=phantom.volumes_ml["lv"],
        index_to_lps=volumes.index_to_lps,
        **{key: mesh.points for key, mesh in heart.meshes.items()},
        **{f"{key}_triangles": mesh.triangles for key, mesh in heart.meshes.items()},
    )
    return run_in_slicer(SCRIPT.name, folder)


@pytest.mark.parametrize("step", STEPS)
def test_in_the_application(failures, step):
    if failure := failures[f"step_{step}"]:
        pytest.fail(failure, pytrace=False)


def test_the_command_line_gives_the_modules_numbers_from_the_saved_work(failures, folder):
    run_echo(folder / "Zoë_21w_radial", folder / "command", scene=False)
    (kept,) = folder.glob("kept/* results")
    module, command = (json.loads((path / "measurements.json").read_bytes()) for path in (kept, folder / "command"))
    assert module["lv"] == pytest.approx(command["lv"], rel=1e-4)
