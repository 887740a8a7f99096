"""Moved to core."""

from cardiac4d.core.measurements import Measurements  # noqa: F401
from cardiac4d.core.volume_curve import LEAST_BEAT  # noqa: F401
