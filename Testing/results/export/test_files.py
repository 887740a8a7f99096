"""The exports that need no DICOM source, read back as other programs would."""

from dataclasses import replace
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkSTLReader
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

from cardiac4d.cli.main import main
from cardiac4d.core.heart import SliceShifts
from cardiac4d.core.structures import STRUCTURES
from cardiac4d.geometry.mesh import enclosed_volume
from cardiac4d.io.feecho4d import write_case
from cardiac4d.io.nifti import write_nifti
from cardiac4d.results.export import write_exports
from cardiac4d.results.export.stuffing import volumes
from cardiac4d.results.manifest import read_manifest
from cardiac4d.results.read import read_results


@pytest.fixture(scope="module")
def result(a_small_phantom, result_of):
    return result_of(a_small_phantom.sequence, a_small_phantom.heart)


def read(reader, path):
    reader.SetFileName(str(path))
    reader.Update()
    data = reader.GetOutput()
    cells = data.GetPolys() if data.IsA("vtkPolyData") else data.GetCells()
    corners = vtk_to_numpy(cells.GetConnectivityArray()).reshape(data.GetNumberOfCells(), -1)
    return vtk_to_numpy(data.GetPoints().GetData()), corners


def listed(collection):
    return [(float(item.get("timestep")), item.get("file")) for item in ElementTree.parse(collection).iter("DataSet")]


def test_stl_files_face_outwards_where_the_meshes_lie_and_an_aligned_heart_has_its_own(result, tmp_path):
    shifts = SliceShifts(np.array([0, 0, 1.0]), np.array([0, 1.0]), np.array([[4.0, 0, 0]] * 2))
    write_exports(["stl"], tmp_path, replace(result, heart=replace(result.heart, slice_shifts=shifts)))
    for key, mesh in result.heart.meshes.items():
        for phase, frame in result.key_frames.items():
            points, triangles = read(vtkSTLReader(), tmp_path / "stl" / f"{key}_{phase}.stl")
            assert enclosed_volume(points, triangles) == pytest.approx(
                1000 * result.measurements.volumes_ml[key][frame], 1e-4
            )
            assert points.max(0) == pytest.approx(mesh.points[frame].max(0), abs=1e-3)
            aligned, _ = read(vtkSTLReader(), tmp_path / "stl-aligned" / f"{key}_{phase}.stl")
            assert points.max(0) - aligned.max(0) == pytest.approx([4, 0, 0], abs=1e-3)


def test_the_video_beats_in_real_time_with_the_cavity_outlined(result, tmp_path):
    write_exports(["video"], tmp_path, result)
    with av.open(str(tmp_path / "beat.mp4")) as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames[:6]] == pytest.approx(result.heart.times_ms / 1000, abs=2e-3)

    def outline_width(frame):
        section = frames[frame].to_ndarray(format="rgb24")[:448, :448].astype(int)
        return np.ptp(np.flatnonzero((np.abs(section - STRUCTURES["lv"].rgb).max(-1) < 45).any(0)))

    ed, es = result.key_frames.values()
    assert 0.5 * outline_width(ed) < outline_width(es) < 0.85 * outline_width(ed)


def test_an_echo_gets_the_exports_as_part_of_its_results(a_small_echo, tmp_path):
    write_case(a_small_echo.case(), tmp_path / "case")
    out = tmp_path / "out"
    assert (
        main(["echo", str(tmp_path / "case"), "--out", str(out), "--stl", "--paraview", "--tetrahedra", "--video"]) == 0
    )
    heart, measurements = read_results(out)
    assert {"beat.mp4", "stl/lv_es.stl", "heart.pvd"} <= read_manifest(out).keys()

    times, files = zip(*listed(out / "heart.pvd"), strict=True)
    assert files == tuple(f"meshes/{key}_00{frame}.vtp" for frame in (0, 1) for key in heart.meshes)
    assert times[::2] == pytest.approx([0, 1] if heart.times_ms is None else heart.times_ms)

    grids = [
        read(vtkXMLUnstructuredGridReader(), out / "tetrahedra" / file)
        for _, file in listed(out / "tetrahedra/myo.pvd")
    ]
    np.testing.assert_array_equal(grids[0][1], grids[1][1])
    assert all(volumes(*grid).min() > 0 for grid in grids)
    assert [volumes(*grid).sum() / 1000 for grid in grids] == pytest.approx(measurements.volumes_ml["myo"], rel=0.03)


@pytest.mark.parametrize(("command", "cause"), [("cmr", "not DICOM"), ("echo", "no DICOM images in patient space")])
def test_dicom_is_refused_before_any_work_where_it_has_no_source(a_small_phantom, tmp_path, capsys, command, cause):
    write_nifti(a_small_phantom.sequence, tmp_path / "cine.nii")
    arguments = [command, str(tmp_path / "cine.nii"), "--out", str(tmp_path / "out"), "--weights", "absent", "--dicom"]
    assert main(arguments) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
