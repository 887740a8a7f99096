"""The video's pictures: a slice with its outlines, the 3D heart and the volume curves. They need no display."""

import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cardiac4d.core.images import ImageSequence
from cardiac4d.core.radial_case import RadialCase
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.geometry.rasterise import outlines
from cardiac4d.measurements.display import palette, round_ticks, wall_maps
from cardiac4d.results.export.findings import RESEARCH_USE, Findings
from cardiac4d.results.report.render import HeartView

_PANEL = 448  # pixels along each side of the three
_LINE = 24  # of text
_TEXT, _FAINT, _WARNING = (235, 235, 235), (70, 70, 70), (255, 200, 90)
_FONT = ImageFont.load_default(17)


def draw_beat(findings: Findings) -> list[Image.Image]:
    measurements = findings.measurements
    backdrop, view = _backdrop(findings), HeartView(findings.heart, measurements, _PANEL - 3 * _LINE)
    phases = {frame: phase.upper() for phase, frame in findings.key_frames.items()}
    curves = _draw_curves(ImageDraw.Draw(backdrop), findings)
    pictures = []
    for frame, section in enumerate(_sections(findings)):
        picture, heart = backdrop.copy(), Image.fromarray(view.picture(frame))
        picture.paste(section)
        picture.paste(heart, (_PANEL + (_PANEL - heart.width) // 2, _LINE // 2), heart)
        draw = ImageDraw.Draw(picture)
        for key, curve in curves.items():
            draw.ellipse([*(curve[frame] - 6), *(curve[frame] + 6)], STRUCTURES[key].rgb, _TEXT)
        time = "" if measurements.times_ms is None else f"   {measurements.times_ms[frame]:.0f} ms"
        label = f"Frame {frame}{time}   {phases.get(frame, '')}"
        draw.text((8, 6), label, _TEXT, _FONT, stroke_width=2, stroke_fill="black")
        pictures.append(picture)
    return pictures


def _backdrop(findings: Findings) -> Image.Image:
    """With the warnings under the panels, since a video travels without its report."""
    measurements = findings.measurements
    numbers = [row for row in measurements.rows() if row.key.endswith(".ef_percent")]
    lines = [("     ".join([*(f"{row.name} {row.text} %" for row in numbers), RESEARCH_USE]), _TEXT)]
    for sentence in (*(f"Warning: {warning}" for warning in measurements.warnings), *findings.all_edits):
        lines += [(line, _WARNING) for line in textwrap.wrap(sentence, 150)]
    picture = Image.new("RGB", (3 * _PANEL, _PANEL + _LINE * (len(lines) + 1)))
    draw = ImageDraw.Draw(picture)
    for number, (line, colour) in enumerate(lines):
        draw.text((8, _PANEL + _LINE * (number + 0.5)), line, colour, _FONT)
    if measurements.segments:
        scale = wall_maps(measurements.segments, measurements.ed_frame)["thickness_mm"]
        left, top, width = _PANEL + _PANEL // 4, _PANEL - 2 * _LINE, _PANEL // 2
        picture.paste(Image.fromarray(palette(np.tile(np.linspace(0, 1, width), (12, 1)))), (left, top))
        draw.text((left - 6, top + 6), f"{scale.ticks[0]:g}", _TEXT, _FONT, "rm")
        draw.text((left + width + 6, top + 6), f"{scale.ticks[-1]:g} {scale.unit}", _TEXT, _FONT, "lm")
        draw.text((left + width / 2, top + _LINE + 4), scale.name, _TEXT, _FONT, "mm")
    return picture


def _draw_curves(draw: ImageDraw.ImageDraw, findings: Findings) -> dict[str, np.ndarray]:
    """Returns each cavity's (frames, 2) places in the picture."""
    measurements = findings.measurements
    volumes_ml = {key: measurements.volumes_ml[key] for key in measurements.ventricles}
    ticks = round_ticks(np.concatenate(list(volumes_ml.values())))
    left, right, top, bottom = 2 * _PANEL + 56, 3 * _PANEL - _LINE, 2 * _LINE, _PANEL - 2 * _LINE
    draw.text((left, _LINE), "Volume (ml) through the beat", _TEXT, _FONT, "lm")
    for tick, y in zip(ticks, np.linspace(bottom, top, len(ticks)), strict=True):
        draw.line([left, y, right, y], _FAINT)
        draw.text((left - 12, y), f"{tick:g}", _TEXT, _FONT, "rm")
    curves = {}
    for number, (key, values) in enumerate(volumes_ml.items()):
        heights = np.interp(values, ticks[[0, -1]], (bottom, top))
        curves[key] = np.column_stack([np.linspace(left, right, len(values)), heights])
        draw.line(curves[key].ravel().tolist(), STRUCTURES[key].rgb, 3, "curve")
        draw.text((left + 150 * number, bottom + _LINE + 4), STRUCTURES[key].name, STRUCTURES[key].rgb, _FONT, "lm")
    return curves


def _sections(findings: Findings) -> list[Image.Image]:
    """The slice through the middle of the left ventricle in each frame, cropped about the heart."""
    plane, heart = _middle_plane(findings), findings.heart
    cuts = [
        {key: outlines(mesh, frame, plane.index_to_lps, 1)[1] for key, mesh in heart.meshes.items()}
        for frame in range(heart.frames)
    ]
    places = np.concatenate([lines.reshape(-1, 2) for cut in cuts for lines in cut.values()])
    spacing = plane.spacing_mm[:2]
    extent = 1.4 * (np.ptp(places, axis=0) * spacing).max() / spacing
    corner = (places.min(0) + places.max(0) - extent) / 2
    box = (*(corner + 0.5), *(corner + extent + 0.5))  # PIL counts from a pixel's corner
    crops = [
        Image.fromarray(grey).transform((_PANEL, _PANEL), Image.Transform.EXTENT, box, Image.Resampling.BILINEAR)
        for grey in plane.voxels[:, 0].astype(np.float32)
    ]
    window = np.percentile(np.asarray(crops[findings.measurements.ed_frame]), (0.5, 99.5))
    sections = []
    for crop, cut in zip(crops, cuts, strict=True):
        section = Image.fromarray(np.interp(np.asarray(crop), window, (0, 255)).astype(np.uint8)).convert("RGB")
        draw = ImageDraw.Draw(section)
        for key in reversed(cut):
            for line in ((cut[key] - corner) * _PANEL / extent).reshape(-1, 4).tolist():
                draw.line(line, STRUCTURES[key].rgb, 2)
        sections.append(section)
    return sections


def _middle_plane(findings: Findings) -> ImageSequence:
    images = findings.images
    if isinstance(images, RadialCase):
        return ImageSequence(images.images[:, :1], images.grid.index_to_lps(0))
    centre = findings.heart.meshes["lv"].points[findings.measurements.es_frame].mean(0)
    index = int(np.linalg.solve(images.index_to_lps, [*centre, 1])[2].round().clip(0, images.slices - 1))
    to_lps = images.index_to_lps.copy()
    to_lps[:, 3] += index * to_lps[:, 2]
    return ImageSequence(images.voxels[:, index, None], to_lps)
