"""Moved to core."""

from cardiac4d.core.measurements import HEIGHTS_CM, NO_CHOICES, WEIGHTS_KG, Choices  # noqa: F401
