import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.echo import read_echo

MATRIX = np.eye(4)
TURN = Rotation.from_rotvec([0.3, -0.2, 0.9]).as_matrix()
MATRIX[:3] = np.column_stack([TURN * (0.3, 0.4, 0.5), (5, -6, 7)])
ECHO = ImageSequence(np.random.default_rng(0).integers(0, 999, (6, 16, 17, 18), np.int16), MATRIX)


def written(path, *, mm=1.0, step=60.0, compressed=False):
    frames = [sitk.GetImageFromArray(voxels) for voxels in ECHO.voxels]
    for frame in frames:
        frame.SetSpacing(ECHO.spacing_mm / mm)
        frame.SetOrigin(MATRIX[:3, 3] / mm)
        frame.SetDirection(TURN.ravel())
    sitk.WriteImage(sitk.JoinSeries(frames, 0, step), path, compressed)
    return path


@pytest.mark.parametrize("name", ["a.mha", "a.mhd"])
@pytest.mark.parametrize("compressed", [False, True])
def test_what_itk_writes_is_read(assert_same, tmp_path, name, compressed):
    sequence = read_echo(written(tmp_path / name, compressed=compressed))
    assert_same(sequence, ECHO)
    assert sequence.times_ms == pytest.approx(60 * np.arange(6)) and not sequence.warnings


@pytest.mark.parametrize(("mm", "unit"), [(1e3, "metres"), (1e-3, "microns")])
def test_metres_microns_and_seconds_are_found_and_stated(assert_same, tmp_path, mm, unit):
    sequence = read_echo(written(tmp_path / "a.mha", mm=mm, step=0.06))
    assert_same(sequence, ECHO)
    assert sequence.times_ms == pytest.approx(60 * np.arange(6)) and f"in {unit}" in sequence.warnings[0]


def test_a_step_of_one_is_no_time(tmp_path):
    assert read_echo(written(tmp_path / "a.mha", step=1)).times_ms is None


def edited(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return path


def test_a_stated_unit_and_byte_order_are_obeyed(assert_same, tmp_path):
    path = edited(written(tmp_path / "a.mhd", mm=10), "MSB = False", "MSB = True\r\nDistanceUnits = cm")
    ECHO.voxels.astype(">i2").tofile(tmp_path / "a.raw")
    assert_same(read_echo(path), ECHO)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a.raw", "b.raw", "is missing"),
        ("a.raw", "LIST", "many files"),
        ("ElementSpacing", "Comment", "size of its voxels"),
        ("ElementType", "ElementNumberOfChannels = 3\nElementType", "several values"),
        ("18 17 16 6", "18 17 16 5", "damaged"),
        ("18 17 16 6", "4000 4000 4000 6", "past the limit"),
    ],
)
def test_a_broken_header_is_refused_by_its_cause(tmp_path, old, new, message):
    with pytest.raises(Refusal, match=message):
        read_echo(edited(written(tmp_path / "a.mhd"), old, new))
