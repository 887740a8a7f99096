"""How a picture was made, which sets a cine apart from the other scans of the same slice."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

_STATED = """
    ImageType FrameType ComplexImageComponent ScanningSequence SequenceVariant ScanOptions SequenceName
    PulseSequenceName MRAcquisitionType PhaseContrast InversionRecovery Tagging
"""
_FLOW = {"PCA", "M_PCA", "VELOCITY", "VELOCITY MAP", "FLOW_ENCODED", "VASCPC_GEMS"}
_NOT_MAGNITUDE = {"P", "R", "I", "PHASE", "PHASE MAP", "REAL", "IMAGINARY"}
_MAPS = {"T1 MAP", "T2 MAP", "T2_STAR MAP", "T1_MAP", "T2_MAP", "T2_STAR_MAP"}
_TOUCHES = re.compile(r"OSP|NONE|NORM|FIL|FM[\d_]*|")  # oversampling and filters, which change from slice to slice

# Descriptions are free text, so they only rank the stacks, and never rule one out.
_TAGGED = re.compile(r"\b(tag|grid|c?spamm|dense|senc)")
_OTHER_SCAN = re.compile(r"\b(perf|molli|shmolli|map|lge|psir|flow|venc|qflow|scout|survey|loc)")
_SHORT_AXIS = re.compile(r"\b(sax?|short|kurz\w*|ka|pa|ec)\b")
_OTHER_VIEW = re.compile(r"\b(ch|chamber|lax?|hla|vla|long|lvot|rvot|axial|tra|ax|cor|sag)\b")


@dataclass(frozen=True)
class Protocol:
    """signature: equal for the slices of one stack.

    unfit: why it cannot be a cine to measure, or "".
    unlikely: it is tagged, or described as another kind of scan.
    view: 1 if it is described as short-axis, -1 if as another view, else 0.
    """

    signature: tuple[str | bool, ...]
    flip_degrees: float
    unfit: str
    unlikely: bool
    view: int
    original: bool
    undistorted: bool

    def matches(self, other: "Protocol") -> bool:
        """A scanner lowers the flip angle a little to spare the patient heat; other scans have a far smaller one."""
        low, high = sorted((self.flip_degrees, other.flip_degrees))
        return self.signature == other.signature and (not low or high < 1.6 * low)


def protocol_of(text: Callable[[str], str], description: str, flip_degrees: float, ge_component: bool) -> Protocol:
    """text: gives an element by its keyword."""
    return _protocol(tuple(map(text, _STATED.split())), description, flip_degrees, ge_component)


@lru_cache(256)
def _protocol(values: tuple[str, ...], description: str, flip_degrees: float, ge_component: bool) -> Protocol:
    stated = dict(zip(_STATED.split(), values, strict=True))
    kind = stated["FrameType"] or stated["ImageType"]  # one Enhanced file can mix kinds of frame
    marks = "\\".join((kind, stated["ComplexImageComponent"], stated["ScanOptions"]))
    terms = {term.strip() for term in marks.split("\\")}
    name = stated["SequenceName"] or stated["PulseSequenceName"]
    if terms & _FLOW or stated["PhaseContrast"] == "YES" or re.search(r"_v\d", name):
        unfit = "flow images"
    elif terms & _MAPS:
        unfit = "a map of relaxation times"
    elif "IR" in stated["ScanningSequence"] or stated["InversionRecovery"] == "YES":
        unfit = "inversion recovery, as for late enhancement or T1 mapping"
    elif terms & _NOT_MAGNITUDE or ge_component:
        unfit = "phase images, or others that are not of the magnitude"
    else:
        unfit = ""
    words = re.sub(r"[\W\d_]+", " ", description.lower())
    tagged = stated["Tagging"] in ("GRID", "LINE") or _TAGGED.search(words)
    unlikely = bool(tagged or (_OTHER_SCAN.search(words) and "cine" not in words))  # as in "cine post perfusion"
    # The digits in a sequence's name count its segments, which change with the heart rate.
    sequence = re.sub(r"\d", "", name), stated["ScanningSequence"], stated["MRAcquisitionType"]
    return Protocol(
        signature=(_without_touches(kind), *sequence, _without_touches(stated["SequenceVariant"]), unfit, unlikely),
        flip_degrees=flip_degrees,
        unfit=unfit,
        unlikely=unlikely,
        view=bool(_SHORT_AXIS.search(words)) - bool(_OTHER_VIEW.search(words)),
        original=kind.startswith("ORIGINAL"),
        undistorted="ND" not in terms,  # Siemens can save a second copy with no distortion correction
    )


def _without_touches(terms: str) -> str:
    return "\\".join(term for term in map(str.strip, terms.split("\\")) if not _TOUCHES.fullmatch(term))
