"""Reports what Slicer would load each file in files/ and each exam in dicom/ with, and the order of its modules."""

import sys
from pathlib import Path

import slicer

sys.path.insert(0, str(Path(__file__).parent))
from driver import FOLDER, report

manager = slicer.app.ioManager()
readers = {path.name: manager.fileDescriptions(str(path)) for path in sorted((FOLDER / "files").iterdir())}
plugins = {}
if hasattr(slicer, "dicomDatabase"):
    from DICOMLib import DICOMUtils

    for exam in sorted((FOLDER / "dicom").iterdir()):
        with DICOMUtils.TemporaryDICOMDatabase(str(FOLDER / "database")) as database:
            DICOMUtils.importDicom(str(exam), database)
            series = sorted({database.seriesForFile(str(file)) for file in exam.iterdir()})
            found = DICOMUtils.getLoadablesFromFileLists([*map(database.filesForSeries, series)])[0]
            DICOMUtils.selectHighestConfidenceLoadables(found)
            plugins[exam.name] = sorted(
                [plugin.loadType, each.name, each.selected] for plugin in found for each in found[plugin]
            )
report({"readers": readers, "plugins": plugins, "modules": slicer.app.moduleManager().modulesNames()})
