"""The volume curves, laid out for the report's SVG."""

import math
from dataclasses import dataclass

import numpy as np

from cardiac4d.function.measurements import Measurements

LEFT, RIGHT, TOP, BOTTOM = 48, 430, 22, 262  # the plot's edges in the SVG


@dataclass(frozen=True)
class Chart:
    """Ticks and marks are (position, label); curves are (x, y) for each frame, by structure."""

    x_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[tuple[float, str]]
    curves: dict[str, list[list[float]]]
    edges: tuple[int, int, int, int] = (LEFT, RIGHT, TOP, BOTTOM)


def volume_chart(measurements: Measurements) -> Chart:
    if measurements.times_ms is None:
        x_title, x = "Frame", np.arange(measurements.frames)
    else:
        x_title, x = "Time (ms)", measurements.times_ms
    x_step = max(1, _round_step(float(np.ptp(x))))
    x_ticks = np.arange(math.ceil(x.min() / x_step), math.floor(x.max() / x_step) + 1) * x_step
    largest = max(curve.max() for curve in measurements.volumes_ml.values())
    y_step = _round_step(largest)
    y_ticks = np.arange(math.ceil(largest / y_step) + 1) * y_step

    def across(values: np.ndarray) -> np.ndarray:
        return np.interp(values, (x.min(), x.max()), (LEFT + 8, RIGHT - 8)).round(1)

    def up(values: np.ndarray) -> np.ndarray:
        return np.interp(values, (0, y_ticks[-1]), (BOTTOM, TOP)).round(1)

    return Chart(
        x_title,
        x_ticks=[(float(across(tick)), f"{tick:g}") for tick in x_ticks],
        y_ticks=[(float(up(tick)), f"{tick:g}") for tick in y_ticks],
        marks=[(float(across(x[measurements.ed_frame])), "ED"), (float(across(x[measurements.es_frame])), "ES")],
        curves={
            key: np.column_stack([across(x), up(curve)]).tolist() for key, curve in measurements.volumes_ml.items()
        },
    )


def _round_step(span: float) -> float:
    """The least of 1, 2 and 5 times a power of ten that covers the span in six steps."""
    power = 10 ** math.floor(math.log10(span / 6))
    return next(factor * power for factor in (1, 2, 5, 10, 20) if 6 * factor * power >= span)
