from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from cardiac4d.core.errors import Doubt, Refusal
from cardiac4d.core.images import SourceImage
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.io.cine import as_cine, read_cine
from cardiac4d.io.image_archive import details_of, from_details
from cardiac4d.io.labels import read_labels, write_labels
from cardiac4d.io.nifti import read_nifti
from cardiac4d.io.repair import repair_slices
from cardiac4d.io.volumes import with_axes_rolled
from cardiac4d.phantom.cmr import cmr_phantom


@pytest.fixture(scope="module")
def phantom():
    """Apex first. The heart is in slices 1 to 9."""
    return cmr_phantom(frames=16, size=(56, 64), pixel_mm=3)


@pytest.fixture
def cine(phantom):
    return replace(phantom.sequence, voxels=phantom.sequence.voxels.copy())


@pytest.mark.parametrize(
    "frames", [range(16), range(14), range(0, 16, 2), [0, 6], [0, 3, 6, 10], [0], [*range(16)] * 2]
)
def test_a_sound_cine_is_left_as_it_is(cine, frames):
    part = replace(cine, voxels=cine.voxels[[*frames]])
    assert repair_slices(part) is part


@pytest.mark.parametrize("options", [{"slices": 17}, {"slices": 24, "slice_mm": 5}, {"ef_percent": 10}])
def test_thin_slices_those_beyond_the_heart_and_a_weak_beat_are_sound(options):
    cine = cmr_phantom(frames=8, size=(36, 40), pixel_mm=4.5, **options).sequence
    assert repair_slices(cine) is cine


@pytest.mark.parametrize("shifts", [{5: 8}, {3: 4}, {8: 12}, {4: 8, 5: 8}, {2: 5, 6: 9, 8: 3}])
def test_slices_out_of_phase_are_put_back_and_named(phantom, cine, shifts):
    for index, shift in shifts.items():
        cine.voxels[:, index] = np.roll(cine.voxels[:, index], shift, 0)
    repaired = repair_slices(cine)
    assert np.array_equal(repaired.voxels, phantom.sequence.voxels)
    assert [warning.split()[1] for warning in repaired.warnings] == [*map(str, shifts)]


def test_a_slice_with_ed_and_es_swapped_is_put_back_with_its_dicom_sources(cine):
    sound = cine.voxels[[0, 6]]
    swapped = sound.copy()
    swapped[:, 5] = sound[::-1, 5]
    sources = tuple(tuple(SourceImage(Path(f"{frame}-{index}")) for index in range(11)) for frame in range(2))
    repaired = repair_slices(replace(cine, voxels=swapped, sources=sources))
    assert np.array_equal(repaired.voxels, sound)
    assert [source.file.name for source in repaired.sources[0][4:7]] == ["0-4", "1-5", "0-6"]


