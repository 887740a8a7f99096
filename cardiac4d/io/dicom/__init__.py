"""Cines as DICOM MR files, classic or Enhanced, alone or within a whole exam."""

from cardiac4d.io.dicom.exam import Candidate, Exam, SeriesNote, open_exam
from cardiac4d.io.dicom.header import read_headers
from cardiac4d.io.dicom.write import write_dicom

__all__ = ["Candidate", "Exam", "SeriesNote", "open_exam", "read_headers", "write_dicom"]
