from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.function.coverage import coverage_warnings
from cardiac4d.function.measure import measure
from cardiac4d.phantom.cmr import cmr_phantom


@pytest.fixture(scope="module")
def phantom():
    return cmr_phantom(frames=16, size=(36, 40), pixel_mm=4.5)


def warnings_of(phantom, frames=range(16), slices=range(11), columns=range(40)):
    """With only these of the frames, slices (apex first) and columns."""
    part_to_whole = np.diag([1, 1, slices.step, 1])
    part_to_whole[:3, 3] = columns.start, 0, slices.start
    sequence = replace(
        phantom.sequence,
        voxels=phantom.sequence.voxels[frames][:, slices][..., columns],
        index_to_lps=phantom.sequence.index_to_lps @ part_to_whole,
    )
    meshes = {key: replace(mesh, points=mesh.points[frames]) for key, mesh in phantom.heart.meshes.items()}
    heart = replace(phantom.heart, meshes=meshes, times_ms=None)
    return list(coverage_warnings(sequence, heart, measure(heart)))


@pytest.mark.parametrize(
    "part",
    [{}, {"slices": range(10, -1, -1)}, {"slices": range(0, 11, 2)}, {"frames": [0, 6]}, {"frames": range(14)}],
    ids=["whole", "base first", "wide gaps", "ED and ES", "without the end of diastole"],
)
def test_a_cine_that_shows_the_heart_and_its_beat_is_not_doubted(phantom, part):
    assert warnings_of(phantom, **part) == []


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ({"slices": range(6)}, "short of the base"),
        ({"slices": range(5, -1, -1)}, "short of the base"),
        ({"slices": range(4, 11)}, "short of the apex"),
        ({"slices": range(10, 3, -1)}, "short of the apex"),
        ({"columns": range(22)}, "edge of the pictures"),
        ({"frames": range(6)}, "does not return"),
    ],
)
def test_what_a_cine_lacks_is_named(phantom, part, cause):
    (warning,) = warnings_of(phantom, **part)
    assert cause in warning
