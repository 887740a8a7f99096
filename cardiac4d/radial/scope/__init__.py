"""SCOPE-Net and its box detector: the ventricle in long-axis pictures, with nothing drawn."""
