import numpy as np
import torch
from scipy import ndimage

from cardiac4d.geometry.distance import distance_to_zero_level, signed_distance


def test_signed_distance_is_scipys_within_its_reach():
    mask = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(40, 50)), 4) > 0.02
    expected = np.where(mask, 0.5 - ndimage.distance_transform_edt(mask), ndimage.distance_transform_edt(~mask) - 0.5)
    np.testing.assert_allclose(signed_distance(torch.from_numpy(mask), 6), expected.clip(-5.5, 5.5), atol=1e-5)


def test_the_edge_of_a_field_lies_between_pixels():
    rows, columns = torch.meshgrid(torch.arange(40.0), torch.arange(40.0), indexing="ij")
    true = torch.hypot(rows - 19.3, columns - 20.6) - 10.2
    distances = distance_to_zero_level(7 * true, 6)
    assert (distances - true)[true.abs() < 0.5].abs().max() < 0.02
    assert (distances - true)[true.abs() < 5].abs().max() < 0.6
