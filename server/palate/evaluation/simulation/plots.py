"""A world's curves as one picture."""

import io
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from palate.evaluation.simulation.results import Results
from palate.evaluation.world.scenarios import Scenario

_DAY = "day"
# Plain is grey. The rest stay apart for colour-blind readers.
_PLAIN_COLOUR, _COLOURS = "#666666", ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")
_DASHES = ("-", "-.", ":")
_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "font.size": 10,
    "text.parse_math": False,  # a policy is named after a file, which may have dollar signs
}


class Panel(NamedTuple):
    curve: str
    title: str
    x_label: str
    is_share: bool = False


PANELS = (
    Panel("items_with_five", "Items engaged with by 5+ users,\nso far", _DAY),
    Panel("expected_engagement", "Engagements per visit,\nexpected", _DAY),
    Panel("engagement", "Engagements per visit,\nrealised", _DAY),
    Panel("newcomers", "Newcomers' engagements\nper visit, expected", _DAY),
    Panel("top_exposure", "Impressions that went to the\ntop 1% of items, so far", _DAY, True),
    Panel("new_items", "New items that have had\nan engagement", "hours since arrival", True),
    Panel("burst", "Strangers' first pages with\nthe burst's item", "strangers so far", True),
    Panel("searched", "First-page items in the\nsearched topic", "visits since the search", True),
)


def plot_world(results: Results, world: Scenario) -> bytes:
    """A PNG. Lines are means over the seeds, and bands run from the lowest to the highest."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(13, 6.8), layout="constrained")
        for axes, panel in zip(figure.subplots(2, 4).flat, PANELS, strict=True):
            lines = [_draw(axes, results, world, n, panel) for n in range(len(results.policies))]
            _label(axes, world, panel)
        names = [policy.name for policy in results.policies]
        figure.legend(lines, names, loc="outside upper right", ncols=6, frameon=False)
        figure.suptitle(f"{world.name} (simulated)", x=0.005, ha="left", weight="bold")
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=130, metadata={"Software": None})
    return picture.getvalue()


def _draw(axes: Axes, results: Results, world: Scenario, number: int, panel: Panel) -> Line2D:
    runs = results.runs_of(world.name, results.policies[number].name)
    curves = [run.measures.curves[panel.curve] for run in runs]
    x, y = curves[0].x, np.ma.masked_invalid(np.array([curve.y for curve in curves], float))
    round_of_colours, place = divmod(number - 1, len(_COLOURS))
    colour = _COLOURS[place] if number else _PLAIN_COLOUR
    dashes = _DASHES[round_of_colours % len(_DASHES)] if number else "--"
    axes.fill_between(x, y.min(axis=0), y.max(axis=0), color=colour, alpha=0.15, linewidth=0)
    return axes.plot(x, y.mean(axis=0), color=colour, linestyle=dashes, marker=".")[0]


def _label(axes: Axes, world: Scenario, panel: Panel) -> None:
    axes.set(title=panel.title, xlabel=panel.x_label)
    highest = np.nan_to_num(axes.dataLim.y1, neginf=0)
    axes.set_ylim(0, 1.1 * highest or 1)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.grid(axis="y", color="#e8e8e8")
    axes.set_axisbelow(True)
    if panel.is_share:
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    if panel.x_label == _DAY:
        for training in range(1, world.retrainings + 1):
            # Between the last day of one bundle and the first of the next.
            day = world.days * training / (world.retrainings + 1) + 0.5
            axes.axvline(day, color="#bbbbbb", linestyle=":", linewidth=1, zorder=0)
