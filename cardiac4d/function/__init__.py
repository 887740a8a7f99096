"""Volumes, ejection fraction, mass and strain."""
