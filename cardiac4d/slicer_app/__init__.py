"""What runs in or for the Slicer application: widgets, interactive displays, the annotation editor and the worker."""
