import pytest

from cardiac4d.phantom.echo import echo_phantom


@pytest.fixture(scope="session")
def a_beat():
    """ED and ES of the phantom, which the networks never trained on. None of the tests may change it."""
    return echo_phantom(frames=2, voxels=64, pixels=127, slices=13, seed=3)


@pytest.fixture(scope="session")
def case(a_beat):
    return a_beat.case()


@pytest.fixture(scope="session")
def segmenter():
    from cardiac4d.radial.scope.segmenter import Segmenter

    return Segmenter(device="cpu")
