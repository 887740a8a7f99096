"""The simulation export, from the heart model of the phantom."""

from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.result import Provenance, Result
from cardiac4d.evaluation.soundness import least_dihedral_degrees
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.measurements.measure import measure
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.results.export import simulation
from cardiac4d.results.export.stuffing import volumes
from cardiac4d.results.export.ventricles import SURFACES, ventricles
from cardiac4d.tetheart.correction import heart_of_labels


@pytest.fixture(scope="module")
def phantom():
    return cmr_phantom(frames=2, size=(80, 80), pixel_mm=1.8)


@pytest.fixture(scope="module")
def heart(phantom):
    cine = replace(phantom.sequence, keyframes_only=True)
    return heart_of_labels(label_image(phantom.heart, cine.index_to_lps, cine.voxels.shape[1:]), cine)


@pytest.fixture(scope="module")
def mesh(heart):
    return ventricles(heart, 0)


def test_both_walls_are_one_sound_mesh_that_is_open_only_at_the_valves(phantom, mesh):
    sizes = volumes(mesh.nodes, mesh.tets) / 1000
    assert sizes.min() > 0 and least_dihedral_degrees(mesh.nodes, mesh.tets) > 10
    assert sizes[~mesh.in_rv].sum() == pytest.approx(phantom.volumes_ml["myo"][0], rel=0.05)
    assert 30 < sizes[mesh.in_rv].sum() < 70
    assert (
        len(np.unique(mesh.faces)) - len(mesh.faces) / 2 == 0
    )  # one tunnel: in at the tricuspid, out at the pulmonary
    assert set(mesh.surface) == set(range(len(SURFACES)))


def test_the_fibres_turn_from_a_right_handed_helix_inside_to_a_left_handed_one_outside(heart, mesh):
    depth, height = (mesh.coordinates[name][mesh.tets].mean(1) for name in ("transmural", "apicobasal"))
    outwards = mesh.nodes[mesh.tets].mean(1) - heart.meshes["lv"].points[0].mean(0)
    around = np.cross(-heart.long_axis, outwards)
    helix = np.degrees(
        np.arctan(-(mesh.fibres @ heart.long_axis) * np.linalg.norm(around, axis=1) / (mesh.fibres * around).sum(1))
    )
    middle = ~mesh.in_rv & (np.abs(height - 0.6) < 0.1)
    for layer in (0.15, 0.5, 0.85):
        assert np.median(helix[middle & (np.abs(depth - layer) < 0.05)]) == pytest.approx(60 - 120 * layer, abs=4)
    np.testing.assert_allclose((mesh.fibres * mesh.sheets).sum(1), 0, atol=1e-6)


def test_a_wall_that_is_not_the_models_is_written_alone_for_opencarp(phantom, tmp_path):
    simulation.write(tmp_path, Result((), phantom.heart, measure(phantom.heart), Provenance("", "", None, {})))
    folder = tmp_path / "simulation"
    nodes = np.loadtxt(folder / "ventricles.pts", skiprows=1) / 1000
    elements = np.loadtxt(folder / "ventricles.elem", int, skiprows=1, usecols=range(1, 6))
    assert (folder / "ventricles.elem").read_text().startswith(f"{len(elements)}\nTt ")
    assert volumes(nodes, elements[:, :4]).sum() / 1000 == pytest.approx(phantom.volumes_ml["myo"][0], rel=0.03)
    assert np.loadtxt(folder / "ventricles.lon", skiprows=1).shape == (len(elements), 6)
    inner = np.loadtxt(folder / "lv_endocardium.vtx", int, skiprows=2)
    assert not np.loadtxt(folder / "transmural.dat")[inner].any()
    assert {path.stem for path in folder.glob("*.surf")} == {"epicardium", "lv_endocardium", "mitral_rim"}
    assert (folder / "ventricles.vtu").stat().st_size and (folder / "surfaces.vtu").stat().st_size
