"""palate simulate"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from palate.errors import InputError

WORLDS = ("library", "news", "long-tail")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FOLDER",
        help="where to write report.html and results.json",
    )
    parser.add_argument(
        "--world", action="append", choices=WORLDS, help="may be repeated (default: all)"
    )
    parser.add_argument(
        "--seeds", type=int, default=3, metavar="N", help="runs of each policy (default: 3)"
    )
    parser.add_argument(
        "--settings",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a palate.toml to compare with plain and default; may be repeated",
    )
    parser.add_argument(
        "--scale",
        type=float,
        default=1,
        metavar="FACTOR",
        help="multiplies the items, users and visits (default: 1)",
    )


def run(arguments: Namespace) -> None:
    if not 1 <= arguments.seeds <= 1000 or not 0.01 <= arguments.scale <= 100:
        raise InputError("--seeds must be from 1 to 1000, and --scale from 0.01 to 100")
    from palate.evaluation.simulation.policies import policies_with
    from palate.evaluation.simulation.report import REPORT_FILE, write_report
    from palate.evaluation.simulation.runs import compare
    from palate.evaluation.simulation.summary import text_summary
    from palate.evaluation.world.scenarios import SCENARIOS

    policies = policies_with(arguments.settings)
    names = dict.fromkeys(arguments.world or WORLDS)
    scenarios = [SCENARIOS[name].scaled(arguments.scale) for name in names]
    # Made now, so that a folder that cannot be made does not waste the runs.
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = compare(scenarios, policies, range(arguments.seeds))
    print(f"\n{text_summary(results)}")
    write_report(results, arguments.out)
    print(f"\nThe report is {arguments.out / REPORT_FILE}.")
