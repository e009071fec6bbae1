"""An estimate in words, or a refusal that says what would do."""

from collections import Counter
from pathlib import Path

from palate.errors import InputError
from palate.evaluation.off_policy.advice import pages_needed, remedy_for
from palate.evaluation.off_policy.estimate import (
    LEAST_EFFECTIVE_LIKES,
    LEAST_USERS,
    MOST_UNSUPPORTED,
    Support,
    estimates_of,
    support_of,
)
from palate.evaluation.off_policy.slots import Slots
from palate.evaluation.off_policy.weighing import (
    BUNDLE_GONE,
    MOST_PAGES,
    TRAINED_ON,
    Evidence,
    NoPagesError,
    Target,
    gather,
)
from palate.progress import Say

_DECIDING = "doubly robust"
_CURES = {
    TRAINED_ON: "A bundle is not scored on pages that it may have learnt from. Run `palate train "
    "--hold`, let the server log on, and then evaluate with --bundle held.",
    BUNDLE_GONE: "Pages are replayed with the bundle that served them, and only the latest two are "
    "kept. Train less often while you collect pages.",
}


def report(data: Path, target: Target, say: Say = print) -> None:
    try:
        evidence = gather(data, target)
    except NoPagesError as error:
        lines = _left_out(error.left_out) or ["Pages are sampled as users with ids are served."]
        raise _refusal([f"{error}.", *lines], error.left_out) from None
    support = support_of(evidence.slots)
    say("\n".join(_description(evidence, support)))
    if not support.is_enough:
        reasons = [*_reasons(support), *_advice(evidence, support)]
        raise _refusal(reasons, evidence.left_out)
    say("\n".join(_estimates(evidence.slots, support.pages)))


def _refusal(lines: list[str], left_out: Counter[str]) -> InputError:
    cures = [cure for reason, cure in _CURES.items() if left_out[reason]]
    return InputError("no estimate: " + "\n".join([*lines, *cures]))


def _left_out(left_out: Counter[str]) -> list[str]:
    return [f"Left out {count:,} pages that {reason}." for reason, count in left_out.items()]


def _description(evidence: Evidence, support: Support) -> list[str]:
    feed, bundle, logged = evidence.target
    named = [f"{kind} {name}" for kind, name in (("feed", feed), ("bundle", bundle)) if name]
    return [
        f"Target: {' with '.join(named)}",
        f"Log: {support.pages:,} sampled pages of feed {logged}, from {support.users:,} users",
        *_left_out(evidence.left_out),
        "",
        f"effective sample size   {support.effective_slots:,.0f} of {support.slots:,.0f} slots, "
        f"or about {int(support.effective_likes):,} likes",
        f"mean weight             {support.mean_weight:.2f}",
        f"unsupported             {support.unsupported:.1%} of the target's probability",
        "",
    ]


def _estimates(slots: Slots, pages: int) -> list[str]:
    estimates = estimates_of(slots)
    lines = [
        f"{'':14}{'likes a page':>14}{'difference':>12}{'95% interval':>21}",
        f"{'logged':14}{slots.liked.sum() / pages:14.4f}",
    ]
    for name, (value, difference, low, high) in estimates.items():
        lines.append(f"{name:14}{value:14.4f}{difference:+12.4f}{low:+10.4f} to {high:+.4f}")
    verdict = "The log shows no clear difference."
    if not round(estimates[_DECIDING].low, 4) <= 0 <= round(estimates[_DECIDING].high, 4):
        amount = "more" if estimates[_DECIDING].low > 0 else "fewer"
        verdict = f"By the {_DECIDING} estimate, the target would get {amount} likes."
    return [*lines, "", verdict]


def _reasons(support: Support) -> list[str]:
    reasons = []
    if support.unsupported > MOST_UNSUPPORTED:
        reasons.append(
            f"the log could not have shown {support.unsupported:.1%} of what the target would, "
            f"and the limit is {MOST_UNSUPPORTED:.0%}"
        )
    if support.users < LEAST_USERS:
        reasons.append(f"the pages come from {support.users} users, and {LEAST_USERS} are needed")
    if support.effective_likes < LEAST_EFFECTIVE_LIKES:
        reasons.append(
            f"the effective sample has about {int(support.effective_likes)} likes, "
            f"and {LEAST_EFFECTIVE_LIKES} are needed"
        )
    return ["; ".join(reasons) + "."]


def _advice(evidence: Evidence, support: Support) -> list[str]:
    if not support.slots:
        return ["The target's pages are empty; check its filter and its sources."]
    if not evidence.slots.liked.any():
        return ["No page has a like. Send events with their page's feed_id."]
    advice = []
    if support.unsupported <= MOST_UNSUPPORTED:
        pages = pages_needed(support, support.effective_likes / support.pages)
        advice.append(f"With the present settings it would take {_pages(pages)}.")
    remedy = remedy_for(evidence, support)
    if remedy and not (advice and remedy.pages > pages / 2):
        advice.append(
            f"With temperature = {remedy.temperature} in [feeds.{evidence.target.logged}] it would "
            f"take {_pages(remedy.pages)}. By the reward model, that temperature would "
            f"cost {max(remedy.cost, 0):.0%} of likes."
        )
    return advice or [
        "No temperature would do: the target has other candidates, pins, rules or drawn slots. "
        "Compare it with `palate experiment start`."
    ]


def _pages(count: float) -> str:
    beyond = f", more than the {MOST_PAGES:,} that are read, so try `palate experiment start`"
    return f"about {float(f'{count:.2g}'):,.0f} sampled pages{beyond if count > MOST_PAGES else ''}"
