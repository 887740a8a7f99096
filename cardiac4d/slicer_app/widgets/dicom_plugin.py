"""The DICOM browser's plugin for cine MRI stacks, QLAB exports and Kretz volumes. It is imported as Slicer starts."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import slicer
from DICOMLib import DICOMLoadable, DICOMPlugin  # type: ignore[import-not-found]
from slicer.i18n import tr as _

from cardiac4d.core.errors import Refusal

_SURE = 1.1  # Slicer's own plugins go up to 1.05 for a cine, and SlicerHeart's to 0.9 for an echo
_OFFERED = 0.3  # under a plain volume's 0.5, so it is chosen only by hand
_MOST_ECHO_FILES = 200  # in a series; any more are 2D images


@dataclass
class _Stack:
    """The browser picks one loadable for each series, so a stack of many series needs as many, which load as one."""

    name: str
    series: str | None
    files: list[str]
    parts: list[DICOMLoadable] = field(default_factory=list)
    volume: slicer.vtkMRMLNode | None = None


class Cardiac4DPlugin(DICOMPlugin):
    def __init__(self) -> None:
        super().__init__()
        self.loadType = _("Cardiac sequence")

    def examineForImport(self, fileLists: list[list[str]]) -> list[DICOMLoadable]:
        fileLists = [files for files in fileLists if files]
        scans = [files for files in fileLists if self._value(files[0], "modality") in ("MR", "OT", "SC")]
        cines = [files for files in scans if self._couldBeCine(files[0])]
        echoes = [files for files in fileLists if self._value(files[0], "modality") in ("US", "")]
        return self._cines(cines) + self._echoes(echoes)

    def examine(self, fileLists: list[list[str]]) -> list[DICOMLoadable]:
        """Slicer asks again under this old name whenever the first answer was empty."""
        return []

    def load(self, loadable: DICOMLoadable) -> slicer.vtkMRMLNode | None:
        from cardiac4d.slicer_app.widgets.loading import loadAndTell

        stack = loadable.stack
        first = next((part for part in stack.parts if part.selected), loadable)
        if loadable is first or not loadable.selected:
            stack.volume = loadAndTell(stack.name, stack.files, stack.series)
            if stack.volume:
                self.addSeriesInSubjectHierarchy(loadable, stack.volume)
        return stack.volume

    def _cines(self, fileLists: list[list[str]]) -> list[DICOMLoadable]:
        if not fileLists:
            return []
        from cardiac4d.io.dicom import open_exam

        seriesOf = {Path(file).absolute(): (index, file) for index, files in enumerate(fileLists) for file in files}
        try:
            candidates = open_exam(seriesOf).candidates
        except Refusal:
            return []
        allFiles = [file for index, file in seriesOf.values()]  # a choice means the same only among the same files
        loadables, claimed = [], set[Path]()
        for candidate in candidates:
            sure = candidate.is_cardiac and claimed.isdisjoint(candidate.files)
            claimed.update(candidate.files)
            groups = defaultdict(list)
            for index, file in map(seriesOf.__getitem__, candidate.files):
                groups[index].append(file)
            name = f"{candidate.choice}: {candidate.description or self.loadType}"
            stack = _Stack(name, candidate.choice, allFiles)
            loadables += _loadables(stack, list(groups.values()), _SURE if sure else _OFFERED)
        return loadables

    def _echoes(self, fileLists: list[list[str]]) -> list[DICOMLoadable]:
        """Some scanners put every volume of an exam into one series."""
        loadables = []
        for files in (files for files in fileLists if len(files) <= _MOST_ECHO_FILES):
            from cardiac4d.io.ultrasound_dicom import holds_volume

            name = self.defaultSeriesNodeName(self._value(files[0], "seriesInstanceUID"))
            for file in files:
                if holds_volume(Path(file)):
                    loadables += _loadables(_Stack(name, None, [file]), [[file]], _SURE)
        return loadables

    def _couldBeCine(self, file: str) -> bool:
        """From a few elements of one file of a series, so that other exams are not parsed."""
        from pydicom.tag import Tag

        from cardiac4d.io.dicom import could_be_cardiac_cine

        def value(keyword: str) -> str:
            return slicer.dicomDatabase.fileValue(file, f"{Tag(keyword).group:04X},{Tag(keyword).element:04X}")

        return could_be_cardiac_cine(value)

    def _value(self, file: str, tag: str) -> str:
        return slicer.dicomDatabase.fileValue(file, self.tags[tag])


def _loadables(stack: _Stack, fileLists: list[list[str]], confidence: float) -> list[DICOMLoadable]:
    for number, files in enumerate(fileLists, 1):
        part = DICOMLoadable()
        part.files, part.stack, part.confidence, part.selected = files, stack, confidence, confidence == _SURE
        part.name = stack.name
        if len(fileLists) > 1:
            part.name = _("{name} (part {number} of {count})").format(
                name=part.name, number=number, count=len(fileLists)
            )
        part.tooltip = _("Loads whole, as one volume or sequence, for the TetHeart and FetalRadial modules.")
        stack.parts.append(part)
    return stack.parts
