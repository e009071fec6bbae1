"""Writes teasers for a data folder's items, and takes them back."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import numpy as np

from palate.config import load_settings
from palate.errors import InputError, NotFoundError, UnavailableError
from palate.progress import Say, progress_bar
from palate.records import Item, ItemTeasers, Teasers
from palate.state.counters import ActionWeights
from palate.state.teasers import source_of, teaser_id_of
from palate.state.writes import write
from palate.storage.durable import sync_paths
from palate.storage.opening import existing_store
from palate.storage.store import Store
from palate.training.teasers.history import History, read_history
from palate.training.teasers.writer import Writer, best_distinct, save_writer

DEFAULT_MODEL = "google-t5/t5-small"
DRAFTS_FOR_EACH = 6
_FOLDER = "teasers"
_MOST_LESSONS = 20_000
_REWARD_SHARE, _LIKELIHOOD_SHARE, _POLICY_SHARE = 0.05, 0.3, 0.35  # of the time
_ITEMS_A_RECORD = 32
_ITEMS_A_REMOVAL = 1000
_LEAST_CLICKS = 10  # for a teaser to have earned its place


class Order(NamedTuple):
    item_ids: Sequence[str]  # empty for all
    model: str  # empty for the default
    train: bool
    again: bool
    most_teasers: int  # for each item
    most_items: int
    seconds: float


def history_of(data: Path, item_ids: Sequence[str]) -> History:
    history = read_history(existing_store(data), ActionWeights(load_settings(data)))
    if unknown := [item_id for item_id in item_ids if item_id not in history.items]:
        raise NotFoundError(f"{data} has no item {unknown[0]!r}; check the id")
    return history


def write_teasers(data: Path, order: Order, say: Say) -> None:
    deadline, store, folder = monotonic() + order.seconds, existing_store(data), data / _FOLDER
    with store.exclusively("teasers"):
        history = history_of(data, order.item_ids)
        items = writable = history.writable()
        if order.item_ids:
            items = [item for item in items if item.item_id in order.item_ids]
            if unfit := set(order.item_ids).difference(item.item_id for item in items):
                raise InputError(
                    f"the item {min(unfit)!r} is hidden or expired, or lacks a title or a text; "
                    "mend that, or leave it out"
                )
        elif not order.again:
            items = [item for item in items if item.item_id not in history.teasers]
        if not writable:
            raise InputError("no item has both a title and a text; teasers are written from those")
        if order.train or order.model or not folder.is_dir():
            _train(data, history, writable[:_MOST_LESSONS], order, say)
        if not items:
            say("Every item has had its teasers written; --again writes new ones.")
            return
        done = _write(
            store, Writer(folder), history, items[: order.most_items], order, deadline, say
        )
        if done < len(items):
            say(f"{len(items) - done:,} items are left, past --items or --minutes.")
    if not any(feed.teasers for feed in load_settings(data).feeds.values()):
        say("No feed serves them yet. Read `palate teasers list`, then set teasers = true.")


def remove_teasers(data: Path, item_ids: Sequence[str], teaser_ids: Sequence[str]) -> int:
    """From the items, or from all. Only when all of everything go are items written for anew."""
    history, entries, removed = history_of(data, item_ids), [], []
    for item_id in dict.fromkeys(item_ids) or history.teasers:
        texts = history.teasers.get(item_id, [])
        kept = [text for text in texts if teaser_ids and teaser_id_of(text) not in teaser_ids]
        removed += [teaser_id_of(text) for text in texts if text not in kept]
        if not (item_ids or teaser_ids):
            entries.append(ItemTeasers(item_id, 0, []))
        elif kept != texts or not teaser_ids:
            entries.append(ItemTeasers(item_id, source_of(history.items[item_id]), kept))
    if unknown := set(teaser_ids).difference(removed):
        raise NotFoundError(
            f"no written teaser has the id {min(unknown)!r}; see `palate teasers list`"
        )
    store = existing_store(data)
    for first in range(0, len(entries), _ITEMS_A_REMOVAL):
        write(store, Teasers(entries[first : first + _ITEMS_A_REMOVAL]))
    return len(removed)


def _train(data: Path, history: History, items: list[Item], order: Order, say: Say) -> None:
    from palate.training.encoders.sources import model_folder
    from palate.training.teasers.network import Network
    from palate.training.teasers.reward_fitting import fit_reward
    from palate.training.teasers.teaching import Teacher

    try:
        model = model_folder(data, order.model or DEFAULT_MODEL)
    except UnavailableError as error:  # its remedy is for encoders
        cause = str(error).removeprefix("the encoder ").rpartition(";")[0]
        raise UnavailableError(f"{cause}; copy it to a folder, and pass --model") from None
    teacher = Teacher(Network(model), items)
    kind, comparisons = history.evidence(items)
    seconds = _REWARD_SHARE * order.seconds
    weights, read = fit_reward(comparisons, teacher.gists, seconds)
    say(
        f"The reward model learned from {kind}, in {read:,} comparisons."
        if kind
        else "There are too few clicks for a reward model, so the guard is the only reward."
    )
    fitted = teacher.imitate(teacher.imitation_steps, _LIKELIHOOD_SHARE * order.seconds)
    say(
        f"Likelihood, on {len(teacher.lessons):,} titles: the held-out loss went from "
        f"{fitted.first_loss:.2f} to {fitted.loss:.2f} in {fitted.steps:,} steps."
    )
    fitted = teacher.reinforce(weights, teacher.policy_steps, _POLICY_SHARE * order.seconds)
    say(
        f"Policy gradient: the held-out reward went from {-fitted.first_loss:.2f} to "
        f"{-fitted.loss:.2f} in {fitted.steps:,} steps."
    )
    unfinished, network = data / f"{_FOLDER}.tmp", teacher.network
    save_writer(unfinished, network.exported(), network.tokenizer, teacher.knowledge(weights))
    for path in unfinished.iterdir():
        sync_paths([path])
    shutil.rmtree(data / _FOLDER, ignore_errors=True)
    unfinished.rename(data / _FOLDER)


def _write(
    store: Store,
    writer: Writer,
    history: History,
    items: list[Item],
    order: Order,
    deadline: float,
    say: Say,
) -> int:
    """Logs as it goes, so that a stop loses little. Says how many items were done."""
    random, faults = np.random.default_rng(), Counter[str]()
    sizes: list[int] = []
    with progress_bar("Writing", len(items), " items") as bar:
        while len(sizes) < len(items) and (not sizes or monotonic() < deadline):
            some, entries = items[len(sizes) : len(sizes) + _ITEMS_A_RECORD], []
            drafted = writer.drafts(some, DRAFTS_FOR_EACH * order.most_teasers, random)
            for item, drafts in zip(some, drafted, strict=True):
                texts = _winner(history, item)
                texts += best_distinct(
                    drafts, [item.title, *texts], order.most_teasers - len(texts)
                )
                entries.append(ItemTeasers(item.item_id, source_of(item), texts))
                faults.update(draft.fault for draft in drafts)
            write(store, Teasers(entries))
            sizes += [len(entry.texts) for entry in entries]
            bar.update(len(some))
    say(
        f"Wrote {sum(sizes):,} teasers for {np.count_nonzero(sizes):,} of {len(sizes):,} items. "
        f"The guard refused {1 - faults[''] / faults.total():.0%} of the drafts."
    )
    return len(sizes)


def _winner(history: History, item: Item) -> list[str]:
    """The standing teaser that has done best, if it has done better than the title."""
    title = history.arm(item.item_id, item.title)
    arms = (history.arm(item.item_id, text) for text in history.teasers.get(item.item_id, ()))
    proven = [arm for arm in arms if arm.clicks >= _LEAST_CLICKS]
    best = max([title, *proven], key=lambda arm: arm.clicks / max(arm.shown, 1))
    return [] if best is title else [best.text]
