"""Who likes what by age and gender: each group's best items, and each item's audience."""

import numpy as np

from palate.bundle.schema import GROUPS, NO_GROUP, Schema, group_of
from palate.records import Rows, Table, User
from palate.state.clock import ActivityClock
from palate.state.columns import Columns
from palate.training.histories import Histories, Likes

_LISTED = 256
_HALF_LIFE_DAYS = 30
_PRIOR_IMPRESSIONS = 50
_PRIOR_LIKES = 10


class Audiences:
    def __init__(self, declared: dict[int, User], histories: Histories) -> None:
        self._keys = np.array([*sorted(declared), 2**63 - 1])
        users = [declared[key] for key in self._keys[:-1].tolist()] + [User("")]
        self._groups = np.array([group_of(user) for user in users])
        self._traits = np.array([Schema().traits(user) for user in users])
        self._of_user = self._places(histories.user_keys)

    def describe_items(self, columns: Columns, likes: Likes) -> None:
        """Each item's mean age and gender, pulled toward the overall mean while likes are few."""
        for name, traits in zip(("audience_age", "audience_gender"), self._traits.T, strict=True):
            values = traits[self._of_user[likes.users]]
            rows, values = likes.rows[np.isfinite(values)], values[np.isfinite(values)]
            if len(rows):
                sums = np.bincount(rows, values - values.mean(), columns.count)
                lean = sums / (np.bincount(rows, minlength=columns.count) + _PRIOR_LIKES)
                centre = values.mean() if name == "audience_age" else 0
                columns.items[name][: columns.count] = centre + lean

    def best_items(
        self, columns: Columns, likes: Likes, impressions: Table, impression_rows: Rows
    ) -> Rows:
        """For each group, by recent click rate, or by recent popularity with no impressions."""
        best = np.zeros((GROUPS, _LISTED), np.int32)
        if not len(likes.rows):
            return best[:, :0]
        clock, today = ActivityClock(columns), columns.totals["last_day"][0]
        like_weights = np.exp2((clock.days(likes.times) - today) / _HALF_LIFE_DAYS) + 1e-4
        shown_weights = np.exp2((clock.days(impressions["time"]) - today) / _HALF_LIFE_DAYS) + 1e-4
        like_groups = self._groups[self._of_user[likes.users]]
        shown_groups = self._groups[self._places(impressions["user"])]
        count = min(_LISTED, columns.count)
        everyone = np.bincount(likes.rows, like_weights, columns.count)
        for group in range(GROUPS):
            liked, shown = _members(like_groups, group), _members(shown_groups, group)
            hits = np.bincount(likes.rows[liked], like_weights[liked], columns.count)
            if shown.any():
                tries = np.bincount(impression_rows[shown], shown_weights[shown], columns.count)
                hits = hits / (np.maximum(tries, hits) + _PRIOR_IMPRESSIONS)
            merit = hits + 1e-6 * everyone / everyone.max()
            rows = np.argpartition(-merit, count - 1)[:count]
            best[group, :count] = rows[np.argsort(-merit[rows], kind="stable")]
        return np.ascontiguousarray(best[:, : min(count, np.count_nonzero(everyone))])

    def _places(self, keys: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self._keys, keys)
        return np.where(self._keys[places] == keys, places, len(self._keys) - 1)


def _members(groups: np.ndarray, group: int) -> np.ndarray:
    """A group that leaves the age or the gender open takes in all of them."""
    if group == NO_GROUP:
        return np.ones(len(groups), bool)
    band, gender = divmod(group, 3)
    return ((groups // 3 == band) | (band == 0)) & ((groups % 3 == gender) | (gender == 0))
