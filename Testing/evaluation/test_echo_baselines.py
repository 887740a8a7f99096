import numpy as np
import pytest

from cardiac4d.cli.main import main
from cardiac4d.core.radial_case import CAVITY, WALL, RadialGrid
from cardiac4d.evaluation.echo_baselines import SURFACES, score_about, simpson_ml
from cardiac4d.evaluation.metrics import dice
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.radial.masks import mesh_masks


def test_simpsons_rule_gives_the_volume_of_an_ellipsoid():
    grid = RadialGrid(3, 101, 101, (0.4, 0.5))
    v, u = (np.indices((101, 101)) - 50) * np.array([0.5, 0.4])[:, None, None]
    wide, narrow = (CAVITY * (np.hypot(u / radius, v / 20) < 1) for radius in (15, 10))
    assert simpson_ml(wide, narrow, grid) == pytest.approx(4 / 3 * np.pi * 15 * 10 * 20 / 1000, rel=0.02)


@pytest.mark.parametrize("name", ["marching cubes", "non-rigid CPD", "non-rigid ICP"])
def test_a_baseline_finds_the_volume_and_a_better_wall_than_the_template(name, a_small_echo):
    case = a_small_echo.case(images=False)
    found, start = (SURFACES[key](case.masks[0], case.drawn[0], case.grid) for key in (name, "placed template"))
    volume_ml = enclosed_volume(found.meshes["lv"].points, found.meshes["lv"].triangles).item() / 1000
    assert volume_ml == pytest.approx(a_small_echo.volumes_ml["lv"][0], rel=0.05)
    after, before = (dice(mesh_masks(heart, case.grid)[0] == WALL, case.masks[0] == WALL) for heart in (found, start))
    assert after > max(before, 90)


def test_an_axis_5_mm_aside_leaves_the_ejection_fraction(a_small_echo):
    aside = 5 * a_small_echo.grid.to_lps[:3, 0]
    assert score_about(a_small_echo, a_small_echo.apex + aside, a_small_echo.base + aside)["ef_error"] < 1


def test_baselines_are_refused_where_there_are_none(tmp_path, capsys):
    assert main(["evaluate", str(tmp_path), "--baselines", "--live"]) != 0
    assert "baselines and live are separate trials" in capsys.readouterr().err
