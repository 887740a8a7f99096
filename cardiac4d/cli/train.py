"""`cardiac4d train`: TetHeart's weights from labelled studies."""

import argparse
from pathlib import Path

from cardiac4d.cli.options import add_device, add_out
from cardiac4d.cli.terminal import terminal_progress
from cardiac4d.tetheart.config import CONFIGS, STEPS


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("train", help="train TetHeart; run it again to resume")
    parser.add_argument(
        "data",
        type=Path,
        nargs="*",
        metavar="DATA",
        help="folders of ACDC, M&Ms or M&Ms-2; none to use the cache as it is",
    )
    add_out(parser)
    parser.add_argument("--cache", type=Path, metavar="DIR", help="where the prepared studies go (default: in --out)")
    parser.add_argument("--config", choices=CONFIGS, default="compact", help="the networks' sizes")
    for stage, steps in STEPS.items():
        parser.add_argument(f"--{stage}-steps", type=int, default=steps, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    add_device(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    import torch

    from cardiac4d.device import choose_device
    from cardiac4d.tetheart.networks.model import TetHeart
    from cardiac4d.tetheart.training.train import train
    from cardiac4d.training.processes import is_leader, process_group, wait_for_all

    cache = arguments.cache or arguments.out / "cache"
    with process_group(choose_device(arguments.device)[0]) as device, terminal_progress() as progress:
        if arguments.data and is_leader():
            from cardiac4d.tetheart.training.prepare import prepare_cache

            prepare_cache(arguments.data, cache, progress)
        wait_for_all()
        torch.manual_seed(arguments.seed)
        model = TetHeart(CONFIGS[arguments.config]).to(device)
        steps = {stage: getattr(arguments, f"{stage}_steps") for stage in STEPS}
        train(model, cache, arguments.out / "checkpoints", steps, arguments.seed, progress)
        if is_leader():
            from cardiac4d.tetheart.weights import save_weights

            save_weights(model, arguments.out / "tetheart.safetensors")
