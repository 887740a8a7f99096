"""Loading images into the scene: from the DICOM browser, Add Data, drag and drop, and Sample Data."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from cardiac4d.core.errors import Refusal
from cardiac4d.core.images import ImageSequence
from cardiac4d.io.image_archive import load_images
from cardiac4d.scene.images import LOADED_EVENT, add_loaded
from cardiac4d.scene.views import hide_results
from cardiac4d.slicer_app.jobs import IMAGES
from cardiac4d.slicer_app.worker import Message
from cardiac4d.slicer_app.worker_client import Job, WorkerClient


def readImages(files: Iterable[Path | str], series: str | None = None) -> ImageSequence:
    arguments = {"files": [str(Path(file).absolute()) for file in files], "series": series}
    return waitForImages("load", arguments, _("Reading the images"))


def waitForImages(job: str, arguments: Message, text: str) -> ImageSequence:
    """Slicer waits for a reader's answer, so this waits for the worker, with the window alive and a Cancel button."""
    dialog = qt.QProgressDialog(text, _("Cancel"), 0, 0, slicer.util.mainWindow())
    dialog.windowTitle, dialog.windowModality = "Cardiac4D", qt.Qt.ApplicationModal
    read: list[ImageSequence] = []
    client = WorkerClient()
    dialog.connect("canceled()", client.cancel)
    try:
        dialog.show()
        client.run(Job(job, lambda folder: arguments, lambda folder: read.append(load_images(folder / IMAGES))))
        client.wait()
    finally:
        client.close()
        dialog.close()
        dialog.deleteLater()
    return read[0]


def showImages(name: str, images: ImageSequence, *, inViews: bool = True) -> slicer.vtkMRMLScalarVolumeNode:
    volume = add_loaded(slicer.mrmlScene, name, images)
    if inViews:
        showVolume(volume)
    return volume


def showVolume(volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    hide_results(slicer.mrmlScene)  # or the last study's contours and numbers would pass for this one's
    slicer.util.setSliceViewerLayers(background=volume, fit=True, rotateToVolumePlane=True)
    slicer.util.resetSliceViews()
    sequences = slicer.modules.sequences
    if browser := sequences.logic().GetFirstBrowserNodeForProxyNode(volume):
        sequences.showSequenceBrowser(browser)
    slicer.mrmlScene.InvokeEvent(LOADED_EVENT)


def loadAndTell(
    name: str, files: Iterable[Path | str], series: str | None = None
) -> slicer.vtkMRMLScalarVolumeNode | None:
    """Any refusal or warning is shown in a box."""
    try:
        images = readImages(files, series)
    except Refusal as refusal:
        _tell([str(refusal)])
        return None
    volume = showImages(name, images)
    if images.warnings:
        _tell(images.warnings)
    return volume


def _tell(sentences: Iterable[str]) -> None:
    """Not `slicer.util.warningDisplay`, which would log a file's name and take it for markup."""
    box = qt.QMessageBox(slicer.util.mainWindow())
    box.objectName, box.windowTitle, box.icon = "Cardiac4DMessage", "Cardiac4D", qt.QMessageBox.Warning
    box.setTextFormat(qt.Qt.PlainText)
    box.setText("\n\n".join(sentences))
    box.setAttribute(qt.Qt.WA_DeleteOnClose)
    box.setModal(False)
    box.show()


@dataclass(frozen=True)
class Sample:
    """kind: as the phantom job takes it. module: the one that analyses it, and has its thumbnail among its icons."""

    kind: str
    name: str
    module: str

    def register(self) -> None:
        from SampleData import SampleDataLogic  # type: ignore[import-not-found]

        SampleDataLogic.registerCustomSampleDataSource(
            category="Cardiac4D",
            sampleName=self.name,
            uris=[],
            fileNames=[],
            customDownloader=self._onClicked,
            thumbnailFileName=str(
                Path(slicer.util.modulePath(self.module)).parent / "Resources" / "Icons" / f"{self.module}Phantom.png"
            ),
        )

    def load(self) -> None:
        """Show it, and open its module with it chosen."""
        volume = showImages(self.name, waitForImages("phantom", {"kind": self.kind}, _("Making the phantom")))
        browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(volume)
        slicer.util.selectModule(self.module)
        moduleWidget(self.module).choose(browser.GetMasterSequenceNode())

    def _onClicked(self, source: object) -> None:
        try:
            self.load()
        except Refusal as refusal:
            slicer.util.infoDisplay(str(refusal), "Cardiac4D")


def moduleWidget(name: str) -> ScriptedLoadableModuleWidget:
    """Of a module that has been opened. Reload replaces this one."""
    return getattr(slicer.modules, f"{name}Widget")
