import pytest

from cardiac4d.io.boxes import read_boxes
from cardiac4d.io.feecho4d import read_cfg


@pytest.mark.parametrize(
    "text",
    [
        "name;x0;y0;x1;y1\r\na.png;40,5;30;150;190\r\n;;;;\r\n",
        "name\tx0\ty0\tx1\ty1\na.png\t40.5\t30\t150\t190",
        'sep=;\nBoxes, checked\n"Name";"X0";"Y0";"X1";"Y1"\n"a.png";40.5;30;150;190',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_boxes_file_is_read_as_spreadsheets_save_it(tmp_path, text, encoding):
    (tmp_path / "boxes.csv").write_bytes(text.encode(encoding))
    assert read_boxes(tmp_path / "boxes.csv", {"a.png"}) == ({"a.png": (40.5, 30, 150, 190)}, ())


@pytest.mark.parametrize("section", ["[Temporal]", " [ TEMPORAL ]", "[time]", ""])
def test_ed_and_es_are_read_however_their_section_is_typed(tmp_path, section):
    text = f"[Spacing]\nx_mm = 0.55\n  Y_mm: 0,5 ; measured\n{section}\ned_time = 2.0\nES_time = '1' # checked\n"
    (tmp_path / "a_info.cfg").write_text(text)
    info = read_cfg(tmp_path / "a_info.cfg")
    assert (info.pixel_mm, info.ed_frame, info.es_frame) == ((0.55, 0.5), 1, 0)


def test_a_cfg_from_powershell_is_read(tmp_path):
    (tmp_path / "a_info.cfg").write_text("[spacing]\nx_mm = 0.55\ny_mm = 0.5\n", "utf-16", newline="\r\n")
    assert read_cfg(tmp_path / "a_info.cfg").pixel_mm == (0.55, 0.5)
