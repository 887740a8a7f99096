"""The path from a cine to its results folder, with the phantom's true heart in the network's place."""

import csv
import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk

from cardiac4d.cmr import run_cmr
from cardiac4d.core.errors import Refusal
from cardiac4d.core.measurements import Choices
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.io.nifti import write_nifti
from cardiac4d.measurements.measure import measure
from cardiac4d.results.folder import results_folder
from cardiac4d.results.read import read_results


def tracker_that_finds(heart):
    return SimpleNamespace(
        reconstruct=lambda sequence, slices, refine, progress, labels, refit: heart,
        device_description="no device",
        weights_description={"name": "true heart", "sha256": "0"},
    )


def run(phantom, out, source=None, heart=None, scene=False, **options):
    tracker = tracker_that_finds(heart or phantom.heart)
    return run_cmr(source or phantom.sequence, out, tracker=tracker, scene=scene, **options)


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def values(measurements):
    return {row.name: row.value for row in measurements.rows()}


@pytest.fixture(scope="module")
def some_results(a_small_phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmr")
    write_nifti(a_small_phantom.sequence, folder / "cine.nii.gz")
    run(a_small_phantom, folder / "cœur 心臓", folder / "cine.nii.gz", scene=True, slices=3)
    return folder / "cœur 心臓"


def test_the_folder_holds_the_promised_files_and_no_others(some_results):
    assert {path.name for path in some_results.iterdir()} == {
        *("measurements.json", "volumes.csv", "strain.csv", "thickness.csv", "segments.csv", "meshes", "labels.nii.gz"),
        *("report.html", "scene.mrb", "cardiac4d-manifest.json"),
    }
    meshes = {f"{key}_{frame:03d}.vtp" for key in ("lv", "myo", "rv") for frame in range(6)}
    assert {path.name for path in (some_results / "meshes").iterdir()} == meshes
    with zipfile.ZipFile(some_results / "scene.mrb") as bundle:
        assert any(name.endswith(".mrml") for name in bundle.namelist())


def test_the_measurements_have_the_promised_names(some_results):
    document = json.loads((some_results / "measurements.json").read_text())
    assert (document["format_version"], document["ed_frame"], document["es_frame"]) == (1, 0, 2)
    assert -20 < document["lv"]["gls_percent"] < -8
    assert -40 < document["lv"]["gcs_percent"] < -25
    names = "edv_ml", "esv_ml", "sv_ml", "ef_percent"
    assert [document["lv"][name] for name in (*names, "mass_g")] == pytest.approx([140, 56, 84, 60, 123.9])
    assert [document["rv"][name] for name in names] == pytest.approx([150, 66, 84, 56])
    assert list(document["timings_s"]) == ["read", "load", "reconstruct", "measure", "write"]
    assert (document["device"], document["weights"]["name"]) == ("no device", "true heart")
    assert document["options"] == {"slices": 3, "refine": True}
    assert document["warnings"] == []


def test_the_volumes_are_one_row_a_frame(some_results, a_small_phantom):
    rows = table(some_results / "volumes.csv")
    assert list(rows[0]) == ["frame", "time_ms", "lv_ml", "myo_ml", "rv_ml"]
    assert [float(row["time_ms"]) for row in rows] == pytest.approx(a_small_phantom.heart.times_ms)
    for key, volumes in a_small_phantom.volumes_ml.items():
        assert [float(row[f"{key}_ml"]) for row in rows] == pytest.approx(volumes)
    assert max(len(cell) for row in rows for cell in row.values()) == len("123.4567")


def test_the_labels_lie_on_the_inputs_grid(a_small_phantom, tmp_path):
    sequence = a_small_phantom.sequence
    run(a_small_phantom, tmp_path)
    image = sitk.ReadImage(str(tmp_path / "labels.nii.gz"))
    labels = sitk.GetArrayFromImage(image)
    assert labels.dtype == np.uint8
    assert np.array_equal(labels, label_image(a_small_phantom.heart, sequence.index_to_lps, sequence.voxels.shape[1:]))
    place = image.TransformIndexToPhysicalPoint((9, 20, 7, 0))[:3]
    assert place == pytest.approx((sequence.index_to_lps @ (9, 20, 7, 1))[:3], abs=1e-2)
    voxel_ml = sequence.spacing_mm.prod() / 1000
    assert [(labels[0] == label).sum() * voxel_ml for label in (1, 2, 3)] == pytest.approx((150, 118, 140), rel=0.06)


def test_results_read_back_as_they_were_written(some_results, a_small_phantom):
    heart, measurements = read_results(some_results)
    for key, mesh in a_small_phantom.heart.meshes.items():
        assert np.allclose(heart.meshes[key].points, mesh.points, rtol=0, atol=1e-4)
        assert np.array_equal(heart.meshes[key].triangles, mesh.triangles)
    assert np.array_equal(heart.long_axis, a_small_phantom.heart.long_axis)
    assert np.array_equal(heart.times_ms, a_small_phantom.heart.times_ms)
    assert values(measurements) == pytest.approx(values(measure(a_small_phantom.heart)))


def test_reading_results_needs_only_numpy_and_vtk():
    code = "import sys, cardiac4d.results.read; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"torch", "scipy", "SimpleITK", "pydicom", "jinja2", "PIL", "vtk", "slicer"}


def test_slicer_opens_a_mesh_where_the_image_is(some_results, a_small_phantom):
    slicer = pytest.importorskip("slicer")
    model, storage = slicer.vtkMRMLModelNode(), slicer.vtkMRMLModelStorageNode()
    storage.SetCoordinateSystem(storage.CoordinateSystemRAS)  # the file's own mark must overrule this
    storage.SetFileName(str(some_results / "meshes" / "lv_002.vtp"))
    assert storage.ReadData(model)
    ras = a_small_phantom.heart.meshes["lv"].points[2] * (-1, -1, 1)
    assert np.allclose(slicer.util.arrayFromModelPoints(model), ras, rtol=0, atol=1e-4)


def test_what_is_unknown_is_an_empty_cell_and_reads_back_as_unknown(a_small_phantom, tmp_path):
    meshes = {key: a_small_phantom.heart.meshes[key] for key in ("lv", "myo")}
    run(a_small_phantom, tmp_path, heart=replace(a_small_phantom.heart, meshes=meshes, times_ms=None))
    assert {row["time_ms"] + row["rv_ml"] for row in table(tmp_path / "volumes.csv")} == {""}
    heart, measurements = read_results(tmp_path)
    assert (list(heart.meshes), heart.times_ms, list(measurements.ventricles)) == (["lv", "myo"], None, ["lv"])


def test_warnings_of_the_reader_and_the_method_each_arrive_once(a_small_phantom, tmp_path):
    sequence = replace(a_small_phantom.sequence, warnings=("Reader.", "Both."))
    run(a_small_phantom, tmp_path, sequence, replace(a_small_phantom.heart, warnings=("Both.", "Method.")))
    assert read_results(tmp_path)[1].warnings == ("Reader.", "Both.", "Method.")


def test_a_stack_that_stops_short_is_warned_of(a_small_phantom, tmp_path):
    run(a_small_phantom, tmp_path, replace(a_small_phantom.sequence, voxels=a_small_phantom.sequence.voxels[:, :6]))
    assert "short of the base" in read_results(tmp_path)[1].warnings[0]


def test_images_that_another_command_wrote_are_not_replaced_by_results(a_small_phantom, tmp_path):
    with results_folder(tmp_path) as staging:
        write_nifti(a_small_phantom.sequence, staging / "cine.nii")
    with pytest.raises(Refusal, match="holds images"):
        run(a_small_phantom, tmp_path)
    assert (tmp_path / "cine.nii").exists()


def test_without_slicer_core_the_scene_is_skipped_with_a_warning(a_small_phantom, tmp_path, monkeypatch):
    (tmp_path / "slicer.py").write_text("raise ModuleNotFoundError('No module named slicer')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (warning,) = run(a_small_phantom, tmp_path / "out", scene=True).warnings
    assert warning.startswith("scene.mrb was not written: it needs slicer-core")
    assert not (tmp_path / "out" / "scene.mrb").exists()
    assert read_results(tmp_path / "out")[1].warnings == (warning,)
    assert "scene.mrb was not written" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_first_studys_numbers_cannot_be_read_as_those_of_a_second_that_failed(a_small_phantom, tmp_path):
    first = run(a_small_phantom, tmp_path)
    (tmp_path / "second.nii").write_text("damaged")
    with pytest.raises(Refusal):
        run(a_small_phantom, tmp_path, tmp_path / "second.nii")
    with pytest.raises(Refusal, match="no finished results"):
        read_results(tmp_path)
    assert values(read_results(tmp_path / "previous-results")[1]) == pytest.approx(values(first))


@pytest.mark.parametrize("option", ["source", "labels"])
def test_a_mistyped_input_moves_nothing(a_small_phantom, tmp_path, option):
    run(a_small_phantom, tmp_path)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(Refusal, match="does not exist"):
        run(a_small_phantom, tmp_path, **{option: tmp_path / "no such file"})
    assert sorted(tmp_path.rglob("*")) == before


def test_a_run_replaces_only_the_unedited_results_of_its_own_input(a_small_phantom, tmp_path):
    another_patient = replace(a_small_phantom.sequence, voxels=a_small_phantom.sequence.voxels + 1)
    run(a_small_phantom, tmp_path)
    run(a_small_phantom, tmp_path, choices=Choices(es_frame=3))
    assert not list(tmp_path.glob("previous*"))
    run(a_small_phantom, tmp_path)
    run(a_small_phantom, tmp_path, another_patient)
    assert [read_results(folder)[1].es_frame for folder in sorted(tmp_path.glob("previous*"))] == [3, 2]


def test_results_with_a_mesh_cut_short_are_not_read(a_small_phantom, tmp_path):
    run(a_small_phantom, tmp_path)
    mesh = tmp_path / "meshes" / "rv_004.vtp"
    mesh.write_bytes(mesh.read_bytes()[:-100])
    with pytest.raises(Refusal, match=r"rv_004\.vtp is missing or was changed"):
        read_results(tmp_path)


def test_a_disk_that_takes_no_more_leaves_nothing(a_small_phantom, tmp_path):
    resource = pytest.importorskip("resource", reason="only POSIX can limit the size of files")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError):
            run(a_small_phantom, tmp_path / "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not (tmp_path / "out").exists()


def test_progress_only_moves_forward(a_small_phantom, tmp_path):
    fractions = []
    run(a_small_phantom, tmp_path, progress=lambda fraction, step: fractions.append(fraction))
    assert len(fractions) > 3 and fractions == sorted(fractions) and 0 <= fractions[0] < fractions[-1] <= 1


def test_the_method_gets_the_stack_without_its_duplicate_and_the_labels_keep_the_users_grid(a_small_phantom, tmp_path):
    cine = a_small_phantom.sequence
    doubled = replace(cine, voxels=np.insert(cine.voxels, 6, cine.voxels[:, 5], 1))
    (warning,) = run(a_small_phantom, tmp_path, doubled).warnings
    assert "Slice 6 repeats slice 5" in warning
    assert sitk.ReadImage(tmp_path / "labels.nii.gz").GetSize()[2] == doubled.slices


def test_the_right_ventricle_s_frames_are_stored_and_read_back(a_small_phantom, tmp_path):
    written = run(a_small_phantom, tmp_path, choices=Choices(rv_es_frame=3))
    rv = json.loads((tmp_path / "measurements.json").read_text())["rv"]
    assert (rv["ed_frame"], rv["es_frame"], rv["esv_ml"]) == (0, 3, written.volumes_ml["rv"][3])
    read = read_results(tmp_path)[1]
    assert (read.frames_of("rv"), read.found_rv_frames, read.edits) == ((0, 3), (0, 2), written.edits)
