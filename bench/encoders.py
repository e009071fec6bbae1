"""Palate's encoders against the same models under transformers and timm.

python -m bench.encoders {speed,quality,adaptation} DIR PLOTS MOVIES GROCERY

DIR is a data folder, where the encoders are added on the first run. PLOTS is plots.tsv.gz, MOVIES
is ml-latest-small's movies.csv, and GROCERY is the folder with photos.csv.
"""

import argparse
import csv
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from bench.content import read_plots
from palate.bundle.projection import unit
from palate.encoders.pictures import read_picture
from palate.encoders.runtime import ItemModel
from palate.encoders.spec import read_spec
from palate.encoders.text import TextEncoder
from palate.records import Floats
from palate.training.encoders.checks import agreement_of
from palate.training.encoders.originals import load_original
from palate.training.encoders.shelf import installed_encoder
from palate.training.encoders.sources import Reads, model_folder
from palate.training.encoders.text_adaptation import adapted_encoder
from palate.training.neighbour_precision import mean_average_precision

MODELS: dict[str, Reads] = {
    "sentence-transformers/all-MiniLM-L6-v2": "text",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "text",
    "FacebookAI/roberta-base": "text",
    "facebook/dinov2-small": "image",
    "timm/efficientnet_b0.ra_in1k": "image",
}
GENRES = {"Children", "Crime", "Documentary", "Horror", "Romance", "Sci-Fi", "War", "Western"}
FILMS_A_GENRE = 60

Encode = Callable[[Sequence[Any]], Any]


class Labelled(NamedTuple):
    items: list[Any]
    labels: list[str]

    def score(self, vectors: Floats) -> float:
        return mean_average_precision(unit(vectors - vectors.mean(0)), self.labels, 10)


def films(plots: Path, movies: Path, half: int = 0) -> tuple[Labelled, list[str]]:
    """Films with just one of GENRES, and all other texts. Settings were chosen on half 1."""
    plot_of = read_plots(plots)
    with movies.open() as file:
        rows = [row for row in csv.DictReader(file) if row["movieId"] in plot_of]
    texts = [f"{row['title']}\n{plot_of[row['movieId']]}" for row in rows]
    by_genre: dict[str, list[str]] = {genre: [] for genre in sorted(GENRES)}
    for place in np.random.default_rng(0).permutation(len(rows)):
        if len(found := GENRES.intersection(rows[place]["genres"].split("|"))) == 1:
            by_genre[found.pop()].append(texts[place])
    genre_of = {
        text: genre for genre, each in by_genre.items() for text in each[half::2][:FILMS_A_GENRE]
    }
    others = [text for text in texts if text not in genre_of]
    return Labelled(list(genre_of), list(genre_of.values())), others


def photos(folder: Path) -> Labelled:
    with (folder / "photos.csv").open() as file:
        rows = list(csv.DictReader(file))
    return Labelled([folder / row["path"] for row in rows], [row["class_id"] for row in rows])


class Pair:
    """One model, as Palate runs it and as its own library does."""

    def __init__(self, data: Path, model: str, threads: int) -> None:
        self.reads, self._pool = MODELS[model], ThreadPoolExecutor(threads)
        folder = installed_encoder(data, model, self.reads, print)
        self.spec = read_spec(folder)
        self.name = f"{folder.name} ({self.spec.precision})"
        self.encode: Encode = (
            TextEncoder(folder, threads).encode
            if self.reads == "text"
            else ItemModel(folder, threads).vectors
        )
        self.original: Any = load_original(model_folder(data, model))
        if self.reads == "image":  # the layout in which torch convolves fastest
            self.original.to(memory_format=torch.channels_last)

    def ours(self, items: Sequence[Any]) -> Floats:
        return self.encode(items if self.reads == "text" else self.pixels(items))

    def theirs(self, items: Sequence[Any]) -> torch.Tensor:
        return self.original.vectors(items if self.reads == "text" else self.prepared(items))

    def pixels(self, files: Sequence[Path]) -> Any:
        return np.stack(list(self._pool.map(partial(read_picture, crop=self.spec.crop), files)))

    def prepared(self, files: Sequence[Path]) -> torch.Tensor:
        each = self._pool.map(lambda file: self.original.prepared(Image.open(file)), files)
        return torch.stack(list(each)).contiguous(memory_format=torch.channels_last)


