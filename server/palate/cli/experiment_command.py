"""palate experiment"""

import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import UTC, datetime

from palate.cli.actions import add_actions

_ACTIONS = {
    "start": "split a feed's users between feeds or between bundles",
    "report": "show the metrics and the verdict; look as often as you like",
    "stop": "end the split, and keep the final report",
    "promote": "stop, and give everyone the winning arm",
    "list": "show every experiment",
}


def add_arguments(parser: ArgumentParser) -> None:
    parsers = add_actions(parser, _ACTIONS)
    for name, each in parsers.items():
        if name != "list":
            each.add_argument("name", metavar="NAME", help="the experiment's name")
        each.add_argument("--json", action="store_true", help="print JSON")
    _add_start_arguments(parsers["start"])
    parsers["report"].add_argument(
        "--as-of",
        type=_time,
        metavar="TIME",
        help="such as 2027-01-31T12:00, in UTC (default: now)",
    )
    parsers["promote"].add_argument("--arm", default="", help="this arm, whatever the verdict")


def _add_start_arguments(parser: ArgumentParser) -> None:
    arms = parser.add_mutually_exclusive_group(required=True)
    arms.add_argument(
        "--feeds", nargs="+", default=(), metavar="FEED", help="named feeds, the control first"
    )
    arms.add_argument(
        "--bundles",
        nargs="+",
        default=(),
        metavar="BUNDLE",
        help="names, or current, previous or held; the control first",
    )
    parser.add_argument(
        "--on",
        default="",
        metavar="FEED",
        help="the feed whose requests are split (default: the first of --feeds, or home)",
    )
    parser.add_argument(
        "--shares",
        nargs="+",
        type=float,
        default=(),
        metavar="SHARE",
        help="one for each arm, such as 90 10 (default: equal)",
    )
    parser.add_argument(
        "--metric",
        default="positive",
        help="the one that decides: positive, ctr, time or readers (default: positive)",
    )
    parser.add_argument(
        "--planned-users",
        type=int,
        default=5000,
        metavar="N",
        help="how many you expect by the decision; intervals are tuned to it (default: 5000)",
    )
    parser.add_argument(
        "--window-days",
        type=float,
        default=7,
        metavar="DAYS",
        help="how long each user is measured, from their first page (default: 7)",
    )


def run(arguments: Namespace) -> None:
    from msgspec import json

    result, text = _act(arguments)
    print(json.format(json.encode(result)).decode() if arguments.json else text)


def _act(arguments: Namespace) -> tuple[object, str]:
    from palate.config import cluster_of
    from palate.evaluation.experiments import lifecycle
    from palate.evaluation.experiments.report import find_experiment, report_of
    from palate.evaluation.experiments.text import report_text, summary
    from palate.storage.experiments import all_experiments
    from palate.storage.opening import existing_store

    existing_store(data := arguments.data)
    if arguments.action == "list":
        known = all_experiments(data)
        return known, "\n".join(map(summary, known)) or "No experiment has been started."
    name = arguments.name
    if arguments.action == "start":
        keys = "feeds", "bundles", "on", "shares", "metric", "planned_users", "window_days"
        started = lifecycle.start(data, name, **{key: getattr(arguments, key) for key in keys})
        following = f"palate experiment report {name} --data {shlex.quote(str(data))}"
        return started, f"{summary(started)}\nNext: {following}"
    if arguments.action == "report":
        report = report_of(data, find_experiment(data, name), arguments.as_of)
        return report, report_text(report)
    if arguments.action == "stop":
        report = lifecycle.stop(data, name)
        return report, report_text(report)
    report = lifecycle.promote(data, name, arguments.arm)
    feed = report.experiment.feed
    arm = next(arm for arm in report.experiment.arms if arm.name == report.experiment.promoted)
    done = f"Feed {feed} has the settings of {arm.feed}."
    if cluster_of(data).kafka:
        done += " Copy them from palate.toml to every replica."
    if arm.bundle:
        done = f"Bundle {arm.bundle} is current."
    elif arm.feed == feed:
        done = f"Feed {feed} keeps its settings."
    return report, f"{report_text(report)}\n\n{done}"


def _time(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
        return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1_000_000)
    except ValueError:
        raise ArgumentTypeError(f"{text} is not a time such as 2027-01-31T12:00") from None
