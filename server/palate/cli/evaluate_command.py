"""palate evaluate"""

from argparse import ArgumentParser, Namespace
from math import isnan
from typing import TYPE_CHECKING

from palate.errors import InputError

if TYPE_CHECKING:
    from palate.evaluation.content import ContentReport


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
    for option, usual in (
        ("--category", "an item's first category"),
        ("--subcategory", "one of that name, or else the second category"),
    ):
        parser.add_argument(
            option,
            default="",
            metavar="ATTRIBUTE",
            help=f"the label that neighbours should share (default: {usual})",
        )
    parser.add_argument(
        "--compare",
        nargs="*",
        type=str.lower,
        metavar="MODEL",
        help="train these optional models, or all, and set each beside the default",
    )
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
    if not 1 <= arguments.k <= 500 or not 0 < arguments.test_share < 1:
        raise InputError("--k must be from 1 to 500, and --test-share between 0 and 1")
    if arguments.compare is not None:
        if arguments.feed or arguments.bundle or arguments.on:
            raise InputError("--compare trains its own models; leave out --feed, --bundle and --on")
        _compare(arguments)
    elif arguments.feed or arguments.bundle:
        _estimate(arguments)
    elif arguments.on:
        raise InputError("--on needs a target; add --feed or --bundle")
    else:
        _hold_out(arguments)


def _compare(arguments: Namespace) -> None:
    from palate.evaluation.comparison import compare

    results = list(compare(arguments.data, arguments.compare, arguments.k, print))
    print(
        f"\n{'':10}{f'NDCG@{arguments.k}':>16}{'gain':>18}{'training':>11}{'feed':>10}{'refresh':>10}"
    )
    for name, ndcg, gain, training, feed, refresh in results:
        print(
            f"{name:10}{ndcg.mean:7.4f} ± {1.96 * ndcg.error:.4f}{gain.mean:+9.4f} ± "
            f"{1.96 * gain.error:.4f}{training:9.0f} s{feed * 1e6:7.0f} µs{refresh * 1e6:7.0f} µs"
        )
    print("\nIntervals are 95%. Training includes the ranker. The last two are CPU, less gRPC's.")


def _estimate(arguments: Namespace) -> None:
    from palate.evaluation.off_policy.report import report
    from palate.evaluation.off_policy.weighing import Target

    report(arguments.data, Target(arguments.feed, arguments.bundle, arguments.on or "home"))


def _hold_out(arguments: Namespace) -> None:
    k = arguments.k
    from palate.evaluation.content import Levels
    from palate.evaluation.offline import evaluate

    levels = Levels(arguments.category, arguments.subcategory)
    report = evaluate(arguments.data, arguments.split, k, arguments.test_share, print, levels)
    users = report.metrics["feed"].users
    print(f"\nTested on {users:,} users, {report.strangers:,} of them with no history.\n")
    print(f"{'':18}{f'NDCG@{k}':>11}{f'recall@{k}':>11}{'coverage':>11}")
    for name, metrics in report.metrics.items():
        coverage = len(metrics.shown) / max(report.items, 1)
        print(f"{name:18}{metrics.ndcg:11.4f}{metrics.recall:11.4f}{coverage:11.1%}")
    _show_content(report.content, k)


def _show_content(report: "ContentReport", k: int) -> None:
    if report.neighbours:
        print(f"\nMAP@{k} of neighbours, with no category, author or attribute as an input:\n")
        print(f"{'':18}{'items':>11}{'category':>11}{'sub-category':>14}")
        for name, (items, *scores) in report.neighbours.items():
            upper, lower = ("-" if isnan(score) else f"{score:.4f}" for score in scores)
            print(f"{name:18}{items:11,}{upper:>11}{lower:>14}")
    if report.unseen:
        ranks, items = next(iter(report.unseen.values()))
        print(f"\nAmong {items:,} items as if they had no events, for {len(ranks):,} users:\n")
        print(f"{'':18}{f'recall@{k}':>11}{'AUC':>11}")
        for name, found in report.unseen.items():
            print(f"{name:18}{found.recall(k).mean():11.4f}{found.auc().mean():11.4f}")
        print(f"{'chance':18}{min(k / items, 1):11.4f}{0.5:11.4f}")
