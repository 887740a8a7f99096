from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from cardiac4d.core.errors import Refusal
from cardiac4d.core.radial_case import CAVITY
from cardiac4d.io.feecho4d import write_case
from cardiac4d.measurements.measure import measure
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.radial.contours.shapes import contour_mask
from cardiac4d.radial.contours.trace import trace_wall
from cardiac4d.radial.contours.work import read_work
from cardiac4d.radial.pipeline import reconstruct_echo
from cardiac4d.slicer_app.annotation.annotation import Annotation
from cardiac4d.slicer_app.annotation.editor import Editor
from cardiac4d.slicer_app.annotation.preview import ContourStatus
from cardiac4d.slicer_app.annotation.sketch import Sketch

U = np.array([(-6, 9), (-6.5, 1), (-4, -6), (0, -9), (4, -6), (6.5, 1), (5.5, 9)], float)


def drag(editor, start, end):
    editor.press(np.array(start), 0.4)
    editor.drag(np.array(end), 0.4)
    editor.release()


def test_leaving_a_whole_u_finishes_it(an_editor, click):
    click(*U)
    assert not an_editor.annotation.case.drawn.any()
    an_editor.step(slices=1)
    assert np.argwhere(an_editor.annotation.case.drawn).tolist() == [[0, 0]]


@pytest.mark.parametrize("clicks", range(1, len(U)))
def test_part_of_a_u_is_kept_but_never_measured(an_editor, click, clicks):
    click(*U[:clicks])
    an_editor.step(frames=1)
    reopened = Editor(Annotation(an_editor.annotation.folder))
    assert (reopened.sketch.lines[0] == U[:clicks]).all()
    assert reopened.previews.statuses()[0, 0] == ContourStatus.UNFINISHED
    assert not reopened.annotation.case.drawn.any()
    with pytest.raises(Refusal, match="unfinished"):
        an_editor.settle()
    assert an_editor.place == (0, 0)


def test_a_change_of_slice_in_mid_drag_leaves_the_point_on_its_own_slice(an_editor, click):
    click(*U)
    an_editor.finish()
    an_editor.press(U[1], 0.4)
    an_editor.drag(np.array([-8, 1]), 0.4)
    an_editor.step(slices=1)
    an_editor.drag(np.array([0, 0]), 0.4)
    an_editor.release()
    assert an_editor.sketch is None
    assert an_editor.annotation.sketch((0, 0)).lines[0][1].tolist() == [-8, 1]


def test_a_point_is_inserted_between_its_neighbours_and_a_stray_click_does_nothing(an_editor, click):
    click(*U)
    an_editor.finish()
    on_the_line = an_editor.sketch.curves()[0][145]
    click((0, 0), on_the_line)
    assert (an_editor.sketch.lines[0] == np.insert(U, 6, on_the_line, axis=0)).all()


def test_a_finished_line_keeps_three_points(an_editor, click):
    click(*U[::2])
    an_editor.finish()
    an_editor.delete_point((0, 1))
    with pytest.raises(Refusal, match="at least 3"):
        an_editor.delete_point((0, 1))


def test_the_borders_may_be_drawn_in_either_order(an_editor, click):
    an_editor.set_borders(True)
    masks = []
    for lines in ((U, U * 1.25), (U[::-1] * 1.25, U)):
        for line in lines:
            click(*line)
            an_editor.finish()
        masks.append(an_editor.mask().copy())
        an_editor.delete_contour()
    assert (masks[0] == CAVITY).any()
    assert (masks[0] == masks[1]).all()


def test_undo_goes_back_to_where_the_change_was_and_a_new_change_ends_redo(an_editor, click):
    click(*U)
    an_editor.finish()
    drag(an_editor, U[0], (-7, 10))
    an_editor.go_to((1, 5))
    an_editor.undo()
    assert an_editor.place == (0, 0)
    assert (an_editor.sketch.lines[0] == U).all()
    an_editor.redo()
    assert an_editor.sketch.lines[0][0].tolist() == [-7, 10]
    an_editor.undo()
    an_editor.set_thickness(3)
    assert not an_editor.annotation.can_redo


def test_a_copy_past_half_a_turn_is_mirrored(an_editor, click):
    click(*U)
    for place, across_frames, sign in (((0, 11), False, -1), ((0, 1), False, 1), ((1, 0), True, 1)):
        an_editor.go_to(place)
        an_editor.copy(across_frames=across_frames)
        assert (an_editor.sketch.lines[0] == U * (sign, 1)).all()
    an_editor.go_to((1, 5))
    with pytest.raises(Refusal, match="nothing to copy"):
        an_editor.copy(across_frames=True)


def test_four_suggested_angles_give_the_true_volume(an_editor, true_wall, a_fetus):
    visited = []
    while an_editor.wants_more_angles(0):
        an_editor.go_to_widest_gap()
        visited.append(an_editor.place[1])
        an_editor.annotation.put(an_editor.place, true_wall(an_editor.place))
    assert visited == [0, 6, 3, 9]
    assert an_editor.previews.preview(0).cavity_ml == pytest.approx(a_fetus.volumes_ml["lv"][0], rel=0.04)


