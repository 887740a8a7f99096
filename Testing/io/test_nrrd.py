from dataclasses import replace

import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from cardiac4d.core.errors import Refusal
from cardiac4d.io.cine import read_cine
from cardiac4d.io.nifti import write_nifti


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cœur 心臓.seq.nrrd"


def write(path, cine, axis=3, unit="ms", values=None, kind="list", scale=1, **fields):
    """In Slicer's layout, which has had time as the first axis and as the last."""

    def with_time(spatial, time):
        return [*spatial[:axis], time, *spatial[axis:]]

    matrix = cine.index_to_lps[:3].T * scale
    header = {
        "space": "left-posterior-superior",
        "space directions": np.array(with_time(matrix[:3], np.full(3, np.nan))),
        "space origin": matrix[3],
        "kinds": with_time(["domain"] * 3, kind),
        "units": with_time([""] * 3, unit),
        f"axis {axis} index type": "numeric",
        f"axis {axis} index values": " ".join(map(str, cine.times_ms if values is None else values)),
    }
    nrrd.write(str(path), np.moveaxis(cine.voxels.T, 3, axis), header | fields, compression_level=1)
    return path


@pytest.mark.parametrize("frames", [3, 8])
@pytest.mark.parametrize("axis", [0, 3])
def test_time_is_never_taken_for_slices_or_colour(a_cine, path, assert_same, axis, frames):
    cine = replace(a_cine, voxels=a_cine.voxels[:frames], times_ms=a_cine.times_ms[:frames])
    sequence = read_cine(write(path, cine, axis))
    assert_same(sequence, cine)
    assert sequence.times_ms == pytest.approx(cine.times_ms)


def test_a_sequence_saved_by_slicer_reads_back(a_cine, path, assert_same):
    slicer = pytest.importorskip("slicer")
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkCommonMath import vtkMatrix4x4

    scene, index_to_ras = slicer.vtkMRMLScene(), vtkMatrix4x4()
    index_to_ras.DeepCopy((np.diag([-1, -1, 1, 1]) @ a_cine.index_to_lps).ravel())
    node = scene.AddNewNodeByClass("vtkMRMLSequenceNode")
    for frame, time_ms in zip(a_cine.voxels, a_cine.times_ms, strict=True):
        image, volume = vtkImageData(), slicer.vtkMRMLScalarVolumeNode()
        image.SetDimensions(frame.shape[::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(frame.ravel(), deep=True))
        volume.SetAndObserveImageData(image)
        volume.SetIJKToRASMatrix(index_to_ras)
        node.SetDataNodeAtValue(volume, str(time_ms / 1e3))
    storage = scene.AddNewNodeByClass("vtkMRMLVolumeSequenceStorageNode")
    storage.SetFileName(str(path))
    assert storage.WriteData(node)
    sequence = read_cine(path)
    assert_same(sequence)
    assert sequence.times_ms == pytest.approx(a_cine.times_ms)


def test_a_4d_image_saved_by_itk_reads_back(a_cine, tmp_path, assert_same):
    write_nifti(a_cine, tmp_path / "cine.nii")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "cine.nii"), tmp_path / "cine.nrrd")
    assert_same(read_cine(tmp_path / "cine.nrrd"))


@pytest.mark.parametrize(("unit", "values"), [("", range(0, 800, 100)), ("%", range(0, 80, 10)), ("s", range(8))])
def test_index_values_that_are_not_times_are_ignored(a_cine, path, unit, values):
    assert read_cine(write(path, a_cine, unit=unit, values=values)).times_ms is None


@pytest.mark.parametrize(
    "fields",
    [
        {"scale": (-1, -1, 1), "space": "right-anterior-superior"},
        {"scale": 1e-3, "space units": ["m"] * 3},
        {"scale": 1e3, "space units": ["um"] * 3},
        {"scale": 1e3, "space units": ["Micrometers"] * 3},
    ],
)
def test_positions_are_read_in_lps_millimetres(a_cine, path, assert_same, fields):
    assert_same(read_cine(write(path, a_cine, **fields)))


def test_the_micro_sign_is_not_dropped(a_cine, path, assert_same):
    data = write(path, a_cine, scale=1e3, **{"space units": ["um"] * 3}).read_bytes()
    path.write_bytes(data.replace(b'"um"', '"µm"'.encode(), 3))
    assert_same(read_cine(path))


def test_a_space_that_includes_time_is_read_in_lps_and_milliseconds(a_cine, path, assert_same):
    matrix = np.diag([-1, -1, 1, 0]) @ a_cine.index_to_lps
    header = {
        "space": "right-anterior-superior-time",
        "space directions": np.vstack([matrix.T[:3], [0, 0, 0, 0.1]]),
        "space origin": matrix[:, 3],
        "space units": ["mm", "mm", "mm", "s"],
    }
    nrrd.write(str(path), a_cine.voxels.T, header)
    assert_same(read_cine(path))
    assert read_cine(path).times_ms == pytest.approx(range(0, 800, 100))


def test_a_file_with_spacings_alone_lies_along_the_patients_axes(a_cine, path, assert_same):
    header = {"spacings": [100, 0.2, 0.3, 1], "units": ["ms", "cm", "cm", "cm"], "kinds": ["time", *["space"] * 3]}
    nrrd.write(str(path), np.moveaxis(a_cine.voxels.T, 3, 0), header)
    assert_same(read_cine(path), replace(a_cine, index_to_lps=np.diag([2.0, 3, 10, 1])))
    assert read_cine(path).times_ms == pytest.approx(range(0, 800, 100))


def test_four_spacings_that_do_not_say_which_is_time_are_refused(a_cine, path):
    nrrd.write(str(path), a_cine.voxels.T, {"spacings": [2, 2, 10, 40]})
    with pytest.raises(Refusal, match="does not place its voxels"):
        read_cine(path)


@pytest.mark.parametrize(("step_ms", "believed"), [(30, True), (3, False)])
def test_a_few_frames_keep_their_times_unless_the_step_is_a_repetition_time(a_cine, path, step_ms, believed):
    cine = replace(a_cine, voxels=a_cine.voxels[:3], times_ms=step_ms * np.arange(3))
    assert (read_cine(write(path, cine)).times_ms is not None) == believed


def test_colour_is_refused(a_cine, path):
    with pytest.raises(Refusal, match="several values in each voxel"):
        read_cine(write(path, replace(a_cine, voxels=a_cine.voxels[:3]), axis=0, kind="RGB-color"))


@pytest.mark.parametrize("encoding", ["raw", "gzip"])
def test_a_file_cut_short_is_refused(a_cine, path, encoding):
    path.write_bytes(write(path, a_cine, encoding=encoding).read_bytes()[:-200])
    with pytest.raises(Refusal, match="cut short"):
        read_cine(path)


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2"])
def test_a_detached_header_reads_only_data_in_its_own_folder(a_cine, tmp_path, assert_same, encoding):
    header = write(tmp_path / "cine.nhdr", a_cine, encoding=encoding)
    assert_same(read_cine(header))
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "cine.nhdr").write_text(header.read_text().replace("data file: ", "data file: ../"))
    with pytest.raises(Refusal, match="not in its folder"):
        read_cine(tmp_path / "inner" / "cine.nhdr")


def test_a_changed_byte_in_compressed_voxels_is_refused(a_cine, path):
    data = write(path, a_cine).read_bytes()
    for at in np.random.default_rng(0).integers(1000, len(data), size=20):
        path.write_bytes(data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :])
        with pytest.raises(Refusal, match="damaged"):
            read_cine(path)
