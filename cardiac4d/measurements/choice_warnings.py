"""Moved to core."""

from cardiac4d.core.volume_curve import EF_TOLERANCE  # noqa: F401
from cardiac4d.measurements.checks.choices import choice_warnings  # noqa: F401
