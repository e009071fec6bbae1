"""palate evaluate"""

from argparse import ArgumentParser, Namespace

from palate.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--split",
        choices=("time", "last"),
        default="time",
        help="hold out the latest likes overall, or each user's last one (default: time)",
    )
    parser.add_argument(
        "--test-share",
        type=float,
        default=0.1,
        metavar="SHARE",
        help="of likes that the time split holds out (default: 0.1)",
    )
    parser.add_argument("--k", type=int, default=10, help="page size (default: 10)")
    logged = parser.add_argument_group(
        "off-policy estimates",
        "With --feed or --bundle, nothing is trained or held out: the served log says how many "
        "likes that target would have had.",
    )
    logged.add_argument("--feed", default="", metavar="NAME", help="a feed in palate.toml")
    logged.add_argument(
        "--bundle", default="", metavar="NAME", help="a name, or current, previous or held"
    )
    logged.add_argument(
        "--on", default="", metavar="FEED", help="the feed whose pages are read (default: home)"
    )


def run(arguments: Namespace) -> None:
    if arguments.feed or arguments.bundle:
        _estimate(arguments)
    elif arguments.on:
        raise InputError("--on needs a target; add --feed or --bundle")
    else:
        _hold_out(arguments)


def _estimate(arguments: Namespace) -> None:
    from palate.evaluation.off_policy import Target
    from palate.evaluation.off_policy_report import report

    report(arguments.data, Target(arguments.feed, arguments.bundle, arguments.on or "home"))


def _hold_out(arguments: Namespace) -> None:
    k = arguments.k
    if not 1 <= k <= 500 or not 0 < arguments.test_share < 1:
        raise InputError("--k must be from 1 to 500, and --test-share between 0 and 1")
    from palate.evaluation.offline import evaluate

    report = evaluate(arguments.data, arguments.split, k, arguments.test_share)
    users = report.metrics["feed"].users
    print(f"\nTested on {users:,} users, {report.strangers:,} of them with no history.\n")
    print(f"{'':18}{f'NDCG@{k}':>11}{f'recall@{k}':>11}{'coverage':>11}")
    for name, metrics in report.metrics.items():
        coverage = len(metrics.shown) / max(report.items, 1)
        print(f"{name:18}{metrics.ndcg:11.4f}{metrics.recall:11.4f}{coverage:11.1%}")
