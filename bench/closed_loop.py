"""Default against plain in the closed loop, beside the targets. The results are simulated.

`python -m bench.closed_loop`. Seeds 0 to 99 are for tuning, so reports start at seed 100.
"""

import argparse
from pathlib import Path

from palate.evaluation.simulation.policies import policies_with
from palate.evaluation.simulation.report import write_report
from palate.evaluation.simulation.results import Ratio, Results
from palate.evaluation.simulation.runs import compare
from palate.evaluation.simulation.summary import TOTALS, ratio_text, text_summary
from palate.evaluation.world.scenarios import SCENARIOS

FIRST_REPORTING_SEED = 100
# The least ratio to plain that is wanted.
TARGETS = {"items_with_five": 2.0, "last_engagement": 1.0, "last_expected_engagement": 1.0}


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare default with plain in every world.")
    parser.add_argument("--world", action="append", choices=list(SCENARIOS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="of items, users and visits")
    parser.add_argument("--first-seed", type=int, default=FIRST_REPORTING_SEED)
    parser.add_argument("--settings", type=Path, action="append", default=[], help="more policies")
    parser.add_argument("--out", type=Path, help="a folder for the report")
    arguments = parser.parse_args()
    results = compare(
        [
            SCENARIOS[name].scaled(arguments.scale)
            for name in dict.fromkeys(arguments.world or SCENARIOS)
        ],
        policies_with(arguments.settings),
        range(arguments.first_seed, arguments.first_seed + arguments.seeds),
    )
    print(f"\n{text_summary(results)}")
    show_targets(results)
    if arguments.out:
        write_report(results, arguments.out)


def show_targets(results: Results) -> None:
    first, last = results.seeds[0], results.seeds[-1]
    use = "for tuning, not for reports" if first < FIRST_REPORTING_SEED else "held out from tuning"
    for policy in results.policies[1:]:
        print(f"\nSimulated: {policy.name} over plain, on seeds {first} to {last} ({use}).\n")
        for world in results.worlds:
            for measure, target in TARGETS.items():
                ratio = results.ratio(world.name, policy.name, measure)
                print(
                    f"{world.name:11}{TOTALS[measure][0]:36}{ratio_text(ratio):>20}"
                    f"   target {target:g}x: {verdict(ratio, target)}"
                )


def verdict(ratio: Ratio, target: float) -> str:
    if ratio.low >= target:
        return "met"
    if ratio.high < target:
        return "missed"
    return f"unsettled, with the mean {'at or above' if ratio.value >= target else 'below'}"


if __name__ == "__main__":
    main()
