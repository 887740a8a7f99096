"""Which beat stands for a run, and what its reader must be told."""

from collections.abc import Iterator
from typing import Any

from cardiac4d.core.errors import Doubt
from cardiac4d.live.beats import KEPT_FRAMES, Beat
from cardiac4d.live.session import Session, percentile

ESTIMATES = Doubt("The motion is seen only on the live slices and inferred elsewhere, so every figure is an estimate.")
_MOST_DROPPED = 0.1
_EF_SPREAD = 5  # points


def reported_beat(session: Session) -> Beat | None:
    """Of the last few whole beats, the one with the median EF. A short run that has none gives its extremes."""
    if beats := sorted(session.beats, key=lambda beat: beat.ventricle("lv").ef_percent):
        return beats[(len(beats) - 1) // 2]
    is_short = session.frames_processed - session.frames_missed <= KEPT_FRAMES
    return session.finder.extremes() if is_short else None


def run_entries(session: Session) -> dict[str, Any]:
    """For measurements.json."""
    feed = session.feed
    return {
        "frames_received": feed.frames_received,
        "frames_dropped": feed.frames_received - session.frames_processed,
        "frames_missed": session.frames_missed,
        "slices_late": feed.slices_late,
        "messages_malformed": feed.messages_malformed,
        "latency_ms": {"median": percentile(session.latencies_ms, 50), "p95": percentile(session.latencies_ms, 95)},
        "whole_beats": session.beat_efs_percent.total(),
    }


def beat_warnings(session: Session, beat: Beat) -> Iterator[str]:
    yield ESTIMATES
    if beat.length_ms is None:
        yield Doubt(
            "No whole beat was seen from one end-diastole to the next ejection, so the volumes are the largest and "
            "smallest that were seen, and the ejection fractions may be too low."
        )
        return
    if beat.has_few_frames:
        yield Doubt(f"The beat was seen in only {len(beat.moments)} frames, so its ejection fractions may be too low.")
    if beat.rate_bpm is None:
        yield "No heart rate is given, since the frames were too far apart or their time stamps are not true times."
    low, high = (percentile(session.beat_efs_percent, percent) or 0 for percent in (10, 90))
    ef_percent = beat.ventricle("lv").ef_percent
    if max(ef_percent - low, high - ef_percent) > _EF_SPREAD:
        yield Doubt(
            f"The LV ejection fraction varied from {low:.0f} to {high:.0f}% between beats; "
            "these figures are for a typical beat near the end, and beats.csv has them all."
        )
    frames_since = session.frames_processed - session.beats[-1].moments[-1].row
    if frames_since > KEPT_FRAMES:
        yield Doubt(f"The last {frames_since} frames held no whole beat, so these figures are from before them.")


def run_warnings(session: Session) -> Iterator[str]:
    feed, processed = session.feed, session.frames_processed
    if session.frames_missed == processed:
        yield (
            "Every slice missed the heart; check that the slices are in the stack's patient coordinates, "
            "and that each message says rightly whether it is in RAS or LPS."
        )
    elif session.frames_missed:
        yield f"In {session.frames_missed} of {processed} frames the slices missed the heart, so these have no volumes."
    if (dropped := feed.frames_received - processed) > _MOST_DROPPED * feed.frames_received:
        yield f"{dropped} of {feed.frames_received} frames came too fast or too late, and were dropped."
    if feed.messages_malformed:
        yield f"Malformed messages were skipped: {feed.messages_malformed}."
    if feed.recorder and feed.recorder.failure:
        yield feed.recorder.failure
