"""What the drawing panel says: where the annotator is, what to do there, and what looks wrong."""

import numpy as np
from slicer.i18n import tr as _

from cardiac4d.radial.contours.authors import Author, slices_in_use
from cardiac4d.slicer_app.annotation.editor import Editor


def placeText(editor: Editor) -> str:
    (frame, index), annotation = editor.place, editor.annotation
    phase = dict(zip(annotation.phases, (_(" (ED)"), _(" (ES)")), strict=True)).get(frame, "")
    degrees = f"{np.degrees(annotation.grid.angles[index]):.4g}"
    text = _("Frame {frame}{phase}, {degrees}°").format(frame=frame, phase=phase, degrees=degrees)
    if cavity_ml := editor.inference.cavity_ml(frame):
        text += _(", cavity {volume} ml").format(volume=f"{cavity_ml:#.3g}".rstrip("."))
    return text


def hint(editor: Editor) -> str:
    sketch = editor.sketch
    if editor.author == Author.PROPOSED:
        return _(
            "The network proposed this. Enter accepts it; dragging a point makes it yours; B or L redoes it. "
            "W goes to the next doubtful one."
        )
    if editor.suggestion:
        return _("This contour is inferred. Enter accepts it, and so does dragging a point. Or click to draw anew.")
    if sketch and sketch.finished:
        return _("Drag a point, click the line to add one, or right-click one to delete it. ") + _nextStep(editor)
    if not (sketch or editor.annotation.case.drawn.any()):
        return _(
            "Press A, and the network proposes every contour. Or click along the middle of the wall, from the base "
            "round the apex to the base, and press N."
        )
    if not editor.borders:
        return _("Click along the middle of the wall, from the base round the apex to the base. Then press N.")
    if sketch and not sketch.lacks_a_line:
        return _("Now click along the outer border. Then press N.")
    return _("Click along the inner border, from the base round the apex to the base. Then press Enter.")


def doubt(editor: Editor) -> str | None:
    frame, index = editor.place
    used = slices_in_use(editor.annotation.authors[frame])
    preview = editor.inference.preview(frame)
    if index == len(used) - 1 and used[0]:
        return _("This slice mirrors the one at 0°, whose contour counts instead; edit that one.")
    if editor.author == Author.ACCEPTED and not used[index]:
        return _("Your contour at a nearby angle counts instead of this one. Drag a point to make this one count too.")
    if preview.is_poor:
        return _("The contours of this frame disagree with each other; check them against the ghosts.")
    return preview.problem


def _nextStep(editor: Editor) -> str:
    annotation = editor.annotation
    if (annotation.authors == Author.PROPOSED).any():
        return _("W goes to the next doubtful proposal.")
    if editor.wants_more_angles(editor.place[0]):
        return _("Press N for the next angle: four are enough.")
    if annotation.case.frames == 1:
        return _("This study has one frame, so it has a volume but no ejection fraction.")
    if sum(not editor.wants_more_angles(frame) for frame in range(annotation.case.frames)) < 2:
        return _("Draw both end-diastole and end-systole: Up and Down change the frame.")
    return _("There is enough to reconstruct.")
