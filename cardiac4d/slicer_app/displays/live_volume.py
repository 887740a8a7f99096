"""The pictures that something else, such as SlicerOpenIGTLink, keeps putting into a volume node."""

import slicer

from cardiac4d.live.shot import Shot
from cardiac4d.scene.images import LPS_TO_RAS, index_to_ras, world_matrix


class VolumeWatch:
    """What the node holds at the start may be hours old, so only later pictures count."""

    def __init__(self, volume: slicer.vtkMRMLScalarVolumeNode) -> None:
        self._volume = volume
        self._seen = self._changed_at()

    def take(self, time_of_day_s: float) -> Shot | None:
        """A copy of the picture, where the views show it, if it is new."""
        changed_at = self._changed_at()
        if changed_at in (self._seen, None):
            return None
        self._seen = changed_at
        index_to_lps = LPS_TO_RAS @ world_matrix(self._volume.GetParentTransformNode()) @ index_to_ras(self._volume)
        return Shot(time_of_day_s, slicer.util.arrayFromVolume(self._volume).copy(), index_to_lps)

    def _changed_at(self) -> int | None:
        image = self._volume.GetImageData()
        return image.GetMTime() if image and image.GetPointData().GetScalars() else None