@pytest.mark.parametrize("frames", [[0, 6], [0, 4, 8, 12]])
@pytest.mark.parametrize("slices", [[0], [5], [1], [1, 2], [0, 4]])
def test_end_slices_and_neighbours_of_a_few_frames_are_put_back(cine, frames, slices):
    sound = cine.voxels[frames, 3:9]
    spoilt = sound.copy()
    spoilt[:, slices] = np.roll(sound[:, slices], len(frames) // 2, 0)
    assert np.array_equal(repair_slices(replace(cine, voxels=spoilt)).voxels, sound)


@pytest.mark.parametrize("frames", [range(16), [0, 6]])
@pytest.mark.parametrize("slices", [[1, 2, 3], [5], [4, 5, 6]])
@pytest.mark.parametrize("motion", ["akinetic", "dyskinetic"])
def test_an_aneurysm_is_untouched(phantom, cine, frames, slices, motion):
    left = (label_image(phantom.heart, cine.index_to_lps, cine.voxels.shape[1:]) >= 2).any(0)
    for index in slices:
        wall = ndimage.binary_dilation(left[index])
        wall[: int(ndimage.center_of_mass(wall)[0])] = False
        other = cine.voxels[0, index] if motion == "akinetic" else np.roll(cine.voxels[:, index], 8, 0)
        cine.voxels[:, index] = np.where(wall, other, cine.voxels[:, index])
    cine = replace(cine, voxels=cine.voxels[[*frames]])
    assert repair_slices(cine) is cine


@pytest.mark.parametrize("noise", [0, 3])
def test_a_frozen_slice_takes_its_neighbours_motion(cine, noise):
    cine.voxels[:, 5] = cine.voxels[3, 5] + np.random.default_rng(0).normal(0, noise, cine.voxels[:, 5].shape)
    repaired = repair_slices(cine)
    assert repaired.voxels[:, 5] == pytest.approx(cine.voxels[:, [4, 6]].mean(1), abs=1)
    assert repaired.blended == (5,)
    (doubt,) = repaired.warnings
    assert isinstance(doubt, Doubt) and "Slice 5 does not move" in doubt


def test_a_frozen_end_slice_is_left_out_and_the_rest_stay_in_place(cine):
    cine.voxels[:, 0] = cine.voxels[0, 0]
    repaired = repair_slices(cine)
    assert np.array_equal(repaired.voxels, cine.voxels[:, 1:]) and "Slice 0" in repaired.warnings[0]
    assert repaired.index_to_lps[:, 3] == pytest.approx(cine.index_to_lps @ (0, 0, 1, 1))


def test_many_frozen_slices_are_refused(cine):
    cine.voxels[:, 3:8] = cine.voxels[0, 3:8]
    with pytest.raises(Refusal, match="Slices 3, 4, 5, 6, 7 do not move"):
        repair_slices(cine)


@pytest.mark.parametrize(("at", "noise"), [(6, 0), (6, 3), (11, 0), (2, 0)])
def test_a_duplicated_slice_is_left_out_and_named(cine, at, noise):
    copy = cine.voxels[:, 5] + np.random.default_rng(0).normal(0, noise, cine.voxels[:, 5].shape)
    repaired = repair_slices(replace(cine, voxels=np.insert(cine.voxels, at, copy, 1)))
    assert np.array_equal(repaired.voxels, cine.voxels)
    assert f"Slice {at} repeats" in repaired.warnings[0]


def test_a_stack_resampled_to_thinner_slices_keeps_its_length(cine):
    repaired = repair_slices(replace(cine, voxels=cine.voxels.repeat(2, 1)))
    assert repaired.slices == 22 and "Some slices are the same" in repaired.warnings[0]


def test_labels_for_a_slice_out_of_phase_are_doubted(cine):
    assert repair_slices(cine, labelled=True) is cine
    cine.voxels[:, 5] = np.roll(cine.voxels[:, 5], 8, 0)
    assert "labels are taken to be in phase" in repair_slices(cine, labelled=True).warnings[-1]


@pytest.mark.parametrize("steps", [0, 1, 2])
def test_labels_are_written_and_read_on_the_grid_of_the_users_file(phantom, cine, tmp_path, steps):
    cine.voxels[:, 0] = cine.voxels[0, 0]
    given = with_axes_rolled(replace(cine, voxels=np.insert(cine.voxels, 6, cine.voxels[:, 5], 1)), steps)
    repaired = repair_slices(as_cine(given))
    write_labels(phantom.heart, from_details(repaired.voxels, details_of(repaired)), tmp_path / "labels.nii")
    written = read_nifti(tmp_path / "labels.nii")
    true = label_image(phantom.heart, cine.index_to_lps, cine.voxels.shape[1:])
    true[:, 0] = 0
    assert written.index_to_lps == pytest.approx(given.index_to_lps, abs=1e-3)
    assert np.array_equal(with_axes_rolled(written, -steps).voxels, np.insert(true, 6, 0, 1))
    for source in (tmp_path / "labels.nii", written.voxels, true[:, 1:]):
        assert np.array_equal([*read_labels([(None, source)], repaired).values()], true[:, 1:])


def test_no_sound_real_cine_is_altered(real_data):
    cines = [read_cine(path) for path in real_data.glob("acdc-cines/*/*_4d.nii.gz")]
    assert cines and all(repair_slices(cine) is cine for cine in cines)
