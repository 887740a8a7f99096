"""What the scripts that load images inside Slicer share."""

import numpy as np
import qt
import slicer
from driver import FOLDER, settle

from cardiac4d.io.image_archive import load_images
from cardiac4d.scene.images import images_from_node
from cardiac4d.slicer_app.worker_client import INTERPRETER_SETTING


def start_afresh(interpreter=""):
    """An empty scene, and by default a worker that has only what Slicer bundles."""
    slicer.mrmlScene.Clear()
    qt.QSettings().setValue(INTERPRETER_SETTING, interpreter)


def shown_volume():
    return slicer.app.layoutManager().sliceWidget("Red").sliceLogic().GetBackgroundLayer().GetVolumeNode()


def assert_shown(name, *, placed=True):
    images, expected = images_from_node(shown_volume()), load_images(FOLDER / f"{name}.npz")
    np.testing.assert_array_equal(images.voxels, expected.voxels)
    if placed:
        np.testing.assert_allclose(images.index_to_lps, expected.index_to_lps, atol=1e-3)
        assert expected.times_ms is None or np.allclose(images.times_ms, expected.times_ms, atol=0.01)
    return images


def told():
    """The text of the message boxes that are up, which are then closed."""
    boxes = [box for box in slicer.util.mainWindow().findChildren(qt.QMessageBox, "Cardiac4DMessage") if box.visible]
    text = " ".join(box.text for box in boxes)
    for box in boxes:
        box.close()
    settle()
    return text
