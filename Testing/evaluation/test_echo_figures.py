import json

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy

from cardiac4d.cli.main import main
from cardiac4d.evaluation.echo import cavity_ml
from cardiac4d.evaluation.echo_speed import vtk_surface
from cardiac4d.io.feecho4d import write_case
from cardiac4d.phantom.echo import echo_phantom


@pytest.fixture(scope="module")
def phantom():
    return echo_phantom(frames=2, pixels=128, tilt_degrees=10, ef_percent=45)


def test_the_masks_own_volume_is_the_ventricles(phantom):
    volumes_ml = [cavity_ml(masks, phantom.grid) for masks in phantom.case(images=False).masks]
    assert volumes_ml == pytest.approx(phantom.volumes_ml["lv"], rel=0.01)


def test_evaluate_scores_a_radial_case(phantom, tmp_path, capsys):
    write_case(phantom.case(images=False), tmp_path)
    assert main(["evaluate", str(tmp_path)]) == 0
    trials = json.loads(capsys.readouterr().out)
    assert list(trials) == ["all masks", "4 angles"]
    assert trials["all masks"]["wall_dice"] > trials["4 angles"]["wall_dice"] > 95
    assert trials["all masks"]["masks_ef_percent"] == pytest.approx(45, abs=0.5)


def test_the_vtk_baseline_finds_a_smooth_surface():
    ball = (np.linalg.norm(np.indices((40, 40, 40)) - 20, axis=0) < 15).astype(np.uint8)
    radii = np.linalg.norm(vtk_to_numpy(vtk_surface(ball).GetPoints().GetData()) - 20, axis=1)
    assert radii.mean() == pytest.approx(15, abs=0.2)
    assert radii.std() < 0.15
