"""HTML and SVG as element trees, in which text always stays text.

The standard library does this, so Slicer's own Python can remake a report whichever Python ran the analysis.
"""

import base64
import io
from xml.etree.ElementTree import Element

import numpy as np
from PIL import Image


def tag(name: str, *content: Element | str | None, **attributes: object) -> Element:
    """`class_` stands for `class`, and `text_anchor` for `text-anchor`. Content that is None is left out."""
    element = Element(name, {key.rstrip("_").replace("_", "-"): _text(value) for key, value in attributes.items()})
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif part and len(element):
            element[-1].tail = (element[-1].tail or "") + part
        elif part:
            element.text = (element.text or "") + part
    return element


def svg_points(points: np.ndarray) -> str:
    """(points, 2)."""
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def css_colour(rgb: np.ndarray | tuple[int, ...]) -> str:
    return "#" + bytes(map(int, rgb)).hex()


def png_address(pixels: np.ndarray) -> str:
    """A data URL for (rows, columns) greys or (rows, columns, 4) RGBA, of uint8."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _text(value: object) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)
