"""Cines as DICOM MR files, classic or Enhanced, alone or within a whole exam."""

from cardiac4d.io.dicom.exam import Candidate, Exam, SeriesNote, open_exam
from cardiac4d.io.dicom.header import read_headers
from cardiac4d.io.dicom.images import CINE_KEYWORDS, could_be_cardiac_cine
from cardiac4d.io.dicom.write import write_dicom

__all__ = [
    "CINE_KEYWORDS",
    "Candidate",
    "Exam",
    "SeriesNote",
    "could_be_cardiac_cine",
    "open_exam",
    "read_headers",
    "write_dicom",
]
