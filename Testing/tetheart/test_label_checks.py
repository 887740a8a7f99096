"""Labels in the forms that users have, onto the cine's grid and into our numbers. No network is needed."""

from dataclasses import replace
from itertools import permutations

import nrrd
import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.io.labels import label_sources, read_labels
from cardiac4d.io.nifti import write_nifti
from cardiac4d.tetheart.label_checks import check_whole, image_doubts, misfit_doubts, network_doubts, renumbered


@pytest.fixture(scope="module")
def cine(a_small_phantom):
    return a_small_phantom.sequence


@pytest.fixture(scope="module")
def truth(a_small_phantom, cine):
    return label_image(a_small_phantom.heart, cine.index_to_lps, cine.voxels.shape[1:])


@pytest.fixture
def saved(cine, tmp_path):
    def save(voxels, to_cine=None, name="labels.nii.gz"):
        """to_cine: (3, 4), from the file's (column, row, slice, 1) to the cine's."""
        matrix = np.eye(4) if to_cine is None else np.vstack([to_cine, (0, 0, 0, 1)])
        write_nifti(ImageSequence(np.ascontiguousarray(voxels), cine.index_to_lps @ matrix), tmp_path / name)
        return tmp_path / name

    return save


def read(labels, cine):
    return read_labels(label_sources(labels), cine)


def segmentation(path, cine, masks, layers):
    header = {"space": "left-posterior-superior", "space origin": cine.index_to_lps[:3, 3]}
    header["space directions"] = np.vstack([np.full(3, np.nan), cine.index_to_lps[:3, :3].T])
    voxels = np.zeros((max(layers) + 1, *masks[0].T.shape), np.uint8)
    for number, (mask, layer) in enumerate(zip(masks, layers, strict=True)):
        voxels[layer, mask.T] = 5 + number
        header |= {f"Segment{number}_{k}": v for k, v in (("ID", number), ("Layer", layer), ("LabelValue", 5 + number))}
    nrrd.write(str(path), voxels, header)
    return path


GRIDS = {
    "the same": (lambda v: v, None),
    "floats": (lambda v: v.astype(np.float32), None),
    "flipped": (lambda v: v[:, ::-1, :, ::-1], lambda d, h, w: [[-1, 0, 0, w - 1], [0, 1, 0, 0], [0, 0, -1, d - 1]]),
    "permuted": (lambda v: v.transpose(0, 2, 3, 1), lambda *_: [[0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0]]),
    "cropped": (lambda v: v[:, :, 2:-2, 3:], lambda *_: [[1, 0, 0, 3], [0, 1, 0, 2], [0, 0, 1, 0]]),
    "padded": (lambda v: np.pad(v, [(0, 0), *[(2, 1)] * 3]), lambda *_: np.column_stack([np.eye(3), [-2] * 3])),
    "subdivided": (lambda v: v.repeat(2, 3), lambda *_: [[0.5, 0, 0, -0.25], [0, 1, 0, 0], [0, 0, 1, 0]]),
}


@pytest.mark.parametrize("grid", GRIDS)
def test_another_grid_in_the_same_place_is_put_right(grid, cine, truth, saved):
    change, to_cine = GRIDS[grid]
    labels = read(saved(change(truth), to_cine and to_cine(*truth.shape[1:])), cine)
    np.testing.assert_array_equal(list(labels.values()), truth)


@pytest.mark.parametrize(
    "to_cine",
    [
        [[1, 0, 0, 30], [0, 1, 0, 0], [0, 0, 1, 0]],
        [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0.5]],
        [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0.8, 0]],
        [[0.99, 0.14, 0, 0], [-0.14, 0.99, 0, 0], [0, 0, 1, 0]],
    ],
    ids=["partly outside", "between the slices", "another spacing", "turned"],
)
def test_a_grid_elsewhere_is_refused(to_cine, cine, truth, saved):
    with pytest.raises(Refusal, match="do not lie on this cine"):
        read(saved(truth, to_cine), cine)


def test_only_the_frames_that_are_not_empty_are_labelled(cine, truth):
    assert list(read(truth * np.isin(np.arange(6), (0, 2))[:, None, None, None], cine)) == [0, 2]


