"""Cines as folders of classic DICOM MR files, which hold one image each."""

from cardiac4d.io.dicom.read import read_dicom
from cardiac4d.io.dicom.write import write_dicom

__all__ = ["read_dicom", "write_dicom"]