def test_an_inferred_contour_is_saved_only_once_it_is_taken_over(an_editor, click, a_fetus, files_of):
    click(*U)
    an_editor.step(slices=1)
    before = files_of(an_editor.annotation.folder)
    an_editor.previews.use_tracked(a_fetus.heart)
    an_editor.go_to((1, 0))
    inferred = an_editor.suggestion.lines[0]
    assert (an_editor.previews.statuses() == ContourStatus.INFERRED).sum() == 25
    assert files_of(an_editor.annotation.folder) == before

    click(inferred[0])
    assert len(an_editor.sketch.lines[0]) == 1
    an_editor.undo()
    drag(an_editor, inferred[0], inferred[0] + 1)
    assert an_editor.sketch.finished
    assert (an_editor.sketch.lines[0][1:] == inferred[1:]).all()
    an_editor.go_to((0, 0))
    assert an_editor.suggestion is None
    assert (an_editor.sketch.lines[0] == U).all()


def test_contours_that_make_no_ventricle_say_so_and_infer_nothing(an_editor, click):
    click((-5, 0), (0, 0), (5, 0))
    an_editor.finish()
    assert "draw the left ventricle's wall as a U" in an_editor.previews.preview(0).problem
    assert ContourStatus.INFERRED not in an_editor.previews.statuses()


def test_a_frame_is_never_both_ed_and_es(an_editor):
    for end_systole, phases in ((False, (0, None)), (True, (None, 0)), (True, (None, None))):
        an_editor.mark(end_systole=end_systole)
        assert Annotation(an_editor.annotation.folder).phases == phases


def test_evening_redraws_another_programs_wall_once_and_can_be_undone(a_masked_case, its_case):
    editor = Editor(Annotation(a_masked_case))
    original = its_case.masks[editor.place]
    for _ in range(2):
        editor.even_wall()
        assert (editor.mask() == contour_mask(trace_wall(original, its_case.grid), its_case.grid)).all()
    assert (editor.mask() != original).any()
    editor.undo()
    assert (editor.mask() == original).all()
    editor.delete_contour()
    with pytest.raises(Refusal, match="no finished contour"):
        editor.even_wall()


@pytest.mark.parametrize("by_dragging", [False, True])
def test_the_thickness_on_show_is_that_of_an_inferred_contour_once_it_is_taken(an_editor, click, by_dragging):
    click(*U)
    an_editor.step(slices=1)
    an_editor.set_thickness(5)
    point = an_editor.suggestion.lines[0][0]
    drag(an_editor, point, point + 1) if by_dragging else an_editor.finish()
    assert an_editor.thickness_mm == an_editor.sketch.thickness_mm != 5


def test_a_tracked_frame_has_no_volume_once_the_contours_have_changed(an_editor, true_wall, a_fetus):
    annotation, previews = an_editor.annotation, an_editor.previews
    for index in (0, 3, 6, 9):
        annotation.put((0, index), true_wall((0, index)))
    previews.use_tracked(a_fetus.heart)
    assert previews.cavity_ml(1) == pytest.approx(a_fetus.volumes_ml["lv"][1], rel=0.02)
    an_editor.set_thickness(3)
    assert previews.cavity_ml(0)
    assert previews.cavity_ml(1) is None


def test_marking_a_frame_makes_its_preview_follow_its_own_contours_alone(an_editor, click, a_fetus):
    click(*U * 0.7)
    an_editor.finish()
    alone = an_editor.previews.cavity_ml(0)
    an_editor.previews.use_tracked(a_fetus.heart)
    assert an_editor.previews.cavity_ml(0) != alone
    an_editor.mark(end_systole=False)
    assert an_editor.previews.cavity_ml(0) == alone


def test_a_slice_can_be_left_between_its_two_borders(an_editor, click):
    an_editor.set_borders(True)
    click(*U)
    an_editor.finish()
    an_editor.step(slices=1)
    assert an_editor.place == (0, 1)
    assert Annotation(an_editor.annotation.folder).unfinished == [(0, 0)]


def draw_by_hand(phantom, folder, thickness_mm=None):
    """Four angles of ED and ES, along the middle of the true wall, as the panel's hint says."""
    case = phantom.case()
    write_case(replace(case, masks=None, drawn=np.zeros_like(case.drawn)), folder)
    editor = Editor(Annotation(folder))
    for place in product((0, 1), (0, 3, 6, 9)):
        editor.go_to(place)
        if thickness_mm:
            editor.set_thickness(thickness_mm)
        for point in Sketch.traced(case.masks[place], case.grid, borders=False).lines[0]:
            editor.press(point, 0.01)
            editor.release()
        editor.finish()
    heart = reconstruct_echo(read_work(folder)).heart
    return heart, measure(heart)


@pytest.mark.parametrize(("ef_percent", "length_mm", "shadows"), [(60, 21, 1), (35, 16, 2), (72, 25, 0)])
def test_a_wall_drawn_along_its_middle_takes_its_thickness_from_the_image(tmp_path, ef_percent, length_mm, shadows):
    phantom = echo_phantom(
        frames=2,
        voxels=64,
        pixels=127,
        slices=13,
        ef_percent=ef_percent,
        length_mm=length_mm,
        shadows=shadows,
        seed=shadows,
    )
    heart, measured = draw_by_hand(phantom, tmp_path / "case")
    assert measured.ventricles["lv"].ef_percent == pytest.approx(ef_percent, abs=3)
    assert measured.ventricles["lv"].edv_ml == pytest.approx(phantom.volumes_ml["lv"][0], rel=0.08)
    assert heart.determined.wall == "estimated"


def test_a_wall_of_one_set_thickness_gives_no_mass(a_fetus, tmp_path):
    heart, measured = draw_by_hand(a_fetus, tmp_path / "case", thickness_mm=2.1)
    assert heart.determined.wall == "assumed" and "myo" not in measured.volumes_ml
