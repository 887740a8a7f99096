"""The phantoms in Slicer's Sample Data. They are made on the spot, so nothing is downloaded."""

from dataclasses import dataclass
from pathlib import Path

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from cardiac4d.core.errors import Refusal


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
        from cardiac4d.slicer_app.widgets.loading import showImages, waitForImages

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
