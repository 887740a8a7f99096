"""An annotator's work on a radial case: its state, its gestures and its files. It needs neither Slicer nor Qt.

A place is (frame, slice), from 0. Points on a slice are (u, v) millimetres, as in `radial.contours`.
"""
