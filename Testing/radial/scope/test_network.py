import pytest
import torch

from cardiac4d.radial.scope.config import CONFIGS, ScopeConfig
from cardiac4d.radial.scope.network import RadialAttention, ScopeNet
from cardiac4d.radial.scope.windows import bounds, cut, paste


@pytest.mark.parametrize("slices", [1, 5])
@pytest.mark.parametrize("name", CONFIGS)
def test_either_layout_takes_any_number_of_slices(name, slices):
    network = ScopeNet(ScopeConfig((32, 32), CONFIGS[name].stride, (8,) * len(CONFIGS[name].widths))).eval()
    inputs = torch.rand(slices, 1, 32, 32), torch.zeros(slices, 2, 32, 32), torch.zeros(slices, 2), torch.zeros(slices)
    logits, features = network(*inputs)
    assert logits.shape == (slices, 3, 32, 32) and features.shape[2:] == (2, 2)


def test_attention_reaches_the_mirrored_place_of_its_own_stack_only():
    attention = RadialAttention(8)
    torch.nn.init.eye_(attention.out.weight)
    features, stacks = torch.randn(3, 8, 2, 4), torch.tensor([0, 0, 1])
    changed = features.clone()
    changed[1, :, 0, 0] += 1
    moved = (attention(changed, stacks) - attention(features, stacks)).abs().sum(1) > 1e-6
    assert moved[0].nonzero().tolist() == [[0, 0], [0, 3]] and not moved[2].any()


def test_a_window_pasted_back_lies_where_it_was_cut():
    image = torch.zeros(1, 200, 300, dtype=torch.uint8)
    image[0, 50:120, 100:140] = 255
    window, whole = torch.tensor([[80.0, 30, 170, 150]]), torch.tensor([0.0, 0, 300, 200])
    back = paste(cut(image, window, (48, 40)), window, whole, (200, 300))
    assert bounds(back[0, 0] > 0.5, whole).tolist() == pytest.approx([100, 50, 140, 120], abs=0.01)