def test_bad_labels_are_refused_with_their_cause(cine, truth, saved):
    for labels, cause in (
        (truth[:5], "5 frames and the cine 6"),
        (truth * 85, "value 255"),
        (truth / 2, "value 1.5"),
        (truth * 0, "empty"),
        (truth[0], "single frame"),
        ({6: truth[0]}, "no frame 6"),
        ([truth, truth], "labelled twice"),
        (truth.T, "shape"),
        (saved(truth).parent, "no ACDC files"),
        (saved(truth).parent / "absent.nii", "does not exist"),
    ):
        with pytest.raises(Refusal, match=cause):
            read(labels, cine)


def test_acdc_files_find_their_frames_by_name_whatever_their_headers_say(cine, truth, saved, tmp_path):
    elsewhere = np.column_stack([np.diag([-1, -1, 1]), np.zeros(3)])
    for number in (1, 3):
        saved(truth[[number - 1]], elsewhere, f"patient001_frame0{number}_gt.nii.gz")
    (tmp_path / "Info.cfg").write_text("ED: 3\nES: 1\n")
    whole = replace(cine, kind="acdc")
    np.testing.assert_equal(read(tmp_path, whole), {0: truth[0], 2: truth[2]})
    keyframes = replace(whole, voxels=cine.voxels[[2, 0]], keyframes_only=True)
    np.testing.assert_equal(read(tmp_path, keyframes), {0: truth[2], 1: truth[0]})


def test_a_segmentations_layers_are_not_frames_and_a_cavity_is_cut_out_of_its_epicardium(cine, truth, tmp_path):
    path = segmentation(tmp_path / "a.seg.nrrd", cine, [truth[2] == 3, truth[2] >= 2, truth[2] == 1], [0, 1, 0])
    np.testing.assert_array_equal(renumbered(read({2: path}, cine)[2], None, 2), truth[2])
    segmentation(path, cine, [truth[2] == 3, np.roll(truth[2] == 3, 4, 2)], [0, 1])
    with pytest.raises(Refusal, match="partly overlap"):
        read({2: path}, cine)


@pytest.mark.parametrize("order", [*permutations((1, 2, 3))])
def test_any_numbering_is_told_from_the_wall(order, truth):
    np.testing.assert_array_equal(renumbered(np.array([0, *order])[truth[0]], None, 0), truth[0])


def test_without_a_wall_only_the_network_can_tell_the_ventricles_apart(truth):
    cavity = (truth[0] == 3).astype(np.uint8)
    np.testing.assert_array_equal(renumbered(cavity, truth[0], 0), 3 * cavity)
    for labels, found in ((cavity, None), ((truth[0] >= 2).astype(np.uint8), truth[0])):
        with pytest.raises(Refusal, match="cannot be told apart"):
            renumbered(labels, found, 0)


def test_a_stray_click_or_a_wall_alone_is_no_ventricle(truth):
    with pytest.raises(Refusal, match="one slice only"):
        check_whole(truth[0] * (np.arange(len(truth[0])) == 4)[:, None, None], 0)
    with pytest.raises(Refusal, match="without its cavity"):
        check_whole(truth[0] % 3, 0)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_an_array_flipped_under_its_header_is_refused(axis, cine, truth):
    assert list(image_doubts(truth[0], 0, cine.voxels)) == []
    with pytest.raises(Refusal, match="do not lie on the ventricle"):
        list(image_doubts(np.flip(truth[0], axis), 0, cine.voxels))


def test_labels_that_skip_half_the_slices_are_doubted(truth):
    half = truth[0] * (np.arange(len(truth[0])) > 4)[:, None, None]
    assert list(network_doubts(truth[0], 0, truth[0])) == []
    assert ["not labelled" in doubt for doubt in network_doubts(half, 0, truth[0])] == [True, True]


def test_a_mesh_that_does_not_hold_what_is_labelled_is_doubted(a_small_phantom, cine, truth):
    island = truth[0] * (truth[0] > 1)
    assert list(misfit_doubts(a_small_phantom.heart, {0: island}, cine)) == []
    island[0, :10, :10] = 3
    (doubt,) = misfit_doubts(a_small_phantom.heart, {0: island}, cine)
    assert (
        f"mesh holds {(truth[0] == 3).sum() * cine.spacing_mm.prod() / 1000:.0f} ml" in doubt
        and doubt.structures == {"lv", "myo"}
    )
