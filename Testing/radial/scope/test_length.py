import numpy as np
import pytest
import torch

from cardiac4d.core.radial_case import CAVITY, WALL
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.radial.scope.consensus import lengthen_cut_frames
from cardiac4d.radial.scope.propose import DOUBTFUL
from cardiac4d.radial.scope.windows import grown

RELAXED, CONTRACTED = (10, 110, 40), (12, 95, 28)  # the apex's row, the base's, and the cavity's width


def lengthened(*frames):
    """Each frame's apex and base afterwards, and whether it was changed."""
    layers = torch.zeros(len(frames), 3, 2, 128, 112)
    for frame, (top, bottom, width) in zip(layers, frames, strict=True):
        frame[..., top:bottom, :width] = 1
    boxes = torch.tensor([[[0.0, top, width, bottom]] * 3 for top, bottom, width in frames])
    boxes, cut = lengthen_cut_frames(grown(boxes, 1.2), layers, torch.ones(len(frames), 3, dtype=torch.bool))
    return grown(boxes, 1 / 1.2)[:, 0, 1::2].round().tolist(), cut[:, 0].tolist()


@pytest.mark.parametrize(
    ("drawn", "wanted"),
    [((12, 75, 28), [12, 98]), ((35, 99, 28), [13, 99]), ((10, 90, 38), [10, 104]), (CONTRACTED, None)],
    ids=["at the base", "at the apex", "in a weak beat", "not at all"],
)
def test_a_frame_that_is_cut_short_regains_the_end_that_it_lost(drawn, wanted):
    ends, cut = lengthened(RELAXED, drawn)
    assert cut == [False, wanted is not None]
    assert np.array(ends) == pytest.approx(np.array([RELAXED[:2], wanted or drawn[:2]]), abs=1)


def test_one_frame_that_takes_in_the_atrium_does_not_stretch_the_others():
    assert not any(lengthened(*[RELAXED] * 4, (10, 128, 40), *[CONTRACTED] * 3)[1])


def test_a_bright_band_across_the_cavity_is_not_taken_for_the_valve(segmenter):
    case = echo_phantom(frames=2, voxels=64, pixels=127, slices=13, ef_percent=35, seed=3).case()
    images, true = case.images.copy(), case.masks[1]
    rows = np.flatnonzero((true == CAVITY).any((0, 2)))
    band = (true == CAVITY) & (np.abs(np.arange(127) - np.quantile(rows, 0.75)) < 6)[:, None]
    images[1][band] = np.random.default_rng(0).choice(images[1][true == WALL], band.sum())

    def length(masks):
        return masks.any(2).sum() / true.any(2).sum()

    proposal = segmenter.study(images)
    assert length(segmenter.frame(images[1]).masks) < 0.85 < 0.93 < length(proposal.masks[1]) < 1.07
    assert proposal.doubt[1].min() > DOUBTFUL > np.median(proposal.doubt[0])
