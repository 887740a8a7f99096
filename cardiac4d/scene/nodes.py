"""Finding nodes in a scene."""

import slicer


def nodes_of(scene: slicer.vtkMRMLScene, class_name: str) -> list[slicer.vtkMRMLNode]:
    """As `slicer.util.getNodesByClass`, which ignores the scene that it is given."""
    return [scene.GetNthNodeByClass(index, class_name) for index in range(scene.GetNumberOfNodesByClass(class_name))]


def view_node(scene: slicer.vtkMRMLScene, class_name: str, layout_name: str) -> slicer.vtkMRMLNode:
    """The node of this class that belongs to a view, made if the view has never been shown."""
    node = scene.GetSingletonNode(layout_name, class_name)
    if node is None:
        node = getattr(slicer, class_name)()
        node.SetLayoutName(layout_name)
        node = scene.AddNode(node)
    return node
