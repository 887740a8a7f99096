import json
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from torch.nn import functional

from cardiac4d.cli.main import main
from cardiac4d.core.errors import Refusal
from cardiac4d.core.resources import weights_path
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.inference.loop import Stage, run_stage
from cardiac4d.tetheart.config import PARTS, STEPS
from cardiac4d.tetheart.tracker import Tracker
from cardiac4d.tetheart.training.cache import load_cache, pack
from cardiac4d.tetheart.training.heart_stages import motion_losses
from cardiac4d.tetheart.training.layouts import find_studies, read_parts, read_study
from cardiac4d.tetheart.training.losses import stack_loss
from cardiac4d.tetheart.training.prepare import prepare_cache
from cardiac4d.tetheart.weights import load_weights

ED, ES = 0, 2


@pytest.fixture(scope="module")
def labels(a_small_phantom):
    sequence = a_small_phantom.sequence
    return label_image(a_small_phantom.heart, sequence.index_to_lps, sequence.voxels.shape[1:])


@pytest.fixture(scope="module")
def data_sets(a_small_phantom, labels, tmp_path_factory):
    """The phantom in each official layout."""
    root, voxels = tmp_path_factory.mktemp("data"), a_small_phantom.sequence.voxels
    swapped = np.array([0, 3, 2, 1], np.uint8)[labels]
    only_keyframes = swapped * np.isin(np.arange(len(labels)), [ED, ES]).astype(np.uint8)[:, None, None, None]
    files = {
        "acdc/training/patient001/patient001": {
            "4d": voxels,
            "frame01_gt": labels[ED],
            "frame03_gt": labels[ES],
        },
        "mnms/Training/Labeled/A0S9V9/A0S9V9": {"sa": voxels, "sa_gt": only_keyframes},
        "mnms2/dataset/001/001": {
            "SA_CINE": voxels,
            "SA_ED": voxels[ED],
            "SA_ES": voxels[ES],
            "SA_ED_gt": swapped[ED],
            "SA_ES_gt": swapped[ES],
        },
    }
    for stem, arrays in files.items():
        (root / stem).parent.mkdir(parents=True)
        for suffix, array in arrays.items():
            image = sitk.GetImageFromArray(array, isVector=False)
            image.SetSpacing([*a_small_phantom.sequence.spacing_mm, 1][: array.ndim])
            sitk.WriteImage(image, root / f"{stem}_{suffix}.nii.gz")
    (root / "acdc/training/patient001/Info.cfg").write_text("ED: 1\nES: 3\nGroup: NOR\n")
    return root


@pytest.fixture(scope="module")
def cache(data_sets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    prepare_cache([data_sets / "acdc"], folder)
    return folder


@pytest.mark.parametrize("name", ["acdc", "mnms", "mnms2"])
def test_each_official_layout_gives_the_same_study(name, data_sets, a_small_phantom, labels):
    (folder,) = find_studies(data_sets / name, "training")
    study = read_study(folder)
    np.testing.assert_array_equal(study.voxels[:2], a_small_phantom.sequence.voxels[[ED, ES]])
    np.testing.assert_array_equal(study.labels, labels[[ED, ES]])
    np.testing.assert_allclose(study.spacing_mm, [3, 3, 10])
    assert len(study.voxels) > 2


@pytest.mark.parametrize(
    ("names", "held_out"),
    [(["patient004", "patient005", "patient011"], ["patient005"]), (list("ABCDEFGHIJK"), ["E", "J"])],
)
def test_the_splits_do_not_meet(names, held_out, tmp_path):
    for name in names:
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}_gt.nii.gz").touch()
    (tmp_path / "Testing" / "A1").mkdir(parents=True)
    (tmp_path / "Testing" / "A1" / "A1_gt.nii.gz").touch()
    assert [study.name for study in find_studies(tmp_path, "validation")] == held_out
    assert [study.name for study in find_studies(tmp_path, "training")] == sorted(set(names) - set(held_out))


def test_a_folder_with_no_labels_is_refused(tmp_path):
    with pytest.raises(Refusal, match="no labelled studies"):
        prepare_cache([tmp_path], tmp_path / "cache")


def test_the_cache_turns_an_apex_first_stack_over(cache, labels):
    (study,) = load_cache(cache)
    np.testing.assert_array_equal((study.labels[0] > 0).sum((1, 2)), (labels[ED] > 0).sum((1, 2))[::-1])


def test_a_resumed_stage_ends_where_an_unbroken_one_does(tmp_path):
    def a_stage():
        torch.manual_seed(0)
        network = torch.nn.Linear(16, 16)
        return Stage("line", network, lambda: {"error": (network(torch.randn(8, 16)) - 1).square().mean()}, 130, 0.02)

    def interrupt(fraction, step):
        if fraction > 0.9:
            raise KeyboardInterrupt

    unbroken, resumed = a_stage(), a_stage()
    (tmp_path / "unbroken").mkdir()
    run_stage(unbroken, tmp_path / "unbroken", seed=3)
    with pytest.raises(KeyboardInterrupt):
        run_stage(a_stage(), tmp_path, seed=3, progress=interrupt)
    fractions = []
    run_stage(resumed, tmp_path, seed=3, progress=lambda fraction, step: fractions.append(fraction))
    assert len(fractions) == 30
    assert torch.equal(resumed.network.weight, unbroken.network.weight)
    assert resumed.losses()["error"] < 0.05


