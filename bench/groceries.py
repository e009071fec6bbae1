"""MAP@10 of each encoder and of their fusion. `python -m bench.groceries GROCERY DATA`

GROCERY is the folder with photos.csv. Each photo is a post with the image, a clip of it, and a
caption of four words drawn from its product's description. The set has no interactions, so they
are simulated: a visit likes eight training photos of one coarse class, most of them of one product,
and one in five at random. MAP is taken among the test photos, which have no events.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from PIL import Image

from bench.content import vectors_of, write_rows
from palate.bundle.projection import unit
from palate.ingest.importer import import_files
from palate.storage.opening import open_store
from palate.training.dataset import read_dataset
from palate.training.neighbour_precision import mean_average_precision
from palate.training.train import train
from tests.media_files import clip

VISITS = 1500
LEVELS = ("coarse_class_id", "class_id")
Photo = dict[str, str]


def write_posts(grocery: Path, photos: list[Photo], files: Path) -> Path:
    with (grocery / "classes.csv").open(newline="") as file:
        _, *classes = csv.reader(file)
    words = {row[1]: (grocery / row[5].lstrip("/")).read_text().split() for row in classes}
    files.mkdir(parents=True, exist_ok=True)
    random, rows = np.random.default_rng(0), []
    for number, photo in enumerate(photos):
        path = (grocery / photo["path"]).resolve()
        still = np.array(Image.open(path).convert("RGB"))
        even = still[: len(still) & ~1, : still.shape[1] & ~1]
        (files / f"{number}.mp4").write_bytes(clip([even]))
        caption = " ".join(random.choice(words[photo["class_id"]], 4))
        rows.append((number, caption, path, f"{number}.mp4"))
    return write_rows(files / "items.csv", ("item_id", "title", "image", "video"), rows)


def write_visits(photos: list[Photo], files: Path) -> Path:
    random, rows = np.random.default_rng(0), []
    known = np.flatnonzero([photo["split"] == "train" for photo in photos])
    coarse, fine = (np.array([photos[place][level] for place in known]) for level in LEVELS)
    for user, first in enumerate(random.integers(len(known), size=VISITS)):
        kinds = ((0.5, fine == fine[first]), (0.3, coarse == coarse[first]), (0.2, fine == fine))
        chances = sum(share * alike / alike.sum() for share, alike in kinds)
        rows += [(user, item) for item in dict.fromkeys(random.choice(known, 8, p=chances))]
    return write_rows(files / "events.csv", ("user_id", "item_id"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description="MAP@10 of neighbours on grocery photos.")
    parser.add_argument("grocery", type=Path)
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    grocery, data, files = arguments.grocery, arguments.data, arguments.data / "files"
    with (grocery / "photos.csv").open(newline="") as file:
        photos = list(csv.DictReader(file))
    items, events = write_posts(grocery, photos, files), write_visits(photos, files)
    import_files(data, items=items, events=events)
    tested = {str(place): photo for place, photo in enumerate(photos) if photo["split"] == "test"}
    posts = list(map(read_dataset(open_store(data)).items.__getitem__, tested))
    (data / "palate.toml").write_text('[encoder]\ntext = ""\n')
    pictures = vectors_of(posts, data, train(data, force=True))["item2vec"]
    (data / "palate.toml").unlink()
    raw = vectors_of(posts, data, train(data, force=True))
    fused = raw.pop("item2vec")
    centred = {name: unit(each - each.mean(axis=0)) for name, each in raw.items()}
    vectors = raw | {f"{name}, centred": each for name, each in centred.items()}
    vectors |= {
        "concatenated": unit(np.hstack(list(centred.values()))),
        "fused, no text": pictures,
        "fused": fused,
    }
    print(f"\n{f'MAP@10 of {len(posts)}':18}{'category':>14}{'sub-category':>14}")
    for name, each in vectors.items():
        labels = ([photo[level] for photo in tested.values()] for level in LEVELS)
        print(f"{name:18}", *(f"{mean_average_precision(each, own, 10):13.3f}" for own in labels))


if __name__ == "__main__":
    main()
