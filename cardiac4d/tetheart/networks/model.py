"""TetHeart's networks put together."""

from cardiac4d.tetheart.config import Config
from cardiac4d.tetheart.networks.encoder import CLASSES, SliceEncoder
from cardiac4d.tetheart.networks.encoding import Encoding
from cardiac4d.tetheart.networks.motion import MotionHead
from cardiac4d.tetheart.networks.shape import ShapeHead


class TetHeart(Encoding):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.locator = SliceEncoder(config.locator_widths, CLASSES + 1)  # the last map is the slice's height
        self.shape = ShapeHead(config)
        self.motion = MotionHead(config)
        self.unshared = Encoding(config) if "sharing" in config.without else None

    @property
    def moving(self) -> Encoding:
        """What sees the frames that the heart is moved to: the very networks that saw the frame it was built from."""
        return self.unshared or self
