"""Both commands, with the networks and the scene, on studies that name their patient wherever they can."""

import gzip
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import pydicom
import pytest

from cardiac4d.io.dicom.write import write_dicom
from cardiac4d.io.feecho4d import write_case
from cardiac4d.phantom.cmr import cmr_phantom

IDENTIFIERS = {
    "PatientName": "Quillfeather^Zenobia",
    "PatientID": "MRN80417263",
    "PatientBirthDate": "19470311",
    "AccessionNumber": "ACC55190284",
    "InstitutionName": "Saint Ozymandias",
    "ReferringPhysicianName": "Thistlewaite^Ada",
    "SeriesDescription": "=SAX <script>Quillfeather</script>",
}
SECRETS = ["Quillfeather", "Zenobia", "80417263", "19470311", "55190284", "Ozymandias", "Thistlewaite"]

# Python runs this in every process that the command starts. It sees Python's sockets, not those of C libraries.
WATCH = """
import os, sys

def watch(event, arguments):
    # Where requests is installed, pydicom imports urllib3, which asks so whether there is IPv6.
    if event == "socket.bind" and sys._getframe(1).f_code.co_name == "_has_ipv6":
        raise OSError("no network")
    if event in ("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        print(event, file=log, flush=True)
        raise OSError("no network")

log = open(os.environ["SOCKET_LOG"], "a")
print("watching", file=log, flush=True)
sys.addaudithook(watch)
"""


def write_exam(folder):
    write_dicom(cmr_phantom(frames=3, size=(96, 104), pixel_mm=2).sequence, folder)
    for path in sorted(folder.iterdir()):
        dataset = pydicom.dcmread(path)
        dataset.update(IDENTIFIERS)
        dataset.save_as(folder / f"Quillfeather_{path.name}")
        path.unlink()
    shutil.copytree(folder, folder / "Zenobia again")  # so that there is something to warn of
    (folder / "Quillfeather letter.txt").write_text("Dear Zenobia")


@pytest.fixture(scope="module", params=["cmr", "echo"])
def run(request, a_small_echo, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    study, elsewhere = folder / "Quillfeather, Zenobia", folder / "elsewhere"
    if request.param == "cmr":
        write_exam(study)
    else:
        write_case(replace(a_small_echo.case(), name="Quillfeather"), study)
    elsewhere.mkdir()
    (folder / "sitecustomize.py").write_text(WATCH)
    environment = {
        **os.environ,
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(elsewhere)),
        "PYTHONPATH": os.pathsep.join(map(str, (folder, Path(__file__).parents[1]))),
        "SOCKET_LOG": str(folder / "sockets"),
    }
    before = contents(study)
    command = [sys.executable, "-m", "cardiac4d", request.param, study, "--out", folder / "out"]
    process = subprocess.run(command, cwd=elsewhere, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return SimpleNamespace(folder=folder, study=study, before=before, log=process.stdout + process.stderr)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def unpacked(name, data):
    if name.endswith(".mrb"):
        with zipfile.ZipFile(BytesIO(data)) as bundle:
            return b"".join(member.encode() + unpacked(member, bundle.read(member)) for member in bundle.namelist())
    return gzip.decompress(data) if name.endswith(".gz") else data


def test_no_process_uses_the_network(run):
    assert set((run.folder / "sockets").read_text().split()) == {"watching"}


def test_the_log_does_not_name_the_patient(run):
    assert "ejection fraction" in run.log
    assert [secret for secret in SECRETS if secret in run.log] == []


def test_no_result_names_the_patient(run):
    files = contents(run.folder / "out")
    del files["cardiac4d-manifest.json"]  # it lists the masks, whose names are those of the case's own images
    assert {"report.html", "measurements.json"} < files.keys()
    files = {name: unpacked(name, data) for name, data in files.items()}
    assert [(name, secret) for name, data in files.items() for secret in SECRETS if secret.encode() in data] == []


def test_no_temporary_file_is_left_and_the_study_is_untouched(run):
    assert contents(run.folder / "elsewhere") == {}
    assert list((run.folder / "out").glob(".*")) == []
    assert contents(run.study) == run.before
