"""Draw the docs' plot of live accuracy: `cardiac4d evaluate ACDC --live | python scripts/plot_live.py`."""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

from cardiac4d.core.structures import STRUCTURES

PLOT = Path(__file__).resolve().parents[1] / "docs" / "images" / "live-accuracy.png"
TOPICS = {"slices": "Slices seen", "offset": "Slices from the middle, towards the apex", "tilt": "Tilt (degrees)"}
METRICS = {"dice": "Dice at ES (%)", "ef_error": "EF error (points)"}


def main() -> None:
    figures = json.load(sys.stdin)
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    plots = figure.subplots(len(METRICS), len(TOPICS), sharex="col", sharey="row")
    for row, (metric, unit) in zip(plots, METRICS.items(), strict=True):
        row[0].set_ylabel(unit)
        for plot, topic in zip(row, TOPICS, strict=True):
            levels, rooms = list(map(int, figures[topic])), list(figures[topic].values())
            for key, structure in STRUCTURES.items():
                if (name := f"{metric}_{key}") in rooms[0]:
                    colour = [channel / 255 for channel in structure.rgb]
                    plot.plot(levels, [room[name] for room in rooms], "o-", color=colour, label=structure.name)
            plot.set_xticks(levels)
            plot.grid(alpha=0.3)
    for plot, title in zip(plots[-1], TOPICS.values(), strict=True):
        plot.set_xlabel(title)
        plot.set_ylim(bottom=0)
    plots[0, 0].legend()
    figure.savefig(PLOT, dpi=90)


if __name__ == "__main__":
    main()
