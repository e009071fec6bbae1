"""Texts and pictures to check an encoder on: the user's own, or generated ones."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from palate.encoders.pictures import read_picture
from palate.encoders.spec import Crop
from palate.errors import InputError
from palate.records import Items
from palate.storage.opening import holds_data, open_store
from palate.storage.sharing import MEDIA_FOLDER
from palate.training.encoders.sources import Reads

Samples = Sequence[str] | Sequence[Path]
T = TypeVar("T")

SAMPLES = 56
LEAST_SAMPLES = 24
_POOL = 2000
_SENTENCES = """\
The council voted on Tuesday to close the old bridge for repairs.
Prices rose by 3.2% in March, and the central bank left rates alone.
A late goal sent the visitors into the final for the first time since 1998.
She ran the marathon in under three hours, in the rain!
Roast the peppers, then blend them with garlic, lemon and olive oil.
My sourdough never rises. What am I doing wrong?
Waterproof hiking boots, size 42, worn twice.
This phone's battery lasts two days, but the camera is poor at night.
Astronomers have found water vapour around a distant planet.
The new vaccine halved hospital stays in a trial of 12,000 adults.
A retired detective returns to his home town to solve one last murder.
Two strangers meet on a night train and fall in love.
The band's third album trades guitars for synthesisers.
How to fix a memory leak in a Python web server
Ten quiet beaches that you can reach without a car
Our puppy saw snow today and refused to come back inside :)
Prune roses in late winter, just above an outward bud.
Happy birthday, Grandma, with love from all of us
Storms will reach the coast by evening, so stay indoors.
The museum is showing maps from the Ottoman Empire until June.
Завтра в городе откроется новая библиотека для детей.
El tren de la mañana llegó con una hora de retraso.
Im Herbst sammeln wir Pilze und kochen daraus eine Suppe.
今天的比赛因为大雨推迟了。""".splitlines()


def own_samples(data: Path, reads: Reads, given: Sequence[Path]) -> Samples:
    """From the given files and folders, or else from the data folder. Empty if that has too few."""
    for path in given:
        if not path.exists():
            raise InputError(f"--samples: {path} does not exist")
    roots = given or [data / MEDIA_FOLDER]
    files = (
        file for root in roots for file in (root, *sorted(_some_under(root))) if file.is_file()
    )
    samples: Samples
    if reads == "image":
        samples = list(islice(_readable(_shuffled(files)), SAMPLES))
    else:
        samples = text_samples(_lines(files) if given else _stored_texts(data))
    if given and len(samples) < LEAST_SAMPLES:
        kind = "pictures" if reads == "image" else "different lines of text"
        raise InputError(f"--samples has {len(samples)} {kind}; give at least {LEAST_SAMPLES}")
    return samples if len(samples) >= LEAST_SAMPLES else []


def text_samples(texts: Iterable[str]) -> list[str]:
    return _shuffled(filter(str.strip, texts))[:SAMPLES]


def generated_texts() -> list[str]:
    """Of every length from a title to more than an encoder reads."""
    random = np.random.default_rng(0)
    counts = np.resize([2, 14, 1, 4, 7, 3], SAMPLES)
    return [" ".join(random.choice(_SENTENCES, count, replace=False)) for count in counts]


def generated_pictures(folder: Path, count: int) -> list[Path]:
    """Overlapping shapes of many sizes, which have roughly the statistics of photographs."""
    random = np.random.default_rng(0)
    paths = [folder / f"{number}.bmp" for number in range(count)]
    for number, path in enumerate(paths):
        size = ((400, 300), (270, 360), (200, 200))[number % 3]
        palette = random.integers(0, 256, (random.integers(2, 7), 3))
        picture = Image.new("RGB", size, tuple(palette[0].tolist()))
        pen = ImageDraw.Draw(picture)
        draw = (pen.ellipse, pen.rectangle, pen.line)[random.integers(3)]
        for rank in range(1, 2 ** random.integers(4, 10)):
            centre, reach = random.random(2) * size, random.uniform(60, 200, 2) / rank**0.5
            colour = (random.choice(palette) + random.normal(0, 20, 3)).clip(0, 255).astype(int)
            draw([*(centre - reach), *(centre + reach)], tuple(colour.tolist()))
        picture.filter(ImageFilter.GaussianBlur(random.uniform(0.7, 2))).save(path)
    return paths


def _some_under(folder: Path) -> Iterator[Path]:
    return islice(folder.rglob("*"), _POOL)


def _shuffled(values: Iterable[T]) -> list[T]:
    distinct = list(dict.fromkeys(islice(values, _POOL)))
    return [distinct[place] for place in np.random.default_rng(0).permutation(len(distinct))]


def _readable(files: Iterable[Path]) -> Iterator[Path]:
    for file in files:
        with suppress(InputError):
            read_picture(file, Crop(8, 8))
            yield file


def _lines(files: Iterable[Path]) -> Iterator[str]:
    for file in files:
        try:
            with file.open(encoding="utf-8") as lines:
                yield from map(str.strip, lines)
        except UnicodeDecodeError:
            raise InputError(f"--samples: {file} is not UTF-8 text") from None


def _stored_texts(data: Path) -> Iterator[str]:
    if not holds_data(data):
        return
    store = open_store(data)
    with closing(store.local.sql):
        for _, record in store.records(store.last_position()):
            if isinstance(record, Items):
                yield from (f"{item.title}\n{item.text}".strip() for item in record.items)
