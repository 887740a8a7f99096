import shutil
from dataclasses import replace

import numpy as np
import pytest

from cardiac4d.core.radial_case import CAVITY
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.io.feecho4d import write_case
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.radial.contours.authors import Author, masks_in_use, slices_in_use
from cardiac4d.radial.contours.work import read_work
from cardiac4d.radial.masks import mesh_masks
from cardiac4d.radial.reconstruct import reconstruct
from cardiac4d.slicer_app.annotation.annotation import Annotation
from cardiac4d.slicer_app.annotation.preview import Previews, section
from cardiac4d.slicer_app.annotation.proposals import Proposals
from cardiac4d.slicer_app.annotation.sketch import Sketch

ANGLE = 9


@pytest.fixture(scope="module")
def a_beat():
    return echo_phantom(frames=10, voxels=40, pixels=127).case()


@pytest.fixture(scope="module")
def its_images(a_beat, tmp_path_factory):
    folder = tmp_path_factory.mktemp("beat") / "case"
    write_case(replace(a_beat, masks=None, ed_frame=None, es_frame=None), folder)
    return folder


@pytest.fixture
def annotation(its_images, tmp_path):
    return Annotation(shutil.copytree(its_images, tmp_path / "case"))


def accept_the_truth(annotation, case, frames):
    places = [(frame, index) for frame in frames for index in range(case.grid.slices)]
    masks = np.array([case.masks[place] for place in places])
    annotation.accept(annotation.propose(Proposals(np.array(places), masks, np.zeros(len(places)), "0a1b", "CPU")))


def widen(annotation, case, place, by=1.2):
    wall = Sketch.traced(case.masks[place], case.grid, borders=False)
    annotation.put(place, replace(wall, lines=(wall.lines[0] * (by, 1),)))


def result(annotation):
    heart = reconstruct(read_work(annotation.folder), {})[0]
    return heart, enclosed_volume(heart.meshes["lv"].points, heart.meshes["lv"].triangles)


def share_followed(mask, annotation, case, place):
    before, wanted, got = (
        np.count_nonzero(one == CAVITY) for one in (case.masks[place], annotation.masks[place], mask)
    )
    return (got - before) / (wanted - before)


def test_one_contour_moves_the_ejection_fraction_of_a_study_that_was_accepted_whole(annotation, a_beat):
    accept_the_truth(annotation, a_beat, range(a_beat.frames))
    heart, before = result(annotation)
    es = heart.es_frame
    widen(annotation, a_beat, (es, ANGLE))
    heart, after = result(annotation)
    assert share_followed(mesh_masks(heart, a_beat.grid, [ANGLE])[es, 0], annotation, a_beat, (es, ANGLE)) > 0.8
    assert (after > 1.01 * before)[es - 1 : es + 2].all()
    assert after[heart.es_frame] > 1.05 * before[es]


def test_one_contour_moves_a_tracked_frame_its_preview_and_its_neighbours(annotation, a_beat):
    accept_the_truth(annotation, a_beat, [a_beat.ed_frame, a_beat.es_frame])
    heart, before = result(annotation)
    previews, place = Previews(annotation), (a_beat.es_frame + 3, ANGLE)
    previews.use_tracked(heart)
    widen(annotation, a_beat, place)
    preview = section(previews.preview(place[0]).heart, a_beat.grid, ANGLE)
    heart, after = result(annotation)
    for mask in (preview, mesh_masks(heart, a_beat.grid, [ANGLE])[place[0], 0]):
        assert share_followed(mask, annotation, a_beat, place) > 0.8
    assert (after > 1.02 * before)[place[0] - 1 : place[0] + 2].all()


@pytest.mark.parametrize("network", [Author.PROPOSED, Author.ACCEPTED])
def test_an_uncorrected_twin_of_end_systole_does_not_take_its_place(a_beat, network):
    es, masks = a_beat.es_frame, a_beat.masks.copy()
    masks[es + 1] = masks[es]
    for corrected, twin in ((es, es + 1), (es + 1, es)):
        authors = np.full(a_beat.drawn.shape, network)
        authors[corrected, ANGLE] = Author.DRAWN
        in_use = masks_in_use(replace(a_beat, masks=masks, ed_frame=None, es_frame=None), authors).any(axis=1)
        assert in_use[[corrected, twin, a_beat.ed_frame]].tolist() == [True, False, True]


def test_an_accepted_end_systole_outlasts_a_correction_in_a_larger_frame_beside_it(a_beat):
    authors = np.full(a_beat.drawn.shape, Author.ACCEPTED)
    authors[a_beat.es_frame + 1, ANGLE] = Author.DRAWN
    assert masks_in_use(replace(a_beat, ed_frame=None, es_frame=None), authors)[a_beat.es_frame].all()


def test_a_correction_never_takes_away_one_of_a_few_angles():
    authors = np.zeros(37, int)
    authors[[0, 18]], authors[4] = Author.ACCEPTED, Author.DRAWN
    assert np.flatnonzero(slices_in_use(authors)).tolist() == [0, 4, 18]
