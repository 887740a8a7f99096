"""MRI: our motion from ED to ES beside the registrations'."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cardiac4d.core.heart import BeatingHeart
from cardiac4d.core.images import ImageSequence
from cardiac4d.evaluation.baselines.registration import REGISTRATIONS, Registration, move_to_es
from cardiac4d.evaluation.keyframes import score_keyframes


def compare_keyframes(folder: Path, reconstruct: Callable[[ImageSequence], BeatingHeart]) -> dict[str, float]:
    """`score_keyframes` and CPU seconds, as "method: figure". Our time includes building the ED meshes."""
    ours: list[BeatingHeart] = []

    def build(cine: ImageSequence) -> BeatingHeart:
        ours.append(reconstruct(cine))
        return ours[0]

    def move(register: Registration, cine: ImageSequence) -> BeatingHeart:
        return move_to_es(ours[0], cine, register)

    methods = {"ours": build} | {name: partial(move, register) for name, register in REGISTRATIONS.items()}
    return {f"{name}: {key}": value for name, run in methods.items() for key, value in _timed(folder, run).items()}


def _timed(folder: Path, method: Callable[[ImageSequence], BeatingHeart]) -> dict[str, float]:
    seconds = {}

    def run(cine: ImageSequence) -> BeatingHeart:
        started = time.process_time()
        heart = method(cine)
        seconds["cpu_s"] = time.process_time() - started
        return heart

    return score_keyframes(folder, run) | seconds
