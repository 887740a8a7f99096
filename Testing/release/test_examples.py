"""The examples in the docs of release 0.1.0, run as they stood there on files made from the phantoms."""

import argparse
import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from cardiac4d import load_result
from cardiac4d.cli.main import main
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.io.dicom import write_dicom
from cardiac4d.io.feecho4d import write_case
from cardiac4d.io.nifti import write_nifti
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.phantom.echo import echo_phantom

_, *SECTIONS = re.split(r"(?m)^## ", Path(__file__).with_name("examples.md").read_text(encoding="utf-8"))
PAGES = dict(section.split("\n", 1) for section in SECTIONS)


def run_python(page, **names):
    exec(re.search(r"```python\n(.*?)```", PAGES[page], re.DOTALL)[1], names)
    return names


def commands(page):
    return [shlex.split(line, comments=True) for line in re.findall(r"(?m)^cardiac4d (.*)", PAGES[page])]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def a_patient():
    return cmr_phantom(frames=9, size=(96, 104), pixel_mm=2, start_phase=0.45)  # its ES is frame 8


def test_the_python_page(a_small_echo):
    write_case(a_small_echo.case(), Path("case"))
    names = run_python("python")
    assert names["result"].numbers["lv.ef_percent"] == pytest.approx(50, abs=8)
    assert names["echo"].numbers == load_result("results").numbers
    assert run_python("results")["values"] == pytest.approx(names["echo"].numbers)


def test_the_phantoms_pages():
    assert run_python("inputs")["phantom"].volumes_ml["lv"].max() == pytest.approx(140 * 1.1**3)
    assert Path("phantom.nii.gz").is_file() and any(Path("phantom").iterdir())
    assert len(run_python("echo-inputs")["phantom"].volumes_ml["lv"]) == 40
    assert len(list(Path("case/mask").iterdir())) == 2 * 37


def test_the_segmenters_page():
    case = echo_phantom(frames=2, voxels=96, pixels=255, slices=3, shadows=0).case()
    names = run_python("scope-net", case=case, picture=case.images[0, 0])
    for proposal in (names[name] for name in ("one", "frame", "study")):
        assert proposal.masks.any() and np.all(proposal.found) and np.all(proposal.doubt <= 1)


def test_analysing_and_then_correcting_a_cine(a_patient):
    cine, volumes = a_patient.sequence, a_patient.volumes_ml["lv"]
    write_dicom(cine, Path("study"))
    assert run_python("command-line")["measurements"].ventricles["lv"].ef_percent == pytest.approx(60, abs=8)
    assert main(*commands("measurements")) == 0
    assert load_result("results").numbers["bsa_m2"] == pytest.approx((172 * 68 / 3600) ** 0.5)

    true_labels = label_image(a_patient.heart, cine.index_to_lps, cine.voxels.shape[1:])
    labels = nibabel.load("results/labels.nii.gz")
    edited = np.asarray(labels.dataobj).copy()
    edited[..., 8] = true_labels[8].T
    nibabel.Nifti1Image(edited, labels.affine, labels.header).to_filename("results/labels.nii.gz")
    write_nifti(replace(cine, voxels=true_labels[7:8], times_ms=None), Path("es.nii"))
    sitk.WriteImage(sitk.ReadImage("es.nii"), "es.seg.nrrd")
    Path("patient001").mkdir()
    Path("patient001/Info.cfg").write_text("ED: 6\nES: 9\nNbFrame: 9\n")
    write_nifti(cine, Path("patient001/patient001_4d.nii.gz"))
    write_nifti(replace(cine, voxels=true_labels[5:6], times_ms=None), Path("patient001/patient001_frame06_gt.nii.gz"))

    for command, frame in zip(commands("correction"), (8, 7, 5), strict=True):
        assert main(command) == 0
        result = load_result("results")
        assert list(result.heart.given_labels) == [frame]
        assert result.measurements.volumes_ml["lv"][frame] == pytest.approx(volumes[frame], rel=0.05)
    assert len(list(Path("results").glob("previous-results*"))) == 3  # each held an edit


def test_playing_a_recording_back(released, monkeypatch):
    """On a free port in place of 18944, where Slicer may be listening."""
    monkeypatch.chdir(released)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    *_, replay, live = commands("live")
    replay = [sys.executable, "-m", "cardiac4d", *(word.replace("18944", "0") for word in replay)]
    with subprocess.Popen(replay, stderr=subprocess.PIPE, text=True) as sender:
        try:
            port = re.search(r"127\.0\.0\.1:(\d+)", sender.stderr.readline())[1]
            assert main([word.replace("18944", port) for word in live]) == 0
        finally:
            sender.kill()
    assert json.loads(Path("again/measurements.json").read_bytes())["frames_received"] == 14


@pytest.mark.parametrize("command", [command for page in PAGES for command in commands(page)], ids=" ".join)
def test_every_command_is_still_understood(command, monkeypatch):
    """Even those that need a data set, a cluster or hours of training, and so are not run."""
    parse, parsed = argparse.ArgumentParser.parse_args, []
    unrun = argparse.Namespace(run=lambda _: None)
    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", lambda *given: parsed.append(parse(*given)) or unrun)
    assert main(command) == 0
    assert callable(parsed[0].run)
