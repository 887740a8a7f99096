import numpy as np
import pytest
from scipy import ndimage

from cardiac4d.core.heart import BeatingHeart, BeatingMesh
from cardiac4d.core.images import ImageSequence
from cardiac4d.evaluation.mri_baselines import REGISTRATIONS, move_to_es


@pytest.mark.parametrize("name", REGISTRATIONS)
def test_a_registration_moves_the_mesh_with_the_image(name):
    spacing_mm, shift_mm = np.array([2, 2, 8]), np.array([4, -2, 0])
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(5, 48, 48)), (0.5, 3, 3))
    voxels = np.stack([texture, ndimage.shift(texture, (shift_mm / spacing_mm)[::-1], mode="nearest")])
    corners = np.array([[40.0, 45, 8], [60, 45, 16], [50, 60, 16], [50, 50, 24]])
    mesh = BeatingMesh(corners[None], np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]]))
    cine = ImageSequence(voxels, np.diag([*spacing_mm, 1]))

    moved = move_to_es(BeatingHeart({"lv": mesh}, np.array([0, 0, 1])), cine, REGISTRATIONS[name])

    assert moved.meshes["lv"].points == pytest.approx(np.stack([corners, corners + shift_mm]), abs=1)
