"""The Qt pieces that the Slicer modules share. They run only inside the application."""
