"""What `cardiac4d evaluate` runs for each trial and kind of data. The docstrings are its help."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac4d.core.errors import Refusal
from cardiac4d.core.progress import Progress

if TYPE_CHECKING:
    from cardiac4d.core.radial_case import RadialCase
    from cardiac4d.radial.scope.segmenter import Segmenter
    from cardiac4d.tetheart.tracker import Tracker


def accuracy(arguments: Namespace, progress: Progress) -> dict:
    from cardiac4d.evaluation.echo import score_trials
    from cardiac4d.evaluation.echo_phantoms import score_phantoms
    from cardiac4d.evaluation.sunnybrook import find_cines, score_cine
    from cardiac4d.io.camus import is_camus

    if arguments.echo_phantoms:
        return score_phantoms(arguments.echo_phantoms, progress)
    if case := _case(arguments):
        return score_trials(case, arguments.polish)
    if arguments.polish:
        raise Refusal("--polish is scored only on a radial case; leave it out.")
    if any(map(is_camus, _folders(arguments))):
        return _echo_network(arguments, progress)
    if cines := find_cines(arguments.data):
        return _each_heart(cines, score_cine, arguments, progress)
    from cardiac4d.evaluation.keyframes import score_keyframes

    return _each_heart(_studies(arguments), score_keyframes, arguments, progress)


def _live(arguments: Namespace, progress: Progress) -> dict:
    """MRI: the live path under tilts, breaths and the like; on Sunnybrook, beside the whole stack"""
    from cardiac4d.evaluation.live_accuracy import score_replay, score_rooms
    from cardiac4d.evaluation.metrics import by_study
    from cardiac4d.evaluation.sunnybrook import find_cines
    from cardiac4d.io.cine import read_cine

    if cines := find_cines(_folders(arguments)):
        tracker = _tracker(arguments)
        return by_study(cines, lambda study: score_replay(read_cine(study / "dicom"), tracker), progress)
    return score_rooms(_studies(arguments), _tracker(arguments), progress)


def _baselines(arguments: Namespace, progress: Progress) -> dict:
    """either method beside those that its paper compares with"""
    if arguments.echo_phantoms:
        from cardiac4d.evaluation.baselines.echo import compare_phantoms

        return compare_phantoms(arguments.echo_phantoms, progress)
    if case := _case(arguments):
        from cardiac4d.evaluation.baselines.echo import compare_case

        return compare_case(case, progress)
    from cardiac4d.evaluation.baselines.mri import compare_keyframes

    return _each_heart(_studies(arguments), compare_keyframes, arguments, progress)


def _echo_network(arguments: Namespace, progress: Progress) -> dict:
    """SCOPE-Net on CAMUS, labelled radial cases, labelled 3D echo or echo phantoms"""
    from cardiac4d.evaluation.scope import score_network, score_network_on_phantoms

    if arguments.echo_phantoms:
        return score_network_on_phantoms(arguments.echo_phantoms, _segmenter(arguments), progress)
    return score_network(_only_folder(arguments), _segmenter(arguments), progress)


def _quality(arguments: Namespace, progress: Progress) -> dict:
    """MRI: how often sound and spoilt studies are refused, warned of or wrong"""
    from cardiac4d.evaluation.quality import count_outcomes

    return count_outcomes(_studies(arguments), _tracker(arguments), progress)


def _wall(arguments: Namespace, progress: Progress) -> dict:
    """no DATA: strain and wall thickness against the phantoms' formulae"""
    from cardiac4d.evaluation.wall import score_walls

    _no_data(arguments)
    return score_walls(_tracker(arguments), progress)


def _breath_holds(arguments: Namespace, progress: Progress) -> dict:
    """no DATA: what aligning the slices gains on the MRI phantom"""
    from cardiac4d.evaluation.breath_holds import score_breath_holds

    _no_data(arguments)
    return score_breath_holds(_tracker(arguments), progress)


def _no_heart(arguments: Namespace, progress: Progress) -> dict:
    """no DATA: how often SCOPE-Net outlines a ventricle where there is none"""
    from cardiac4d.evaluation.no_heart import count_finds

    _no_data(arguments)
    return count_finds(_segmenter(arguments), progress)


TRIALS = {
    "live": _live,
    "baselines": _baselines,
    "echo-network": _echo_network,
    "quality": _quality,
    "wall": _wall,
    "breath-holds": _breath_holds,
    "no-heart": _no_heart,
}


def _each_heart(studies: list[Path], score: Callable[..., dict], arguments: Namespace, progress: Progress) -> dict:
    from cardiac4d.cmr import find_heart
    from cardiac4d.evaluation.metrics import by_study

    reconstruct = partial(find_heart, _tracker(arguments), slices=arguments.slices, refine=arguments.refine)
    return by_study(studies, lambda study: score(study, reconstruct), progress)


def _folders(arguments: Namespace) -> list[Path]:
    if not arguments.data:
        raise Refusal("There are no studies to evaluate; give their folder as DATA.")
    return arguments.data


def _only_folder(arguments: Namespace) -> Path:
    if len(_folders(arguments)) > 1:
        raise Refusal("Echo is evaluated a folder at a time; give only one.")
    return arguments.data[0]


def _no_data(arguments: Namespace) -> None:
    if arguments.data or arguments.echo_phantoms:
        raise Refusal(f"The trial {arguments.trial[0]} makes its own images; give it none.")


def _studies(arguments: Namespace) -> list[Path]:
    from cardiac4d.tetheart.training.layouts import find_studies

    folders = _folders(arguments)
    return [study for folder in folders for study in find_studies(folder, "all" if arguments.all else "validation")]


def _case(arguments: Namespace) -> "RadialCase | None":
    from cardiac4d.io.feecho4d import is_case, read_case

    return read_case(_only_folder(arguments)) if any(map(is_case, arguments.data)) else None


def _tracker(arguments: Namespace) -> "Tracker":
    from cardiac4d.tetheart.tracker import Tracker

    return Tracker(arguments.weights, arguments.device)


def _segmenter(arguments: Namespace) -> "Segmenter":
    from cardiac4d.radial.scope.segmenter import Segmenter

    return Segmenter(arguments.weights, arguments.device)
