"""Each form of an echo gives, through each command, what the clean NIfTI file gives."""

import json
from dataclasses import replace

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from echo_exports import kretz_bytes, kretz_dataset, kretz_items, qlab_dataset, write_4dview
from PIL import Image

from cardiac4d.cli.main import main
from cardiac4d.core.radial_case import CAVITY, WALL
from cardiac4d.io.feecho4d import read_case
from cardiac4d.io.kretz import Sweep
from cardiac4d.io.nifti import write_nifti
from cardiac4d.radial.masks import mesh_masks

STEP_MS = 150.0


def clean(echo, folder):
    write_nifti(echo, folder / "a.nii")
    return folder / "a.nii"


def nifti_in_metres(echo, folder):
    image = nibabel.Nifti1Image(echo.voxels.T, np.diag([-1e-3, -1e-3, 1e-3, 1]) @ echo.index_to_lps)
    image.header.set_xyzt_units("meter", "sec")
    image.header["pixdim"][4] = STEP_MS / 1e3
    image.to_filename(folder / "a.nii.gz")
    return folder / "a.nii.gz"


def nrrd_in_microns(echo, folder):
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([1e3 * echo.index_to_lps[:3, :3].T, [np.nan] * 3]),
        "space origin": 1e3 * echo.index_to_lps[:3, 3],
        "space units": ["um"] * 3,
        "kinds": ["domain"] * 3 + ["list"],
        "units": ["", "", "", "s"],
        "axis 3 index values": f"0 {STEP_MS / 1e3}",
    }
    nrrd.write(str(folder / "a.nrrd"), echo.voxels.T, header)
    return folder / "a.nrrd"


def metaimage_in_metres(echo, folder):
    image = sitk.GetImageFromArray(echo.voxels, isVector=False)
    image.SetSpacing([*echo.spacing_mm / 1e3, STEP_MS / 1e3])
    sitk.WriteImage(image, folder / "a.mhd", True)
    return folder / "a.mhd"


def volume_a_frame(echo, folder):
    for number, voxels in enumerate(echo.voxels):
        write_nifti(replace(echo, voxels=voxels[None]), folder / f"frame{number}.nii")
    return folder


def ge_4dview(echo, folder):
    pytest.importorskip("av")
    write_4dview(echo, folder)
    return folder


def qlab(echo, folder):
    """Its axes run along R, A and S, so the same voxels lie half a turn round."""
    qlab_dataset(echo).save_as(folder / "IM_0001")
    return folder / "IM_0001"


FORMS = [nifti_in_metres, nrrd_in_microns, metaimage_in_metres, volume_a_frame, ge_4dview, qlab]


@pytest.fixture(scope="module")
def echo(a_small_echo):
    """At the origin, where the forms with no patient geometry put it."""
    sequence = a_small_echo.sequence
    return replace(sequence, index_to_lps=np.diag([*sequence.spacing_mm, 1]), times_ms=np.array([0, STEP_MS]))


@pytest.fixture(scope="module")
def axis(a_small_echo):
    return np.array([a_small_echo.apex, a_small_echo.base]) - a_small_echo.sequence.index_to_lps[:3, 3]


def info(path, capsys):
    assert main(["info", str(path)]) == 0
    return json.loads(capsys.readouterr().out)


def sliced(path, axis, out):
    ends = ["--apex", *map(str, axis[0]), "--base", *map(str, axis[1])]
    assert main(["slice", str(path), "--out", str(out), "--slices", "7", *ends]) == 0
    return read_case(out)


def measured(path, out):
    assert main(["echo", str(path), "--out", str(out)]) == 0
    lv = json.loads((out / "measurements.json").read_bytes())["lv"]
    return lv["edv_ml"], lv["esv_ml"]


@pytest.mark.parametrize("form", FORMS)
def test_info_and_slice(echo, axis, tmp_path, tmp_path_factory, capsys, form):
    path, out = form(echo, tmp_path), tmp_path_factory.mktemp("out")
    described = info(path, capsys)
    assert (described["frames"], described["slices"]) == (2, 48)
    assert described["spacing_mm"] == pytest.approx(echo.spacing_mm, abs=1e-5)
    assert described["times_ms"] == (None if form in (volume_a_frame, ge_4dview) else pytest.approx([0, STEP_MS]))

    turn = np.diag([-1, -1, 1, 1] if form is qlab else [1.0] * 4)
    expected = sliced(clean(replace(echo, index_to_lps=turn @ echo.index_to_lps), out), axis @ turn[:3, :3], out / "a")
    case = sliced(path, axis @ turn[:3, :3], out / "b")
    np.testing.assert_allclose(case.images, expected.images.astype(int), atol=1)
    np.testing.assert_allclose(case.to_lps, expected.to_lps, atol=1e-3)


@pytest.mark.parametrize(("forms", "turn"), [((metaimage_in_metres, ge_4dview), 1), ((volume_a_frame, qlab), -1)])
def test_echo(echo, tmp_path_factory, forms, turn):
    echo = replace(echo, index_to_lps=echo.index_to_lps * [turn, turn, 1, 1])
    one, other = (measured(form(echo, tmp_path_factory.mktemp("in")), tmp_path_factory.mktemp("out")) for form in forms)
    assert one == pytest.approx(other, rel=0.005)


@pytest.mark.parametrize("name", ["a.vol", "IM1"])
def test_a_kretz_volume_is_sliced_where_the_heart_is(a_small_echo, tmp_path, capsys, name):
    sweep = Sweep(np.linspace(0.1, 1.1, 90), np.linspace(-0.6, 0.2, 90), np.arange(30, 80, 0.6), -4.0)
    items = kretz_items(a_small_echo.sequence, replace(sweep, phi=-sweep.phi))
    path = tmp_path / name
    path.write_bytes(kretz_bytes(items)) if name == "a.vol" else kretz_dataset(items).save_as(path)
    assert info(path, capsys)["spacing_mm"] == pytest.approx([0.6] * 3)
    case = sliced(path, [a_small_echo.apex, a_small_echo.base], tmp_path / "case")
    masks = mesh_masks(a_small_echo.heart, case.grid)[:1]
    assert case.images[masks == WALL].mean() > 2 * case.images[masks == CAVITY].mean()
    assert main(["echo", str(path), "--out", str(tmp_path / "out")]) == 1
    assert "single frame" in capsys.readouterr().err


def test_two_marks_on_the_ruler_give_an_export_its_scale(echo, tmp_path, capsys):
    (ge_4dview(echo, tmp_path) / "scale.txt").unlink()
    assert main(["info", str(tmp_path)]) == 1 and "cardiac4d scale" in capsys.readouterr().err
    assert main(["scale", str(tmp_path), "--picture", str(tmp_path / "ruler.png")]) == 0
    np.testing.assert_array_equal(Image.open(tmp_path / "ruler.png"), echo.voxels[0, 24])
    command = ["scale", str(tmp_path), "--ruler", "5", "10", "65", "90", "--distance", "20"]
    assert main(command) == 1 and "--interval" in capsys.readouterr().err
    assert main([*command, "--interval", "0.5"]) == 0
    assert main([*command, "--interval", "0.7"]) == 1 and "already holds" in capsys.readouterr().err
    assert info(tmp_path, capsys)["spacing_mm"] == [0.2, 0.2, 0.5]
