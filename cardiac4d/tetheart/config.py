"""The two sizes of TetHeart: the compact one that ships trained, and the paper's."""

from dataclasses import dataclass, field

OVERVIEW_PIXEL_MM = 4.0  # of the images in which the locator looks for the heart
PARTS = ("position", "image-query", "sharing", "distillation")  # of the paper's method, which an ablation may leave out


@dataclass(frozen=True)
class Config:
    """Sizes of the networks. Grids count cells along (z, y, x) of view space, which is about 150 mm wide."""

    image_size: int = 96
    locator_widths: tuple[int, ...] = (16, 32, 48, 64)
    encoder_widths: tuple[int, ...] = (32, 64, 96, 160)
    segmenter: bool = True  # of the encoder's widths; weights of version 1 have none
    feature_level: int = 1  # the level of the 2D encoder whose features the assembler takes
    volume_grid: tuple[int, int, int] = (12, 24, 24)
    volume_widths: tuple[int, ...] = (32, 48, 64)
    heads: int = 4
    key_width: int = 4
    nearest_slices: int = 3
    nearest_window: int = 3  # the paper's 9 nearest positions
    shape_grid: tuple[int, int, int] = (32, 56, 56)
    motion_grid: tuple[int, int, int] = (16, 22, 22)
    graph_width: int = 48
    graph_layers: int = 2
    motion_steps: int = 3
    least_certainty: float = 0.84  # of the encoder, for a heart: below what its sound training studies give
    margins: dict[str, dict[str, tuple[float, float]]] = field(default_factory=dict)  # for "stack", and few "slices"
    without: tuple[str, ...] = ()  # some of PARTS


CONFIGS = {
    "compact": Config(),
    "paper": Config(
        image_size=128,
        feature_level=0,
        volume_grid=(80, 128, 128),
        volume_widths=(32, 64, 128, 256, 320),
        heads=8,
        shape_grid=(128, 128, 128),
        motion_grid=(128, 128, 128),
        graph_width=128,
        graph_layers=3,
        motion_steps=2,
    ),
}

# The training steps of the shipped weights, by stage.
STEPS = {"encoder": 24000, "segmenter": 7500, "locator": 4000, "shape": 600, "motion": 15000}
SLICE_STAGES = ("encoder", "segmenter", "locator")  # each trains the network of its name, and nothing else
