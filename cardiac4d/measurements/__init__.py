"""Volumes, ejection fraction, mass, rates, strain and wall thickness."""
