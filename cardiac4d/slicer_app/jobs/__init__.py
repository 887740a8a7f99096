"""What the worker can be asked to do, one module a job, and what a job leaves in its folder.

Each module has `NEEDS`, and a `run` that takes its own empty folder, a progress callback, and the request's arguments
by name. The worker must be able to say which packages it lacks, so the engine is imported only inside `run`.
A job that the application may announce also has `LOADS`: the modules that are worth importing ahead of it.
"""

RESULTS = "results"  # a results folder, without its scene
IMAGES = "images.npz"  # the input as it was read, so that the application need not read it again
CASE = "case"  # a radial case that has just been cut

# What `NEEDS` is made of: the name on PyPI of each module that a job imports. An annotator need not install torch.
BASE = {
    "nibabel": "nibabel",
    "nrrd": "pynrrd",
    "numpy": "numpy",
    "PIL": "pillow",
    "pydicom": "pydicom",
    "scipy": "scipy",
    "SimpleITK": "SimpleITK",
    "vtkmodules": "vtk",
}
NETWORKS = {"safetensors": "safetensors", "torch": "torch"}
# Only some inputs and exports need these, so a job finds that it lacks one when it comes to import it.
OCCASIONAL = {"av": "av", "highdicom": "highdicom", "nibabel": "nibabel", "nrrd": "pynrrd"}
