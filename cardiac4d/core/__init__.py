"""The types that every part shares."""

__version__ = "0.2.0"
