import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from matplotlib import cbook
from PIL import Image, ImageDraw
from scipy import ndimage

from cardiac4d.core.errors import Refusal
from cardiac4d.core.radial_case import CAVITY, WALL
from cardiac4d.evaluation.metrics import dice
from cardiac4d.evaluation.scope import score_masks, true_box
from cardiac4d.io.camus import read_camus
from cardiac4d.radial.scope.networks import EchoNetworks, load_weights, save_weights
from cardiac4d.radial.scope.propose import with_proposal
from cardiac4d.radial.scope.segmenter import Proposal, Segmenter
from cardiac4d.radial.scope.training.anatomy import simulate_chest
from cardiac4d.radial.scope.training.scanner import scanned


def speckle(shape, sigma):
    grains = np.abs(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), sigma))
    return (255 * grains / grains.max()).astype(np.uint8)


@pytest.mark.parametrize("prompt", ["none", "box", "scribble"])
def test_one_image_is_outlined_with_any_prompt(segmenter, case, prompt):
    true = case.masks[0, 2]
    stroke = ndimage.binary_erosion(true == WALL, iterations=2) & (np.arange(127) < 75)
    prompts = {"none": {}, "box": {"box": true_box(true)}, "scribble": {"scribble": stroke}}
    proposal = segmenter.picture(case.images[0, 2], **prompts[prompt])
    assert proposal.found and dice(proposal.masks > 0, true > 0) > 90
    assert dice(proposal.masks == CAVITY, true == CAVITY) > 88


@pytest.mark.parametrize("box", [None, (30, 20, 95, 110)])
@pytest.mark.parametrize("sigma", [None, 0.5, 2])
def test_an_image_with_no_heart_gets_no_contour(segmenter, sigma, box):
    proposal = segmenter.picture(speckle((127, 127), sigma) if sigma else np.full((127, 127), 90, np.uint8), box)
    assert not proposal.found and not proposal.masks.any() and proposal.doubt == 1


@pytest.mark.parametrize("box", [None, (38, 25, 90, 102)])
def test_nor_does_a_photograph_a_page_or_a_chest(segmenter, box):
    photograph = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)).convert("L").resize((128, 128))
    page = Image.new("L", (128, 128), 255)
    ImageDraw.Draw(page).text((5, 5), "Four-chamber view, UOU\n" * 8, 0)
    torch.manual_seed(0)
    chests = scanned(torch.stack([simulate_chest(128) for _ in range(10)]), torch.ones(10), torch.ones(10), zoom=0.6)
    for image in (np.array(photograph), np.array(page), *(255 * chests).byte().numpy()):
        assert not segmenter.picture(image, box).masks.any()


def test_a_pixel_size_from_numpy_is_taken(segmenter, case):
    assert segmenter.picture(case.images[0, 2], true_box(case.masks[0, 2]), aspect=np.float64(1)).found


def test_a_box_beside_the_ventricle_gets_no_contour(segmenter, case):
    assert not segmenter.picture(case.images[0, 6], (92, 70, 125, 120)).found


@pytest.mark.parametrize("boxed", [False, True])
def test_a_ventricle_with_a_wall_in_shadow_is_kept(segmenter, case, boxed):
    true, image = case.masks[0, 2], case.images[0, 2].copy()
    image[:, 78:96] //= 10
    assert dice(segmenter.picture(image, true_box(true) if boxed else None).masks > 0, true > 0) > 88


def test_in_a_frame_a_stray_image_is_left_empty_and_an_odd_one_is_doubted_most(segmenter, case):
    images = case.images[0].copy()
    images[3], images[8] = speckle((127, 127), 1), np.roll(images[8], 14, axis=1)
    proposal = segmenter.frame(images)
    assert not proposal.masks[3].any() and set(np.argsort(-proposal.doubt)[:2]) == {3, 8}


def test_slices_that_turn_about_another_column_are_outlined_alike_but_not_meshed(segmenter, case):
    images, true = (np.pad(stack, ((0, 0), (0, 0), (0, 0), (0, 50))) for stack in (case.images, case.masks))
    proposal = segmenter.study(images)
    assert min(dice(proposal.masks[:, index] > 0, true[:, index] > 0) for index in range(case.slices)) > 90
    with pytest.raises(Refusal, match="turn about column 63 of 177"):
        with_proposal(replace(case, images=images, masks=true), proposal)


def test_the_networks_are_loaded_again_only_when_their_files_change(tmp_path):
    save_weights(*load_weights(), tmp_path)
    first = EchoNetworks.load(tmp_path, "cpu")
    assert EchoNetworks.load(tmp_path, "cpu") is first
    os.utime(tmp_path / "scope.safetensors", (0, 0))
    assert EchoNetworks.load(tmp_path, "cpu") is not first


def test_a_gpu_that_runs_out_of_memory_gives_way_to_the_cpu(case, monkeypatch):
    def run_out(_):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")

    networks = EchoNetworks(*load_weights())
    networks.device.current = torch.device("cuda")
    monkeypatch.setattr(torch.cuda, "get_device_capability", run_out)
    assert Segmenter(networks).picture(case.images[0, 0]).found
    assert networks.device.description == "CPU, since the GPU failed (CUDA out of memory)"


def test_the_shape_model_drops_a_slice_that_no_ventricle_passes_through(case):
    masks = case.masks.copy()
    masks[1, 5] = np.roll(masks[1, 5], 12, axis=0)
    proposed = with_proposal(case, Proposal(masks, case.drawn, np.zeros(case.drawn.shape), ~case.drawn))
    assert np.argwhere(~proposed.drawn).tolist() == [[1, 5]] and not proposed.masks[1, 5].any()


def test_a_frame_whose_length_was_assumed_is_named(case):
    lengthened = np.zeros_like(case.drawn)
    assert len(with_proposal(case, Proposal(case.masks, case.drawn, lengthened * 0.0, lengthened)).warnings) == 1
    lengthened[1] = True
    proposed = with_proposal(case, Proposal(case.masks, case.drawn, lengthened * 0.0, lengthened))
    assert "usual length, in these frames: 1." in proposed.warnings[-1]


def test_the_metrics_of_a_shifted_mask_with_an_island():
    true = np.zeros((60, 60), np.uint8)
    true[10:40, 10:30] = CAVITY
    found = np.roll(true, 2, axis=1)
    figures = score_masks([found], [true], (0.5, 1), "mm")
    assert figures["cavity_dice"] == 90 and figures["cavity_hd95_mm"] == 1
    found[50:55, 10:40] = CAVITY
    assert score_masks([found], [true], (1, 1), "mm")["cavity_island_percent"] == pytest.approx(20)


def test_adult_images_get_the_wall_that_camus_draws(segmenter, real_data):
    views = [view for view, _ in zip(read_camus(real_data / "camus", "val"), range(12), strict=False)]
    masks = [segmenter.picture(view.image, wall="adult").masks for view in views]
    figures = score_masks(masks, [view.mask for view in views], (1, 1), "pixels")
    assert figures["cavity_dice"] > 90 and figures["cavity_and_wall_dice"] > 93
