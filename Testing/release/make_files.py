"""Makes 0.1.0.tar.xz from the phantoms. Run it with release 0.1.0 (commit c1a03c8) on the path, never a later one.

The phantoms' true hearts, coarsened to keep the archive small, stand in for the methods.
"""

import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from cardiac4d.doubt import Doubt
from cardiac4d.function.choices import Choices
from cardiac4d.live.shot import Shot
from cardiac4d.radial.annotation.annotation import Annotation
from cardiac4d.radial.annotation.marks import Mark
from cardiac4d.radial.annotation.sketch import Sketch
from scipy.spatial import KDTree
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkDecimatePro

import cardiac4d.echo
import cardiac4d.results.write
from cardiac4d.cmr import run_cmr
from cardiac4d.geometry.rasterise import label_image
from cardiac4d.io.feecho4d import write_case
from cardiac4d.live.recording import Recorder
from cardiac4d.phantom.cmr import cmr_phantom
from cardiac4d.phantom.echo import echo_phantom
from cardiac4d.scene.models import surfaces


def coarse(heart):
    meshes = {}
    for key, mesh in heart.meshes.items():
        decimation = vtkDecimatePro()
        decimation.SetInputData(next(surfaces(mesh)))
        decimation.SetTargetReduction(0.85)
        decimation.PreserveTopologyOn()
        decimation.Update()
        surface = decimation.GetOutput()
        kept = KDTree(mesh.points[0]).query(vtk_to_numpy(surface.GetPoints().GetData()) * (-1, -1, 1))[1]
        triangles = vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3).copy()
        meshes[key] = replace(mesh, points=mesh.points[:, kept], triangles=triangles)
    return replace(heart, meshes=meshes)


def few_greys(images):
    return replace(images, voxels=(images.voxels * (31 / images.voxels.max())).astype(np.uint8))


def write_cmr(out):
    phantom = cmr_phantom(frames=4, size=(36, 40), pixel_mm=4.5)
    cine, heart = few_greys(phantom.sequence), coarse(phantom.heart)
    labels = {1: label_image(heart, cine.index_to_lps, cine.voxels.shape[1:])[1]}
    heart = replace(heart, from_short_axis=True, given_labels=labels, warnings=(Doubt("A doubt.", ["rv"]),))
    tracker = SimpleNamespace(reconstruct=lambda *_, **__: heart, device_description="CPU", weights_description={})
    run_cmr(cine, out, tracker=tracker, choices=Choices(es_frame=2, height_cm=180, weight_kg=80))


def write_echo(out, annotated):
    phantom = echo_phantom(frames=2, voxels=32, pixels=63, slices=13, shadows=0)
    case = phantom.case()
    case = replace(case, images=case.images & 0xE0)
    cardiac4d.echo.reconstruct = lambda *_: (coarse(phantom.heart), case.masks)
    cardiac4d.echo.run_echo(case, out)

    write_case(replace(case, masks=None, drawn=np.zeros_like(case.drawn), ed_frame=None, es_frame=None), annotated)
    annotation = Annotation(annotated)
    marks = {0: None, 3: None, 6: Mark(0.1, "0" * 64, accepted=True), 9: Mark(0.2, "0" * 64)}
    for frame in (0, 1):
        for index, mark in marks.items():
            annotation.put((frame, index), Sketch.traced(case.masks[frame, index], case.grid, borders=True), mark)
    annotation.mark(0, 1)
    annotation.save()


def write_recording(path):
    cine = few_greys(cmr_phantom(frames=6, size=(80, 88), pixel_mm=2.2).sequence)
    recorder, plane = Recorder(path, replace(cine, voxels=cine.voxels[:1], times_ms=None)), cine.index_to_lps.copy()
    plane[:, 3] += 5 * plane[:, 2]
    for frame in range(14):
        recorder.write(Shot(0.15 * frame, cine.voxels[frame % 6, 5:6], plane))
    recorder.close()


if __name__ == "__main__":
    cardiac4d.results.write.write_report = lambda path, *_: path.write_text("Large, and never read back.")
    with tempfile.TemporaryDirectory() as name, tarfile.open(Path(__file__).with_name("0.1.0.tar.xz"), "w:xz") as tar:
        write_cmr(Path(name, "cmr"))
        write_echo(Path(name, "echo"), Path(name, "annotation"))
        write_recording(Path(name, "run.c4dlive"))
        tar.add(name, ".")
