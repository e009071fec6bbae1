"""A comparison as tables."""

from math import isnan

import numpy as np

from palate.evaluation.simulation.results import Ratio, Results
from palate.printing import aligned
from palate.records import Reals

# Each total's label and format.
TOTALS = {
    "items_with_five": ("Items engaged with by 5+ users", ",.0f"),
    "items_engaged": ("Items engaged with at all", ",.0f"),
    "engagement": ("Engagements per visit", ".3f"),
    "expected_engagement": ("Engagements per visit, expected", ".3f"),
    "last_engagement": ("Last period: engagements per visit", ".3f"),
    "last_expected_engagement": ("Last period: expected", ".3f"),
    "click_rate": ("Examined items engaged with", ".1%"),
    "top_exposure": ("Impressions of the top 1% of items", ".1%"),
    "exposure_gini": ("Gini of impressions", ".3f"),
    "new_in_one_day": ("New items engaged with in a day", ".1%"),
    "new_in_three_days": ("New items engaged with in 3 days", ".1%"),
    "newcomers": ("Newcomers: expected per visit", ".3f"),
    "burst": ("Burst's item on first pages", ".1%"),
    "searched": ("Searched topic on first pages", ".1%"),
}


def legend(results: Results) -> str:
    if len(results.seeds) == 1:
        return "One seed, so the spread is unknown. Ratios are to plain."
    return (
        f"Means over {len(results.seeds)} seeds, with standard deviations. "
        "Ratios are to plain, with 95% intervals."
    )


def table(results: Results, world: str) -> list[list[str]]:
    """The heading, and then a row for each total."""
    plain, *others = (policy.name for policy in results.policies)
    rows = [[world, plain, *(heading for name in others for heading in (name, "ratio"))]]
    for measure, (label, form) in TOTALS.items():
        row = [label, _mean_text(results.totals(world, plain, measure), form)]
        for name in others:
            row.append(_mean_text(results.totals(world, name, measure), form))
            row.append(ratio_text(results.ratio(world, name, measure)))
        rows.append(row)
    return rows


def text_summary(results: Results) -> str:
    tables = [aligned(table(results, world.name), "<>") for world in results.worlds]
    return "\n\n".join([f"Simulated results. {legend(results)}", *tables])


def ratio_text(ratio: Ratio) -> str:
    if isnan(ratio.value):
        return "-"
    interval = "" if isnan(ratio.low) else f" ({ratio.low:.2f}-{ratio.high:.2f})"
    return f"{ratio.value:.2f}x{interval}"


def _mean_text(values: Reals, form: str) -> str:
    values = values[np.isfinite(values)]
    if not len(values):
        return "-"
    spread = f" ±{values.std(ddof=1):{form}}" if len(values) > 1 else ""
    return f"{values.mean():{form}}{spread}"
