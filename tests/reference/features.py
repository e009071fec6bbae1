"""The feature gather, in NumPy."""

import numpy as np

from palate._ext.features import FEATURES
from palate._ext.tables import SEARCHED, STRENGTHS, THUMB_DOWN, THUMB_UP, TRAITS
from palate.bundle.spaces import unpacked
from palate.records import DAY
from tests.reference.viewer import (
    RECENCY,
    RECENT,
    SHORT_TERM,
    cue_merits,
    recent_links,
    records,
    rounded,
    unit_vectors,
)

_BANDS = np.array([0, 1, 2, 2, 2] + [3] * (RECENT - 5))
_WINDOWS = {"1": [0], "2nd": [1], "5": [0, 1, 2], "30": [0, 1, 2, 3]}
_BAND_WINDOWS = np.array([[band in bands for band in range(4)] for bands in _WINDOWS.values()])


def gather(columns, bundle, viewed, tastes, medoids, traits, rows, now, learned=(None,) * 4):
    """One row for each candidate, one column for each feature."""
    items, recent = records(columns, rows), records(columns, viewed.liked[:RECENT])
    weights = RECENCY[: len(recent)]
    traits = [*traits, *[np.nan] * TRAITS][:TRAITS]
    with np.errstate(all="ignore"):
        named = _covisits(bundle, viewed, rows)
        disliked = records(columns, viewed.disliked)
        named |= _affinities("als", "factors", items, recent, viewed, disliked, tastes)
        named |= _affinities("content", "content", items, recent, viewed, disliked, tastes)
        cosines = (
            unit_vectors(items, "content") @ unit_vectors(records(columns, medoids), "content").T
        )
        best = np.fmax.reduce(cosines, axis=1, initial=np.nan)
        named["content_medoid"] = np.where(items["content_scale"] > 0, best, np.nan)
        named |= _labels(items, recent, weights)
        named |= _standing(
            columns.totals[0], columns.listings["plays"][rows], items, recent, weights, traits, now
        )
    for name, kind in ("search", SEARCHED), ("thumbs_up", THUMB_UP), ("thumbs_down", THUMB_DOWN):
        linked, amounts = cue_merits(viewed.cues[kind])
        named[name] = (rows[:, None] == linked) @ amounts if len(linked) else np.nan
    for name, field in ("bucket", "bucket"), ("per_presentation", "percentile"):
        codes = columns.standing[field][rows]
        named[f"popularity_{name}"] = np.where(codes, codes - 1.0, np.nan)
    times = np.append(viewed.times[:SHORT_TERM] / 1e6, [np.nan] * SHORT_TERM)
    again, places = np.nonzero(rows[:, None] == viewed.liked)
    named["liked_place"], named["liked_times"] = np.full(len(rows), np.nan), np.zeros(len(rows))
    named["liked_place"][again], named["liked_times"][again] = places, viewed.repeats[places]
    named |= _learned(rows, *learned)
    named |= {
        "followed": np.isin(items["author"], viewed.followed),
        "history_length": len(viewed.engaged),
        "last_weight": viewed.weights[0] if len(recent) else np.nan,
        "seconds_1_to_2nd": times[0] - times[1],
        "seconds_1_to_5th": times[0] - times[4],
        **dict(zip(FEATURES[-TRAITS:], traits, strict=True)),
    }
    features = np.empty((len(rows), len(FEATURES)), np.float32)
    for place, name in enumerate(FEATURES):
        features[:, place] = named[name]
    return features


def _learned(rows, user, sequence_items, graph_items, aspect_items):
    named = {}
    for name, field, items in (
        ("sequence", "upcoming", sequence_items),
        ("sequence_long", "lasting", sequence_items),
        ("graph", "graph", graph_items),
        ("aspects", "aspects", aspect_items),
    ):
        values = np.full(len(rows), np.nan)
        if user is not None and user[field]["scale"]:
            known = np.flatnonzero(np.isin(rows, np.flatnonzero(items["scale"])))
            values[known] = unpacked(items[rows[known]]) @ unpacked(user[field])
            values -= user["normaliser"] * (name == "sequence")
        named |= {name: values, f"{name}_relative": values - np.fmax.reduce(values)}
    return named


