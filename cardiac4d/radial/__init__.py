"""The echo method: radial slices, contours, tracking and the mesh fit."""
