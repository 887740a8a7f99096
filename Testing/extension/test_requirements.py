import sys
from functools import partialmethod

import numpy as np
import pytest
from packaging.markers import Marker

from cardiac4d.core.errors import Refusal
from cardiac4d.slicer_app import jobs, requirements
from cardiac4d.slicer_app.jobs import lacking, lacking_behind
from cardiac4d.slicer_app.requirements import bounds, constraints, torch_replaces_numpy


def test_every_package_that_a_job_can_ask_for_has_its_bounds_in_pyproject():
    packages = {package for job in jobs.JOBS.values() for package in job.needs.values()}
    assert "pyigtl" in packages
    assert [package for package in {*packages, *jobs.OCCASIONAL.values()} if not bounds(package)] == []


def test_pip_may_take_only_wheels_and_change_nothing_that_is_installed():
    lines = constraints().splitlines()
    assert {"--only-binary :all:", f"numpy=={np.__version__}"} <= set(lines)
    assert [line for line in constraints(free=["numpy"]).splitlines() if line.startswith(("numpy==", "pip=="))] == []


@pytest.mark.parametrize(("system", "machine", "replaced"), [("darwin", "x86_64", True), ("win32", "AMD64", False)])
def test_slicers_numpy_is_replaced_only_on_an_intel_mac(monkeypatch, system, machine, replaced):
    monkeypatch.setattr(requirements, "installed_versions", lambda: {"numpy": "2.4.6"})
    computer = {"sys_platform": system, "platform_machine": machine}
    monkeypatch.setattr(Marker, "evaluate", partialmethod(Marker.evaluate, computer))
    assert torch_replaces_numpy() == replaced


def test_a_torch_that_was_half_unpacked_is_still_lacking(monkeypatch, tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch" / "__init__.py").touch()
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    assert lacking({"torch": "torch"}) == ["torch"]
    (tmp_path / "torch-2.2.dist-info").mkdir()
    assert lacking({"torch": "torch"}) == []


def test_a_refusal_for_want_of_a_package_names_it():
    refusal = Refusal("It cannot be read.")
    assert lacking_behind(refusal) == []
    refusal.__cause__ = ModuleNotFoundError(name="nrrd")
    assert lacking_behind(refusal) == ["pynrrd"]
    assert lacking_behind(ModuleNotFoundError(name="cardiac4d.mistyped")) == []