def test_the_motion_stage_reaches_every_network_that_it_shares(cache):
    model, studies = load_weights(weights_path("tetheart")).eval(), load_cache(cache)
    torch.manual_seed(0)
    losses = motion_losses(model, studies, studies)
    sum(losses.values()).backward()
    assert {"full chamfer", "few chamfer", "few distillation"} <= set(losses)
    for network in (model.condense, model.assembler, model.unet, model.segmentation, model.motion):
        assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in network.parameters())


def test_two_processes_under_torchrun_train_every_stage(cache, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    steps = [f"--{stage}-steps=1" for stage in STEPS]
    train = ["-m", "cardiac4d", "train", "--cache", cache, "--out", tmp_path, "--device=cpu", *steps]
    subprocess.run([*torchrun, "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", *train], check=True)
    for stage in STEPS:
        assert json.loads((tmp_path / "checkpoints" / f"{stage}.jsonl").read_text())["step"] == 1
    assert all(weight.isfinite().all() for weight in load_weights(tmp_path / "tetheart.safetensors").parameters())


@pytest.mark.parametrize("part", PARTS)
def test_an_ablation_leaves_its_part_out_and_keeps_the_slice_networks(part, cache, tmp_path, a_small_phantom):
    options = ["--keep-slice-networks", "--without", part, "--shape-steps=1", "--motion-steps=1", "--device=cpu"]
    assert main(["train", "--cache", str(cache), "--out", str(tmp_path), *options]) == 0
    model, shipped = load_weights(tmp_path / "tetheart.safetensors").eval(), load_weights(weights_path("tetheart"))
    assert torch.equal(model.encoder.head.weight, shipped.encoder.head.weight)

    torch.manual_seed(0)
    features, heights, studies = torch.rand(3, 32, 24, 24), torch.tensor([-0.5, 0, 0.5]), load_cache(cache)
    has = {
        "position": model.assembler.queries(0 * features, heights).any(),
        "image-query": not torch.equal(*(model.assembler.queries(n * features, heights) for n in (0, 1))),
        "sharing": model.moving is model,
        "distillation": "few distillation" in motion_losses(model, studies, []),
    }
    assert [name for name, there in has.items() if not there] == [part]
    heart = Tracker(tmp_path / "tetheart.safetensors", "cpu").reconstruct(a_small_phantom.sequence, 1, refine=False)
    assert np.isfinite(heart.meshes["lv"].points).all()


def test_a_part_of_the_other_method_is_refused(tmp_path, capsys):
    assert main(["train", "--out", str(tmp_path), "--without", "prompts"]) != 0
    assert "no part 'prompts'" in capsys.readouterr().err


def test_the_cache_keeps_each_grey_to_within_one(cache, tmp_path):
    (path,) = cache.glob("*.npz")
    greys = np.random.default_rng(0).integers(0, 256, (2, 3, 20, 24), np.uint8)
    np.savez(tmp_path / path.name, **{**np.load(path), "images": pack(greys), "overview": pack(greys)})
    (study,) = load_cache(tmp_path)
    np.testing.assert_allclose(study.images.int(), greys, atol=1)
    np.testing.assert_array_equal(study.overview > 0, greys > 0)


def test_a_cache_of_the_released_version_loads_with_every_class_labelled(cache, tmp_path):
    (path,) = cache.glob("*.npz")
    arrays = dict(np.load(path))
    del arrays["labelled"]
    np.savez(tmp_path / path.name, pictures=arrays.pop("images"), **arrays | {"version": 2})
    ((released,), (study,)) = load_cache(tmp_path), load_cache(cache)
    assert torch.equal(released.images, study.images) and released.labelled.all()


def test_a_study_of_one_cavity_a_file_keeps_the_slices_that_ed_and_es_share(a_small_phantom, labels, tmp_path):
    voxels, kept = a_small_phantom.sequence.voxels, {"ED": slice(1, 10), "ES": slice(3, 9)}
    for (name, value), (phase, frame) in product((("LV", 3), ("RV", 1)), (("ED", ED), ("ES", ES))):
        for ending, array in (("", voxels[frame]), ("_gt", np.uint8(labels[frame] == value))):
            sitk.WriteImage(sitk.GetImageFromArray(array[kept[phase]]), tmp_path / f"{name}_{phase}{ending}.nii.gz")
    for part, value in zip(read_parts(tmp_path).values(), (3, 1), strict=True):
        assert part.labelled == (value,)
        np.testing.assert_array_equal(part.voxels, voxels[[ED, ES], 3:9])
        np.testing.assert_array_equal(part.labels == value, labels[[ED, ES], 3:9] == value)


def test_classes_that_were_not_labelled_may_be_any_of_each_other():
    shares = functional.one_hot(torch.tensor([[3, 0], [0, 0]]), 4).movedim(-1, 0).float()[None, None]
    only_lv, stack = torch.tensor([[False, False, False, True]]), torch.zeros(1).long()

    def loss(guess):
        scores = 30 * functional.one_hot(torch.tensor(guess), 4).movedim(-1, 0).float()[None, None]
        return sum(stack_loss(scores, shares, only_lv, stack).values())

    assert loss([[3, 2], [1, 0]]) == pytest.approx(0, abs=1e-4)
    assert loss([[3, 3], [0, 0]]) > 1 and loss([[2, 0], [0, 0]]) > 1
