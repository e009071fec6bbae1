"""palate train"""

import shlex
from argparse import ArgumentParser, Namespace
from time import monotonic


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--hold", action="store_true", help="do not serve the bundle until an experiment does"
    )
    parser.add_argument(
        "--force", action="store_true", help="serve the bundle even if it is clearly worse"
    )
    parser.epilog = "Training's settings are in DIR/palate.toml."


def run(arguments: Namespace) -> None:
    started = monotonic()
    from palate.training.train import train

    name = train(arguments.data, hold=arguments.hold, force=arguments.force)
    print(f"Wrote bundle {name} in {monotonic() - started:.0f} s.")
    command = "experiment start NAME --bundles current held" if arguments.hold else "serve"
    print(f"Next: palate {command} --data {shlex.quote(str(arguments.data))}")
