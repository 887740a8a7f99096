"""Graph-harmonic deformation: one template, bent by its Laplacian's eigenvectors to fit a frame's radial masks.

Positions are in the radial case's own millimetres, (u cos a, u sin a, v), until `fit` places them in the patient.
"""
