"""How well a frame's slices go round the ventricle itself, which their own axis may miss."""

import numpy as np

from cardiac4d.radial.ghd import template
from cardiac4d.radial.ghd.edges import ENDO, Edges

_BODY = (0.25, 0.5)  # of the way from base to apex: the wide part, clear of an oblique opening


def unseen_degrees(cup: np.ndarray, edges: Edges) -> float:
    """The widest arc of the cavity's girth, about its own axis, that no slice crosses."""
    opening, axis = cup[:, template.BASE_RING], template.base_to_apex(cup)
    centre = opening.mean(axis=1, keepdims=True)
    points = edges.points[:, edges.kinds == ENDO] - centre
    heights = axis @ points / (axis @ axis)
    across = template.unit(template.cross(axis, opening[:, 0] - centre[:, 0]))
    x, y = np.stack([across, template.unit(template.cross(axis, across))]) @ points
    angles = np.sort(np.degrees(np.arctan2(y, x))[(heights > _BODY[0]) & (heights < _BODY[1])])
    return float(np.diff(angles, append=angles[0] + 360).max()) if len(angles) else 360.0
