from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.measurements.checks.cine import check_cine
from cardiac4d.phantom.cmr import cmr_phantom


@pytest.fixture(scope="module")
def cine():
    return cmr_phantom(frames=16, size=(44, 48), pixel_mm=5).sequence


def one_bright_frame(voxels):
    return voxels * np.where(np.arange(len(voxels)) == 7, 1.6, 1)[:, None, None, None]


def only_three_slices_after_the_first_frame(voxels):
    noise = np.random.default_rng(0).integers(0, 600, voxels.shape)
    noise[0], noise[:, 4:7] = voxels[0], voxels[:, 4:7]
    return noise


SOUND = {
    "as it is": lambda voxels: voxels,
    "reversed": lambda voxels: voxels[::-1, ::-1],
    "from mid-systole": lambda voxels: np.roll(voxels, -3, 0),
    "two beats": lambda voxels: np.concatenate([voxels, voxels]),
    "three beats of six frames": lambda voxels: np.concatenate([voxels[::3]] * 3),
    "six frames": lambda voxels: voxels[::3],
    "one frame": lambda voxels: voxels[:1],
    "six slices": lambda voxels: voxels[:, ::2],
    "blank slices beyond": lambda voxels: np.pad(voxels, ((0, 0), (9, 9), (0, 0), (0, 0))),
    "a very low padding": lambda voxels: np.pad(voxels, ((0, 0), (0, 0), (4, 4), (0, 0)), constant_values=-2000),
    "one bright frame": one_bright_frame,
    "few slices after the first frame": only_three_slices_after_the_first_frame,
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_cine_passes(cine, name):
    assert check_cine(replace(cine, voxels=SOUND[name](cine.voxels))) == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda voxels, random: random.permutation(voxels, axis=1), "slices are not in order"),
        (lambda voxels, random: random.permutation(voxels), "frames do not follow a beat"),
        (lambda voxels, random: voxels[0] + random.normal(0, 5, voxels.shape), "nothing moves"),
        (lambda voxels, _: voxels[[0] * len(voxels)], "nothing moves"),
        (lambda voxels, random: random.rayleigh(50, voxels.shape), "like noise"),
        (lambda voxels, _: voxels.max() - voxels, "negative"),
    ],
)
def test_what_cannot_be_a_cine_is_refused_with_its_cause(cine, spoil, cause, seed):
    with pytest.raises(Refusal, match=cause):
        check_cine(replace(cine, voxels=spoil(cine.voxels, np.random.default_rng(seed))))


def test_slices_that_are_partly_out_of_order_are_doubted(cine):
    (doubt,) = check_cine(replace(cine, voxels=cine.voxels[:, [0, 1, 8, 3, 4, 5, 6, 7, 2, 9, 10]]))
    assert "check that they are in order" in doubt


@pytest.mark.parametrize("scale", [(0.1, 0.1, 0.1), (10, 10, 10), (1, 1, 0.1), (1, 1, 10)])
def test_a_spacing_in_the_wrong_unit_is_refused(cine, scale):
    with pytest.raises(Refusal, match="or their unit"):
        check_cine(replace(cine, index_to_lps=cine.index_to_lps @ np.diag([*scale, 1])))
