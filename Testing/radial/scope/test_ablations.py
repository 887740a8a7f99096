import pytest
import torch

from cardiac4d.radial.scope.config import PARTS, ScopeConfig
from cardiac4d.radial.scope.network import Detector, ScopeNet
from cardiac4d.radial.scope.networks import load_weights, save_weights
from cardiac4d.radial.scope.training.examples import Pool
from cardiac4d.radial.scope.training.scope_stage import scope_losses


@pytest.mark.parametrize("without", [(), *((part,) for part in PARTS)], ids=str)
def test_a_part_that_is_left_out_has_no_effect_and_the_others_keep_theirs(without, tmp_path):
    torch.manual_seed(0)
    save_weights(ScopeNet(ScopeConfig((32, 32), 2, (8, 8), without)), Detector(), tmp_path)
    network, pool = load_weights(tmp_path)[0].eval(), Pool()
    for weight in network.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    pool.add_simulated(1, 20)
    images, prompts, traits, together = (
        torch.rand(2, 1, 32, 32),
        torch.zeros(2, 2, 32, 32),
        torch.zeros(2, 2),
        torch.zeros(2),
    )
    plain = network(images, prompts, traits, together)[0]
    effects = {
        "attention": not torch.equal(plain, network(images, prompts, traits, torch.arange(2))[0]),
        "distillation": "symmetry" in scope_losses(network, pool),
        "prompts": not torch.equal(plain, network(images, prompts + 1, traits, together)[0]),
    }
    assert effects == {part: part not in without for part in PARTS}
