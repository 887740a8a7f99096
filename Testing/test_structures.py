import csv
import json
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

# In its own process, since the entry must be in the table before anything else is imported.
WITH_AN_ATRIUM = """
from cardiac4d.core.structures import STRUCTURES, Structure

STRUCTURES["la"] = Structure("Left atrium", 4, (200, 120, 200), "atrium", ("82471001", "Left atrium"))

import sys
from dataclasses import replace
from pathlib import Path

from cardiac4d.core.result import Provenance, View
from cardiac4d.core.table import KEYS
from cardiac4d.ending import finish, open_output
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.results.read import load_result
from cardiac4d.tetheart.tracker import Tracker

phantom, out = cmr_phantom(frames=6, size=(56, 64), pixel_mm=3.0), Path(sys.argv[1])
heart, lv = phantom.heart, phantom.heart.meshes["lv"]
centre = lv.points[0].mean(0)
atrium = replace(lv, points=centre + (lv.points[::-1] - centre) / 2 - 75 * heart.long_axis)
heart = replace(heart, meshes=heart.meshes | {"la": atrium})
views = [View("stack", "short-axis", phantom.sequence)]
with open_output(out, [], False, ["stl"], None) as output:
    finish(views, heart, Provenance("Phantom"), output)
assert "la" in load_result(out).heart.meshes and "la.max_ml" in KEYS
Tracker(device="cpu")  # the networks' channels, and so their weights, do not depend on the table
"""


def test_one_entry_gives_an_atrium_its_numbers_meshes_labels_and_columns(tmp_path, a_small_phantom):
    out = tmp_path / "results"
    subprocess.run([sys.executable, "-c", WITH_AN_ATRIUM, out], check=True)
    true_ml = a_small_phantom.volumes_ml["lv"][::-1] / 8
    numbers = {"max_ml": true_ml.max(), "min_ml": true_ml.min(), "ef_percent": 100 * np.ptp(true_ml) / true_ml.max()}
    assert json.loads((out / "measurements.json").read_bytes())["la"] == pytest.approx(numbers, rel=1e-4)
    rows = csv.DictReader((out / "volumes.csv").read_text().splitlines())
    assert [float(row["la_ml"]) for row in rows] == pytest.approx(true_ml, rel=1e-4)
    assert len([*out.glob("meshes/la_*.vtp")]) == 6 and any(out.glob("stl/la_*"))
    assert 4 in sitk.GetArrayFromImage(sitk.ReadImage(out / "labels.nii.gz"))
    assert "LA maximal volume" in (out / "report.html").read_text(encoding="utf-8")
