"""Slicer's .seg.nrrd, whose fourth axis is not time but layers, and whose values only tell its segments apart."""

from itertools import combinations, count, takewhile
from pathlib import Path

import numpy as np

from cardiac4d.core.errors import Refusal

_GRAZING, _WITHIN = 0.02, 0.9  # shares of the smaller of two segments that overlap


def merge_segments(path: Path, layers: np.ndarray) -> np.ndarray:
    """(1, slices, rows, columns), with the segments numbered from 1. Any other NRRD's voxels stay as they are."""
    import nrrd

    header = nrrd.read_header(str(path))
    keys = list(takewhile(lambda key: f"{key}_ID" in header, (f"Segment{number}" for number in count())))
    if not keys:
        return layers
    # Before Slicer 4.11, each segment was a layer of ones.
    masks = [
        layers[int(header.get(f"{key}_Layer", number))] == int(header.get(f"{key}_LabelValue", 1))
        for number, key in enumerate(keys)
    ]
    masks = sorted(filter(np.any, masks), key=np.count_nonzero, reverse=True)
    if len(masks) > 3:
        raise Refusal(f"The segmentation has {len(masks)} segments: keep only the LV, its myocardium and the RV.")
    if any(_GRAZING < larger[smaller].mean() < _WITHIN for larger, smaller in combinations(masks, 2)):
        raise Refusal("Two segments partly overlap, so it is unclear where each ends: subtract one from the other.")
    labels = np.zeros_like(layers[:1], np.uint8)
    for number, mask in enumerate(masks, 1):
        labels[0, mask] = number  # so a cavity is cut out of a filled epicardium
    return labels
