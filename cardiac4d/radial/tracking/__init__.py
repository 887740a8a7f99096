"""Masks for every frame, from those that are drawn: B-splines in space and Fourier terms in time."""

from cardiac4d.radial.tracking.track import track_masks

__all__ = ["track_masks"]
