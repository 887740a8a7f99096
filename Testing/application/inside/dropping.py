"""Drag and drop, and the series chooser, inside Slicer."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

import qt
import slicer
from driver import FOLDER, finish, open_module, run_steps, screenshot, settle, start, wait_until
from loaded import assert_shown, shown_volume, start_afresh, told

from cardiac4d.io.image_archive import load_images

AT_START = set(sys.modules)


def drop(*names, save_as=None):
    """Onto the window. Each dialog that comes up is answered as it stands, but for the choice of our own reader."""

    def answer():
        dialog = slicer.app.activeModalWidget()
        if dialog and not dialog.inherits("QProgressDialog"):
            if dialog.inherits("QInputDialog"):
                dialog.setTextValue("Load the folder as one cardiac sequence")
            elif save_as:
                dialog.grab().save(str(FOLDER / save_as))
            dialog.accept()

    data, user = qt.QMimeData(), qt.QTimer()
    data.setUrls([qt.QUrl.fromLocalFile(str(FOLDER / name)) for name in names])
    user.timeout.connect(answer)
    user.start(100)
    for kind, point in ((qt.QDragEnterEvent, qt.QPoint), (qt.QDropEvent, qt.QPointF)):
        event = kind(point(9, 9), qt.Qt.CopyAction, data, qt.Qt.LeftButton, qt.Qt.NoModifier)
        slicer.app.sendEvent(slicer.util.mainWindow(), event)
    settle()
    user.stop()
    assert told() == ""


def messages_of(name):
    """What Add Data would show, which it does not under --testing."""
    messages, properties = slicer.vtkMRMLMessageCollection(), {"fileName": str(FOLDER / name)}
    slicer.app.ioManager().loadNodes("Cardiac4DFile", properties, None, messages)
    return messages.GetAllMessagesAsString()


def step_start_up_imports_no_reader():
    assert "Cardiac4DImport" in AT_START
    assert not AT_START & {
        "cardiac4d.io.echo",
        "cardiac4d.io.dicom",
        "cardiac4d.slicer_app.widgets.result_panel",
        "scipy.sparse",
    }


def step_ordinary_files_keep_their_readers():
    for name in ("still.nii.gz", "still.mha", "field.nii", "frames/t0.nii", "exam/a/slice01_phase01.dcm"):
        readers = slicer.app.ioManager().fileDescriptions(str(FOLDER / name))
        assert "Volume" in readers and "Cardiac sequence" not in readers, name


def step_a_4d_nifti_is_a_timed_sequence():
    start_afresh(os.environ["CARDIAC4D_PYTHON"])  # which has nibabel
    drop("Zoë cine.nii.gz", save_as="add_data.png")
    assert_shown("cine")
    screenshot(FOLDER / "dropped_cine.png")


def step_a_file_that_is_cut_short_is_refused():
    start_afresh(os.environ["CARDIAC4D_PYTHON"])
    assert "cut short" in messages_of("cut.nii.gz") and shown_volume() is None


def step_a_qlab_export_with_no_suffix_and_no_uids_is_a_sequence():
    start_afresh()
    drop("IM_0001")
    assert_shown("echo")


def step_a_4d_metaimage_is_a_sequence():
    start_afresh()
    drop("beat.mha")
    assert_shown("echo", placed=False)


def step_a_kretz_file_is_a_volume_that_keeps_its_warning():
    start_afresh()
    assert "known length" in messages_of("a.vol")
    start_afresh()
    drop("a.vol")
    assert "known length" in assert_shown("kretz").warnings[0]
    screenshot(FOLDER / "dropped_kretz.png")


def step_a_folder_of_frames_is_a_sequence():
    start_afresh(os.environ["CARDIAC4D_PYTHON"])
    drop("frames")
    assert_shown("echo", placed=False)


def step_the_videos_of_an_export_load_once():
    start_afresh(os.environ["CARDIAC4D_PYTHON"])  # which has PyAV
    drop(*(f"export/video/time{number}.avi" for number in (2, 3, 4)))
    assert_shown("echo", placed=False)
    assert slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLSequenceNode") == 1


def step_cancel_loads_nothing():
    start_afresh()
    qt.QTimer.singleShot(0, lambda: slicer.app.activeModalWidget().findChild(qt.QPushButton).click())
    assert "cancelled" in messages_of("beat.mha") and shown_volume() is None


def step_the_series_are_offered_only_where_there_is_a_choice():
    start_afresh(os.environ["CARDIAC4D_PYTHON"])
    module = open_module()
    box = module.chooser.seriesBox
    for name, entries in (("exam/a", 0), ("exam", 3)):
        module.chooser.pathEdit.text = str(FOLDER / name)
        wait_until(lambda: not box.client.busy)
        assert (box.count, box.visible) == (entries, entries > 0)
    assert module.chooser.source().series is None and "<b>cine</b>, 4 slices, 6 frames" in box.itemText(2)
    box.currentIndex = 2
    assert module.chooser.source().series == "50"
    box.currentIndex = 1
    screenshot(FOLDER / "series.png")
    start(module)
    result = finish(module)
    assert result and "series 1" in result.name, module.runPanel.errorLabel.text
    module.chooser.pathEdit.text = str(FOLDER / "Zoë cine.nii.gz")
    assert not box.visible and module.chooser.source().series is None


def step_the_chosen_series_is_the_one_that_is_read():
    module = open_module()
    box = module.chooser.seriesBox
    module.chooser.pathEdit.text = str(FOLDER / "exam")
    wait_until(lambda: box.count)
    box.currentIndex = 2
    for path in (FOLDER / "exam" / "b").glob("*.dcm"):
        path.rename(FOLDER / path.name)
    try:
        start(module)
        assert finish(module) is None
        assert "no MR images in series 50" in module.runPanel.errorLabel.text
    finally:
        for path in FOLDER.glob("slice*.dcm"):
            path.rename(FOLDER / "exam" / "b" / path.name)


def step_fetal_radial_opens_every_form_by_its_path():
    start_afresh(os.environ["CARDIAC4D_PYTHON"])
    module, echo, kretz = (
        open_module("FetalRadial"),
        *(load_images(FOLDER / f"{name}.npz") for name in ("echo", "kretz")),
    )
    for name, expected in {"IM_0001": echo, "beat.mha": echo, "frames": echo, "export": echo, "a.vol": kretz}.items():
        module.chooser.pathEdit.text = str(FOLDER / name)
        module.open()
        wait_until(lambda: not module.flow.runPanel.client.busy)
        images = module.flow.study.volume
        assert (images.voxels == expected.voxels).all(), name
        assert abs(images.spacing_mm - expected.spacing_mm).max() < 1e-4, name


run_steps(globals())
