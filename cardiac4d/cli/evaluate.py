"""`cardiac4d evaluate`: the accuracy figures of the docs."""

import argparse
import json
from pathlib import Path
from statistics import fmean

from cardiac4d.cli.options import add_device, add_polish, add_tracking, positive_integer
from cardiac4d.cli.terminal import terminal_progress
from cardiac4d.errors import Refusal


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("evaluate", help="measure either method's accuracy on labelled studies, as JSON")
    data = parser.add_mutually_exclusive_group(required=True)
    data.add_argument(
        "data",
        type=Path,
        nargs="?",
        metavar="DATA",
        help="a folder of ACDC, M&Ms, M&Ms-2 or Sunnybrook studies, of CAMUS, or one radial echo case",
    )
    data.add_argument("--echo-phantoms", type=positive_integer, nargs="+", metavar="SEED", help="echo phantoms instead")
    parser.add_argument("--all", action="store_true", help="take every study, not only the validation split")
    parser.add_argument(
        "--echo-network", action="store_true", help="score SCOPE-Net on labelled radial cases or 3D echo volumes"
    )
    parser.add_argument("--live", action="store_true", help="score the live path under tilts, breaths and the like")
    parser.add_argument("--baselines", action="store_true", help="score the methods that the papers compare with too")
    add_tracking(parser)
    add_polish(parser)
    add_device(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cardiac4d.io.camus import is_camus
    from cardiac4d.io.feecho4d import is_case, read_case

    if arguments.baselines:
        figures = _score_baselines(arguments)
    elif arguments.echo_phantoms:
        from cardiac4d.evaluation.echo_phantoms import score_phantoms

        with terminal_progress() as progress:
            figures = score_phantoms(arguments.echo_phantoms, progress)
    elif arguments.echo_network or is_camus(arguments.data):
        from cardiac4d.evaluation.scope import score_network
        from cardiac4d.radial.scope.segmenter import Segmenter

        with terminal_progress() as progress:
            figures = score_network(arguments.data, Segmenter(arguments.weights, arguments.device), progress)
    elif is_case(arguments.data):
        from cardiac4d.evaluation.echo import score_trials

        figures = score_trials(read_case(arguments.data), arguments.polish)
    else:
        figures = _score_cmr(arguments)
    print(json.dumps(figures, indent=2))


def _score_baselines(arguments: argparse.Namespace) -> dict:
    from cardiac4d.io.feecho4d import is_case, read_case

    if arguments.live or arguments.echo_network or arguments.polish:
        raise Refusal("There are no baselines for --live, --echo-network or --polish; leave out that option.")
    if not arguments.echo_phantoms and not is_case(arguments.data):
        return _score_cmr(arguments)
    from cardiac4d.evaluation.baselines.echo import compare_case, compare_phantoms

    with terminal_progress() as progress:
        if arguments.echo_phantoms:
            return compare_phantoms(arguments.echo_phantoms, progress)
        return compare_case(read_case(arguments.data), progress)


def _score_cmr(arguments: argparse.Namespace) -> dict:
    from cardiac4d.cmr import find_heart
    from cardiac4d.evaluation.baselines.mri import compare_keyframes
    from cardiac4d.evaluation.keyframes import score_keyframes
    from cardiac4d.evaluation.live_accuracy import score_rooms
    from cardiac4d.evaluation.sunnybrook import find_cines, score_cine
    from cardiac4d.tetheart.tracker import Tracker
    from cardiac4d.tetheart.training.layouts import find_studies

    if not (arguments.live or arguments.baselines) and (studies := find_cines(arguments.data)):
        score = score_cine
    else:
        score = compare_keyframes if arguments.baselines else score_keyframes
        studies = find_studies(arguments.data, "all" if arguments.all else "validation")
    tracker = Tracker(arguments.weights, arguments.device)
    figures = {}
    with terminal_progress() as progress:
        if arguments.live:
            return score_rooms(studies, tracker, progress)
        for done, study in enumerate(studies):
            progress(done / len(studies), "Evaluating")
            figures[study.name] = score(
                study, lambda cine: find_heart(tracker, cine, arguments.slices, arguments.refine)
            )
    means = {name: fmean(study[name] for study in figures.values()) for name in figures[studies[0].name]}
    return {"studies": figures, "count": len(figures), "mean": means}
