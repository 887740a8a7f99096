"""`cardiac4d scale`: a 4DView export's scale.txt, from its ruler."""

import argparse
import sys
from pathlib import Path

from cardiac4d.core.errors import Refusal


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("scale", help="write a 4DView export's scale.txt from two marks on its ruler")
    parser.add_argument("input", type=Path, metavar="EXPORT", help="the export's folder")
    parser.add_argument("--picture", type=Path, metavar="PNG", help="save a picture in which to find the marks")
    parser.add_argument(
        "--ruler", type=float, nargs=4, metavar=("X0", "Y0", "X1", "Y1"), help="the two marks, in the picture's pixels"
    )
    parser.add_argument("--distance", type=float, metavar="MM", help="between the two marks")
    parser.add_argument("--interval", type=float, metavar="MM", help="between slices, as set in 4DView for the export")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from PIL import Image

    from cardiac4d.io.ge_4dview import is_4dview, ruler_picture, scale_file
    from cardiac4d.io.ge_scale import scale_from_ruler, write_scale

    if not is_4dview(arguments.input):
        raise Refusal("This is not a 4DView export: give the folder that holds video/time1.avi.")
    measured = arguments.ruler, arguments.distance, arguments.interval
    if None in measured and (any(measured) or not arguments.picture):
        raise Refusal(
            "A scale needs --ruler, --distance and --interval: give all three, or --picture to see the ruler."
        )
    if arguments.picture:
        picture = Image.fromarray(ruler_picture(arguments.input))
        with arguments.picture.open("xb") as file:
            picture.save(file, "png")
        print(f"Wrote {arguments.picture}.", file=sys.stderr)
    if arguments.ruler:
        scale = scale_from_ruler(arguments.ruler[:2], arguments.ruler[2:], arguments.distance, arguments.interval)
        write_scale(path := scale_file(arguments.input), scale)
        print(f"Wrote voxels of {' x '.join(f'{mm:.4g}' for mm in scale)} mm into {path}.", file=sys.stderr)
