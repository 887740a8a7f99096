import os
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def requirements(name, system, machine, python="3.12"):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    computer = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    needs = map(Requirement, project["dependencies"] + project["optional-dependencies"]["all"])
    return [need for need in needs if need.name == name and (not need.marker or need.marker.evaluate(computer))]


@pytest.mark.parametrize(("machine", "admitted"), [("x86_64", False), ("arm64", True)])
def test_an_intel_mac_gets_a_numpy_that_its_last_torch_can_use(machine, admitted):
    assert all("2.0" in need.specifier for need in requirements("numpy", "darwin", machine)) == admitted


@pytest.mark.parametrize("python", ["3.11", "3.13", "3.14"])
@pytest.mark.parametrize(
    ("system", "machine", "has_wheels"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", False),
        ("darwin", "arm64", True),
        ("darwin", "x86_64", False),
        ("win32", "AMD64", True),
        ("win32", "ARM64", False),
    ],
)
def test_slicer_core_is_asked_for_only_where_it_has_a_wheel(system, machine, has_wheels, python):
    assert bool(requirements("slicer-core", system, machine, python)) == (has_wheels and python != "3.14")


@pytest.mark.parametrize(
    ("system", "capability", "build"),
    [
        ("linux", None, "cpu"),
        ("linux", 8.6, None),
        ("win32", None, None),
        ("win32", 6.1, "cu126"),
        ("win32", 12.0, "cu130"),
        ("darwin", None, None),
    ],
)
def test_the_script_installs_the_torch_that_suits_the_computer(system, capability, build):
    assert runpy.run_path(str(ROOT / "scripts" / "run.py"))["torch_build"](system, capability) == build


@pytest.mark.skipif(sys.platform != "linux", reason="the report is that of GNU's OpenMP")
def test_torchs_idle_threads_do_not_spin():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    command = [sys.executable, "-c", "import cardiac4d, torch"]
    process = subprocess.run(command, env=environment | {"OMP_DISPLAY_ENV": "VERBOSE"}, capture_output=True, text=True)
    assert "GOMP_SPINCOUNT = '0'" in process.stderr
