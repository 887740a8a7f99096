"""The beat as an MP4 video."""

import math
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from cardiac4d.results.export.findings import Findings
from cardiac4d.results.export.video_pictures import draw_beat
from cardiac4d.results.layout import VIDEO

_LEAST_S = 4  # the beat repeats for this long


def write(folder: Path, findings: Findings) -> None:
    pictures, times_ms = draw_beat(findings), findings.measurements.times_ms
    per_s = len(pictures) if times_ms is None else 1000 / np.diff(times_ms).mean()
    with (folder / VIDEO).open("wb") as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream("h264", Fraction(per_s).limit_denominator(100), {"preset": "veryfast"})
        codec = stream.codec_context
        (codec.width, codec.height), codec.pix_fmt = pictures[0].size, "yuv420p"
        for picture in pictures * math.ceil(_LEAST_S * per_s / len(pictures)):
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())
