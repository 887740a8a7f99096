import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement


@pytest.mark.parametrize(("machine", "admitted"), [("x86_64", False), ("arm64", True)])
def test_an_intel_mac_gets_a_numpy_that_its_last_torch_can_use(machine, admitted):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    mac = {"sys_platform": "darwin", "platform_machine": machine}
    numpy = [need for need in map(Requirement, project["dependencies"]) if need.name == "numpy"]
    assert all("2.0" in need.specifier for need in numpy if not need.marker or need.marker.evaluate(mac)) == admitted