def _covisits(bundle, viewed, rows):
    links, places = recent_links(bundle, viewed.liked)
    order = np.argsort(rows)
    candidates = order[np.searchsorted(rows[order][:-1], links["row"])]
    hit = np.flatnonzero(rows[candidates] == links["row"])
    cells, weights = _BANDS[places[hit]] * len(rows) + candidates[hit], viewed.emphasis[places[hit]]
    named = {"covisit_hits": np.bincount(candidates[hit], weights, len(rows))}
    for kind in ("near", "wide", "back"):
        sums = np.bincount(cells, weights * STRENGTHS[links[kind][hit]], 4 * len(rows))
        for window, values in zip(_WINDOWS, _BAND_WINDOWS @ sums.reshape(4, -1), strict=True):
            named[f"covisit_{kind}_{window}"] = values
            named[f"covisit_{kind}_{window}_relative"] = values / max(values.max(), 1e-30)
    return named


def _affinities(name, space, items, recent, viewed, disliked, tastes):
    vectors = unit_vectors(recent, space) * viewed.emphasis[: len(recent), None]
    queries = {
        "1": vectors[:1].sum(axis=0),
        "2nd": vectors[1:2].sum(axis=0),
        "5": vectors[:SHORT_TERM].sum(axis=0),
        "30": vectors.sum(axis=0),
        "long": tastes[space]["values"].astype(np.float32),
        "disliked": RECENCY[: len(disliked)] @ unit_vectors(disliked, space),
    }
    own = unit_vectors(items, space)
    cosines = rounded(np.stack(list(queries.values()))) @ own.T
    cosines[:, items["content_scale" if space == "content" else "factor_scale"] == 0] = np.nan
    if space == "factors":
        cosines[4] *= items["factor_norm"]
    relative = cosines - np.fmax.reduce(cosines, axis=1, keepdims=True)
    named = {f"{name}_{window}": cosines[place] for place, window in enumerate(queries)}
    return named | {f"{name}_{w}_relative": relative[place] for place, w in enumerate(queries)}


def _labels(items, recent, weights):
    bits, last = items["categories"], recent["categories"][0] if len(recent) else np.uint64(0)
    shared = np.bitwise_count(bits[:, None] & recent["categories"])
    named = {
        "category_1": shared[:, 0] / np.bitwise_count(bits | last) if last else np.nan,
        "category_30": shared @ weights / (np.bitwise_count(bits) * weights.sum()),
    }
    for tag, codes in enumerate(items["tags"].T):
        same = (codes[:, None] == recent["tags"][:, tag]) & (codes != 0)[:, None]
        named[f"tag{tag}_1"] = same[:, 0] if len(recent) else 0
        named[f"tag{tag}_30"] = same @ weights
    for number, values in enumerate(items["numbers"].T):
        own = recent["numbers"][:, number]
        known = ~np.isnan(own)
        named[f"number{number}"] = values
        named[f"number{number}_from_1"] = values - (own[0] if len(own) else np.nan)
        named[f"number{number}_from_30"] = (
            values - own[known] @ weights[known] / weights[known].sum()
        )
    return named


def _standing(totals, plays, items, recent, weights, traits, now):
    hours, day, week, months = np.maximum(items["trend"] - totals["trend"], -40).T
    liked, shown, disliked = items["engagements"], items["impressions"], items["dislikes"]
    prior = min(totals["engagements"] / (totals["impressions"] + 1), 1)
    today = np.float32(totals["last_day"] + min(max((now - totals["last_time"]) / DAY, 0), 1))
    usual = weights @ recent["engagements"] / weights.sum()
    return {
        "trend_hours": hours,
        "trend_day": day,
        "trend_week": week,
        "trend_months": months,
        "rising": week - months,
        "popularity": liked / max(totals["engagements"], 1),
        "popularity_over_usual": (liked + 1) / (usual + 1),
        "click_rate": np.where(shown > 0, (plays + 20 * prior) / (shown + 20), np.nan),
        "dislike_rate": disliked / (liked + disliked + 5),
        "age": today - items["born"],
        "born_after_1": items["born"] - (recent["born"][0] if len(recent) else np.nan),
        "audience_age_gap": traits[0] - items["audience_age"],
        "audience_gender_match": traits[1] * items["audience_gender"],
    }
