"""palate train"""

import re
import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from time import monotonic


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--hold", action="store_true", help="do not serve the bundle until an experiment does"
    )
    parser.add_argument(
        "--force", action="store_true", help="serve the bundle even if it is clearly worse"
    )
    parser.add_argument(
        "--budget",
        type=_seconds,
        metavar="TIME",
        help="spend up to about so long, as in 30m or 2h, on finding the models that help",
    )
    parser.epilog = "Training's settings are in DIR/palate.toml."


def _seconds(text: str) -> float:
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(s|m|min|h)", text.strip().lower())
    if not found or not float(found[1]):
        raise ArgumentTypeError("write a time with its unit, as in 90s, 30m or 2h")
    return float(found[1]) * {"s": 1, "m": 60, "h": 3600}[found[2][0]]


def run(arguments: Namespace) -> None:
    started = monotonic()
    from palate.training.train import train

    name = train(
        arguments.data, hold=arguments.hold, force=arguments.force, budget=arguments.budget
    )
    print(f"Wrote bundle {name} in {monotonic() - started:.0f} s.")
    command = "experiment start NAME --bundles current held" if arguments.hold else "serve"
    print(f"Next: palate {command} --data {shlex.quote(str(arguments.data))}")
