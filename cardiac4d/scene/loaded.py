"""Images that the user has loaded, as nodes that are on show and remember what their files said."""

import slicer
from vtkmodules.vtkCommonCore import vtkCommand

from cardiac4d.core.images import ImageSequence
from cardiac4d.scene.images import add_images, add_volume, keep_details, style_images
from cardiac4d.scene.timeline import Timeline

LOADED_EVENT = vtkCommand.UserEvent + 4404  # of the scene, once the views show a newly loaded study


def add_loaded(scene: slicer.vtkMRMLScene, name: str, images: ImageSequence) -> slicer.vtkMRMLScalarVolumeNode:
    """Gives the volume to show: the only frame, or the one that plays a new sequence."""
    name = scene.GenerateUniqueName(name)
    if images.frames == 1:
        volume = add_volume(scene, name, images)
        keep_details(volume, images, volume)
    else:
        timeline = Timeline(images.frames, images.times_ms)
        sequence = add_images(scene, name, images, timeline)
        browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", f"{name} browser")
        browser.SetPlaybackRateFps(timeline.frames_per_second)
        browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
        volume = browser.GetProxyNode(sequence)
        keep_details(sequence, images, browser)
    volume.CreateDefaultDisplayNodes()
    style_images(volume, images)
    return volume
