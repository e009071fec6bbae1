"""Whether "because you liked" is true: python -m bench.reasons DATA, on a trained folder.

It takes the named like's events out of a real profile, makes the tastes and candidates anew, and
scores the item as ExplainItem does. Then it does the same with another of the user's tastes.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from palate._ext.tables import TASTES
from palate._ext.viewer import SHORT_TERM_LENGTH
from palate.config import FeedSettings
from palate.feed.inquiry import scored
from palate.feed.plan import Plan
from palate.feed.ranking import Ask
from palate.feed.reasons import reasons
from palate.feed.wording import Languages
from palate.records import key_of, wall_clock
from palate.state.profiles import ENTRY
from palate.storage.opening import existing_store
from palate.storage.store import Profile
from palate.training.saved import current_ranking
from palate.v1.feed_pb2 import FeedItem, ReasonKind


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--users", type=int, default=200)
    parser.add_argument("--half", choices=("tuning", "test"), default="test", help="of the users")
    arguments = parser.parse_args()
    data, random = arguments.data, np.random.default_rng(0)
    store, ranking = existing_store(data), current_ranking(data)
    ask, wording = Ask(Plan(FeedSettings()), 20, wall_clock(), 0), Languages({}).of("")
    users = [user for user, _ in store.stamps() if user % 2 == (arguments.half == "test")]
    kinds, held = Counter[str](), defaultdict[str, list[bool]](list)

    def score_without(user: int, profile: Profile, key: int, row: int) -> float:
        history = np.frombuffer(profile.history, ENTRY)
        rest = history[history["item"] != key].tobytes()
        ranking.load(user, profile._replace(tastes_stamp=0, history=rest), ask.plan, ask.now)
        return scored(ranking, ask, row).score

    for user in users[: arguments.users]:
        ranking.load(user, store.profile(user), ask.plan, ask.now)
        profile, page = ranking.profile, ranking.page(ask)
        found = [FeedItem.FromString(f).reason for f in reasons(ranking, page, ask.now, wording)]
        latest = ranking.viewer.latest(SHORT_TERM_LENGTH)
        tastes = set(ranking.columns.items["key"][latest].tolist())
        tastes |= set(np.frombuffer(profile.tastes, TASTES)["medoids"].ravel().tolist()) - {0}
        for row, reason in zip(page.rows.tolist(), found, strict=True):
            kinds[kind := ReasonKind.Name(reason.kind).removeprefix("REASON_KIND_").lower()] += 1
            if reason.item_id and (others := sorted(tastes - {named := key_of(reason.item_id)})):
                pair = named, others[random.integers(len(others))]
                first, second = (score_without(user, profile, key, row) for key in pair)
                held[kind].append(first < second)
    print("| Reason | Share of items | The score falls further | Cases |\n|---|---|---|---|")
    for kind, count in kinds.most_common():
        share = f"{np.mean(held[kind]):.1%}" if held[kind] else ""
        print(f"| {kind} | {count / kinds.total():.0%} | {share} | {len(held[kind]):,} |")


if __name__ == "__main__":
    main()
