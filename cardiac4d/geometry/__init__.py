"""Planes, meshes, tetrahedra and rasterising."""