@torch.inference_mode()
def batched(encode: Encode, items: Sequence[Any], size: int) -> list[Any]:
    return [encode(items[start : start + size]) for start in range(0, len(items), size)]


def rate(encode: Encode, items: Sequence[Any], size: int) -> float:
    start = time.perf_counter()
    batched(encode, items, size)
    return len(items) / (time.perf_counter() - start)


def race(label: str, ours: Encode, our_items: Any, theirs: Encode, their_items: Any) -> None:
    """The best of three turns each. The peer has a batch size for each, and keeps the fastest."""
    batched(ours, our_items[:2], 2)
    batched(theirs, their_items[:2], 2)
    sizes = (16, 64, 32) if len(our_items) > 32 else (4, 16, 8)
    turns = [(rate(ours, our_items, 16), rate(theirs, their_items, size)) for size in sizes]
    fastest = int(np.argmax([turn[1] for turn in turns]))
    mine, peer = np.max(turns, axis=0)
    with torch.autocast("cpu", torch.bfloat16):
        halved = max(rate(theirs, their_items, sizes[fastest]) for _ in range(2))
    print(
        f"{label}: {mine:.1f}/s against {peer:.1f}/s at batch {sizes[fastest]}, {mine / peer:.1f}x;"
        f" against bfloat16's {halved:.1f}/s, {mine / halved:.1f}x",
        flush=True,
    )


def speed(pair: Pair, labelled: Labelled) -> None:
    items = labelled.items[:: len(labelled.items) // 16][:16]
    if pair.reads == "image":
        prepared = pair.prepared(items)
        race(
            f"{pair.name}, model", pair.encode, pair.pixels(items), pair.original.vectors, prepared
        )
        race(f"{pair.name}, files", pair.ours, items, pair.theirs, items)
        return
    titles = [text.partition("\n")[0] for text in labelled.items[::6][:64]]
    for label, texts in (("plots", items), ("titles", titles)):
        ordered = sorted(texts, key=lambda text: len(pair.original.tokenizer.tokenize(text)))
        race(f"{pair.name}, {label}", pair.ours, texts, pair.theirs, ordered)


def quality(pair: Pair, labelled: Labelled) -> None:
    ours = np.concatenate(batched(pair.ours, labelled.items, 16))
    theirs = torch.cat(batched(pair.theirs, labelled.items, 4)).numpy()
    print(
        f"{pair.name}: MAP@10 {labelled.score(ours):.4f} against {labelled.score(theirs):.4f} on "
        f"{len(ours)} items; {agreement_of(ours, theirs)}",
        flush=True,
    )


def adaptation(arguments: Any, model: str, labelled: Labelled, corpus: list[str]) -> None:
    before = installed_encoder(arguments.data, model, "text", print)
    start = time.process_time()
    after = adapted_encoder(arguments.data, model, corpus, arguments.steps, print)
    print(f"{len(corpus)} texts, {time.process_time() - start:.0f} s of CPU")
    for folder in (before, after):
        vectors = TextEncoder(folder, arguments.threads).encode(labelled.items)
        print(f"{folder.name}: MAP@10 {labelled.score(vectors):.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("speed", "quality", "adaptation"))
    for name in ("data", "plots", "movies", "grocery"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--steps", type=int, default=100, help="of adaptation")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    texts, corpus = films(arguments.plots, arguments.movies)
    labelled = {"text": texts, "image": photos(arguments.grocery)}
    for model in arguments.models:
        if arguments.measure != "adaptation":
            measure = speed if arguments.measure == "speed" else quality
            measure(Pair(arguments.data, model, arguments.threads), labelled[MODELS[model]])
        elif MODELS[model] == "text":
            adaptation(arguments, model, texts, corpus)


if __name__ == "__main__":
    main()
