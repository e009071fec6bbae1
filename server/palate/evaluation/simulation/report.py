"""Writes a comparison as one page that needs no network, and as JSON."""

from base64 import b64encode
from html import escape
from pathlib import Path

from msgspec import json

from palate.evaluation.simulation.plots import plot_world
from palate.evaluation.simulation.results import Results
from palate.evaluation.simulation.summary import legend, table
from palate.evaluation.world.scenarios import Scenario

REPORT_FILE = "report.html"
RESULTS_FILE = "results.json"

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Palate: simulated results</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 78rem; margin: 2rem auto; padding: 0 1rem }
p, li { max-width: 48rem }
img { width: 100% }
table { border-collapse: collapse; display: block; overflow-x: auto; white-space: nowrap }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child { text-align: left }
td { font-variant-numeric: tabular-nums }
pre { background: #f4f4f4; padding: .8rem; overflow-x: auto }
</style>
<h1>Palate: simulated results</h1>"""

_READING = """<ul>
<li>In the plots, a line is the mean over seeds and a band runs from the lowest seed to the highest.
Upright dotted lines are retrainings, and the last period follows the last of them.
<li>An engagement is a click on an item in a feed. Expected engagements add up each shown item's
true chance of one, and so are less noisy than those that happened.
<li>A burst's strangers count only in the burst's own measure.
</ul>"""


def write_report(results: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / RESULTS_FILE).write_bytes(json.format(json.encode(results), indent=1))
    parts = [_HEAD, f"<p><strong>{escape(results.notice)}</strong></p>", _READING]
    parts += [_world_section(results, world) for world in results.worlds]
    parts.append("<h2>Policies</h2>")
    for policy in results.policies:
        parts.append(f"<h3>{escape(policy.name)}</h3>\n<pre>{escape(policy.settings)}</pre>")
        parts.append(f"<p>The row below the feed is from <code>{policy.row_feed}</code>.</p>")
    (folder / REPORT_FILE).write_text("\n".join([*parts, "</html>\n"]), encoding="utf-8")


def _world_section(results: Results, world: Scenario) -> str:
    heading, *rows = table(results, world.name)
    picture = b64encode(plot_world(results, world)).decode()
    return "\n".join(
        [
            f"<h2>{escape(world.name)}</h2>",
            f"<p>{escape(world.summary)} It has {world.shape.items:,} items and "
            f"{world.shape.users:,} users, who make {world.visits:,} visits in {world.days} days.",
            f'</p>\n<img alt="The measures in the table below, over time" '
            f'src="data:image/png;base64,{picture}">',
            "<table>",
            _table_row("th", heading),
            *(_table_row("td", row) for row in rows),
            f"</table>\n<p>{escape(legend(results))}</p>",
        ]
    )


def _table_row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
