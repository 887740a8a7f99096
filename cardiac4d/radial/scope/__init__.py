"""SCOPE-Net and its box detector: the ventricle in long-axis images, with nothing drawn."""
