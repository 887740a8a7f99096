"""Cardiac image sequences to a beating 3D heart and its measurements."""

__version__ = "0.1.0"
