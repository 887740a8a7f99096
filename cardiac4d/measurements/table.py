"""Moved to core."""

from cardiac4d.core.table import with_indexed  # noqa: F401
