from dataclasses import replace

import pytest
import torch

from cardiac4d.core.errors import Refusal
from cardiac4d.inference.augment import rotation
from cardiac4d.tetheart.config import CONFIGS, Config
from cardiac4d.tetheart.networks.assembler import Assembler
from cardiac4d.tetheart.networks.model import TetHeart
from cardiac4d.tetheart.view import level_planes, nearest_planes
from cardiac4d.tetheart.weights import load_weights, save_weights

SMALL = replace(Config(), volume_grid=(8, 8, 8))
HEIGHTS = torch.linspace(-0.8, 0.8, 7)


def assemble(features, planes):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        assembler = Assembler(SMALL)
        queries = assembler.queries(torch.randn(7, 32, 8, 8), HEIGHTS)
    return assembler(queries, features, assembler.neighbourhood(planes, 8))


def test_the_order_of_the_slices_makes_no_difference_to_the_assembler():
    features, planes, order = torch.randn(1, 7, 32, 8, 8), level_planes(HEIGHTS + 0.01), [3, 0, 6, 1, 5, 2, 4]
    torch.testing.assert_close(assemble(features[:, order], planes[order]), assemble(features, planes))


def test_a_voxel_attends_only_to_the_nearest_positions_of_the_nearest_slices():
    features, planes = torch.randn(1, 7, 32, 8, 8), level_planes(HEIGHTS)
    changed = features.clone()
    changed[0, 0, :, 4, 5] += 1
    reached = (assemble(changed, planes) != assemble(features, planes)).any(1)[0].nonzero()
    assert reached.amin(0).tolist() == [0, 3, 4]
    assert reached.amax(0).tolist() == [1, 5, 6]


def test_one_oblique_slice_is_placed_by_its_own_geometry():
    plane = level_planes(torch.tensor([0.2]))
    plane[:, 1:] = plane[:, 1:] @ rotation(torch.tensor([0.6, 0.8, 0]), 30).T
    centre, across, down = plane[0]
    point = centre + 0.3 * across - 0.5 * down + 0.1 * torch.linalg.cross(across, down)
    torch.testing.assert_close(nearest_planes(plane, point, 3)[1], torch.tensor([[0.3, -0.5, 0.1]]))
    features = torch.randn(1, 1, 32, 8, 8)
    assert not torch.allclose(assemble(features, plane), assemble(features, level_planes(torch.tensor([0.2]))))


def test_the_papers_widths_run_through_the_same_code():
    model = TetHeart(replace(CONFIGS["paper"], image_size=32, volume_grid=(16, 16, 16))).eval()
    with torch.no_grad():
        encoded = model.encode(torch.rand(1, 7, 32, 32), level_planes(HEIGHTS))
        observation = model.see(model.queries(encoded), encoded, model.neighbourhood(encoded))
    assert observation.volumes.shape == (1, 32, 16, 16, 16)
    assert observation.distances.shape == (1, 3, 7, 32, 32)
    assert model.motion.gru.hidden_size == 128


def test_weights_come_back_with_their_sizes(tmp_path):
    model = TetHeart(SMALL)
    save_weights(model, tmp_path / "weights.safetensors")
    loaded = load_weights(tmp_path / "weights.safetensors")
    assert loaded.config == SMALL
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=1e-3, rtol=1e-3)


def test_a_pickle_is_never_loaded_as_weights(tmp_path):
    torch.save(TetHeart(SMALL).state_dict(), tmp_path / "weights.pt")
    with pytest.raises(Refusal, match="not a readable safetensors file"):
        load_weights(tmp_path / "weights.pt")
