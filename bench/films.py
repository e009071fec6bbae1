"""Films that training never saw. `python -m bench.films MOVIELENS PLOTS DATA`

MOVIELENS is the folder of ml-latest-small, and PLOTS a gzipped TSV of movie_id and plot. A fifth of
the films that have a plot are left out, with their ratings, and arrive by UpsertItems later.
"""

import argparse
import csv
from pathlib import Path

import grpc
import numpy as np

from bench.content import read_plots, vectors_of, write_rows
from bench.palate_server import palate_server
from palate.bundle.projection import Part, unit
from palate.config import Settings
from palate.ingest.importer import import_files
from palate.records import Item, keys_of
from palate.state.counters import ActionWeights
from palate.storage.opening import open_store
from palate.training.dataset import read_dataset
from palate.training.histories import Histories, Likes
from palate.training.train import train
from palate.training.unseen import rank_unseen
from palate.v1 import data_pb2, data_pb2_grpc, feed_pb2, feed_pb2_grpc

K = 20
NEW = {"attribute": {"name": "new", "equals": "yes"}}


def read_films(movielens: Path, plots_file: Path, genres: bool) -> list[Item]:
    plots = read_plots(plots_file)
    with (movielens / "movies.csv").open(encoding="utf-8", newline="") as file:
        return [
            Item(name, title, plots[name], tuple(listed.split("|")) if genres else ())
            for name, title, listed in csv.reader(file)
            if name in plots
        ]


def all_likes(ratings: Path, films: list[Item], scratch: Path) -> tuple[Likes, list[str]]:
    """As Palate reads the ratings, with places in `films`, and each user's id."""
    import_files(scratch, events=ratings)
    dataset = read_dataset(open_store(scratch))
    histories = Histories(dataset.events(), dataset)
    keys, numbers = np.unique(histories.entries["item"], return_inverse=True)
    likes = histories.likes(numbers, ActionWeights(Settings()), repeats=False)
    places = dict(zip(keys_of(f.item_id for f in films).tolist(), range(len(films)), strict=True))
    names = [str(number) for number in range(1000)]
    named = dict(zip(keys_of(names).tolist(), names, strict=True))
    return (
        likes.renumbered(np.array([places.get(key, -1) for key in keys.tolist()], np.int32)),
        [named[key] for key in histories.user_keys.tolist()],
    )


def train_without(films: list[Item], withheld: set[str], ratings: Path, data: Path) -> str:
    kept = [film for film in films if film.item_id not in withheld]
    rows = ((f.item_id, f.title, f.text, "|".join(f.categories)) for f in kept)
    write_rows(data / "items.csv", ("item_id", "title", "text", "categories"), rows)
    with ratings.open(newline="") as file:
        header, *events = csv.reader(file)
    known = {film.item_id for film in kept}
    write_rows(data / "events.csv", header, (row for row in events if row[1] in known))
    import_files(data, items=data / "items.csv", events=data / "events.csv")
    return train(data)


def feed_recall(data: Path, films: list[Item], wanted: dict[str, set[str]]) -> float:
    request = data_pb2.UpsertItemsRequest()
    for film in films:
        fields = {name: getattr(film, name) for name in ("item_id", "title", "text", "categories")}
        request.items.add(**fields, attributes={"new": "yes"})
    with palate_server(data) as server, grpc.insecure_channel(server.address) as channel:
        data_pb2_grpc.DataServiceStub(channel).UpsertItems(request)
        server.settle()
        get_feed, recalls = feed_pb2_grpc.FeedServiceStub(channel).GetFeed, []
        for user, liked in wanted.items():
            page = get_feed(feed_pb2.GetFeedRequest(user_id=user, page_size=K, filter=NEW))
            recalls.append(len(liked & {item.item_id for item in page.items}) / len(liked))
    return float(np.mean(recalls))


def main() -> None:
    parser = argparse.ArgumentParser(description="Recall among films that training never saw.")
    for name in ("movielens", "plots", "data"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--genres", action="store_true", help="give Palate the genres too")
    arguments = parser.parse_args()
    data, ratings = arguments.data, arguments.movielens / "ratings.csv"
    films = read_films(arguments.movielens, arguments.plots, arguments.genres)
    unseen = np.random.default_rng(0).permutation(len(films)) % 5 == 0
    new = [film for film, is_new in zip(films, unseen, strict=True) if is_new]
    likes, users = all_likes(ratings, films, data / "all-ratings")
    bundle = train_without(films, {film.item_id for film in new}, ratings, data)
    wanted: dict[str, set[str]] = {}
    for user, place, *_ in zip(*likes.where(unseen[likes.rows]), strict=True):
        wanted.setdefault(users[user], set()).add(films[place].item_id)
    served = feed_recall(data, new, wanted)
    raw, fused = vectors_of(films, data, bundle).values()
    vectors = {
        "raw text embedding": raw,
        "the same, centred": unit(raw - raw[~unseen].mean(axis=0)),
        "item2vec": fused,
    }
    keys = keys_of(film.item_id for film in films)
    recalls = {
        name: rank_unseen(Part.whole(each), keys, unseen, likes).recall(K).mean()
        for name, each in vectors.items()
    }
    print(f"\nRecall@{K} among {len(new):,} withheld films, for {len(wanted)} users:")
    for name, recall in {**recalls, "GetFeed": served, "chance": K / len(new)}.items():
        print(f"{name:20}{recall:8.4f}{recall / recalls['raw text embedding']:7.2f}x")


if __name__ == "__main__":
    main()
