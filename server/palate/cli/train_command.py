"""palate train"""

import shlex
from argparse import ArgumentParser, Namespace
from time import monotonic


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Training's settings are in DIR/palate.toml."


def run(arguments: Namespace) -> None:
    started = monotonic()
    from palate.training.train import train

    name = train(arguments.data)
    print(f"Wrote bundle {name} in {monotonic() - started:.0f} s.")
    print(f"Next: palate serve --data {shlex.quote(str(arguments.data))}")
