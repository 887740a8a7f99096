"""A hidden module that lets Slicer load cines and echoes. It imports the engine only when a file comes."""

import sys
import time
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule
from vtkmodules.vtkCommonCore import vtkCommand

# The packaged extension has the engine beside this file; a checkout has it one folder up.
if (Path(__file__).resolve().parents[1] / "cardiac4d").is_dir():
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cardiac4d.core.errors import Refusal

_CONFIDENCE = 0.7  # Slicer's own readers give 0.5, and 0.01 more for each letter of the suffix
_OFFERED = 0.1  # under every other reader, so it is chosen only by hand
_SAME_DROP_S = 2


class Cardiac4DImport(ScriptedLoadableModule):
    def __init__(self, parent: slicer.qSlicerScriptedLoadableModule) -> None:
        super().__init__(parent)
        parent.title = _("Cardiac4D import")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Cardiac")]
        # None of our modules declares dependencies. They would change the order in which Slicer loads its own, and
        # that order decides which reader is the default for a file that two can open, such as a scene bundle.
        parent.contributors = [_("The Cardiac4D contributors")]
        parent.helpText = _("Loads cine MRI and 3D or 4D echo, from the DICOM browser or by drag and drop.")
        parent.hidden = True
        try:
            from cardiac4d.slicer_app.widgets.dicom_plugin import Cardiac4DPlugin
        except ModuleNotFoundError:  # this Slicer was built without DICOM
            return
        slicer.modules.dicomPlugins = getattr(slicer.modules, "dicomPlugins", {})
        slicer.modules.dicomPlugins["Cardiac4DPlugin"] = Cardiac4DPlugin


class Cardiac4DImportFileReader:
    """Slicer finds this class and the next by their names."""

    def __init__(self, parent: slicer.qSlicerScriptedFileReader) -> None:
        self.parent = parent
        self._export: tuple[Path, bool, float] | None = None  # the last 4DView export, whether it loaded, and when

    def description(self) -> str:
        return _("Cardiac sequence")

    def fileType(self) -> str:
        return "Cardiac4DFile"

    def extensions(self) -> list[str]:
        return [self.description() + " (*.nii *.nii.gz *.mha *.mhd *.vol *.v00 *.dcm *.avi)"]

    def canLoadFile(self, path: str) -> bool:
        from cardiac4d.io.study import is_droppable_file

        return is_droppable_file(Path(path))

    def canLoadFileConfidence(self, path: str) -> float:
        from cardiac4d.io.volumes import is_slow_series

        if not self.canLoadFile(path):
            return 0.0
        return _OFFERED if is_slow_series(Path(path)) else _CONFIDENCE

    def load(self, properties: dict) -> bool:
        """Each video of a 4DView export stands for all of them, and users drop them all."""
        path = Path(properties["fileName"])
        if path.suffix.lower() != ".avi":
            return self._load(path, properties)
        if self._export and self._export[0] == path.parent and time.monotonic() < self._export[2] + _SAME_DROP_S:
            loaded = self._export[1]
        else:
            export = path.parents[path.parent.name.lower() == "video"]
            loaded = self._load(path, properties | {"name": export.name})
        self._export = path.parent, loaded, time.monotonic()
        return loaded

    def _load(self, path: Path, properties: dict) -> bool:
        from cardiac4d.slicer_app.logic import ChosenInput
        from cardiac4d.slicer_app.widgets.loading import readImages, showImages

        messages = self.parent.userMessages()
        try:
            images = readImages([path])
        except Refusal as refusal:
            messages.AddMessage(vtkCommand.ErrorEvent, str(refusal))
            return False
        for warning in images.warnings:
            messages.AddMessage(vtkCommand.WarningEvent, warning)
        volume = showImages(
            properties.get("name") or ChosenInput(path).name, images, inViews=properties.get("show", True)
        )
        self.parent.loadedNodes = [volume.GetID()]
        return True


class Cardiac4DImportFileDialog:
    """For a dropped folder."""

    def __init__(self, parent: slicer.qSlicerFileDialog) -> None:
        self.parent = parent
        parent.fileType = "Cardiac4DFolder"
        parent.description = _("Load the folder as one cardiac sequence")
        parent.action = slicer.qSlicerFileDialog.Read
        self._folders: list[Path] = []

    def execDialog(self) -> bool:
        return False

    def isMimeDataAccepted(self) -> None:
        from cardiac4d.io.study import is_droppable_folder

        self._folders = [Path(url.toLocalFile()) for url in self.parent.mimeData().urls() if url.isLocalFile()]
        self.parent.acceptMimeData(bool(self._folders) and all(map(is_droppable_folder, self._folders)))

    def dropEvent(self) -> None:
        from cardiac4d.slicer_app.widgets.loading import loadAndTell

        folders = self._folders  # later, since the file manager that they came from waits for the drop to end
        qt.QTimer.singleShot(0, lambda: [loadAndTell(folder.name, [folder]) for folder in folders])
