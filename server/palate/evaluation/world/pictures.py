"""Abstract pictures for a world's items, in related colours for each topic."""

import csv
from colorsys import hls_to_rgb
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw

from palate.evaluation.world.generate import World

_VARIANTS = 41  # for each topic
_TILE = 128  # twice its final size, for smooth edges
_TILES = 4


def add_pictures(world: World, items_file: Path) -> None:
    """Draw them beside the CSV file that `write_files` made, and name them in it."""
    (items_file.parent / "pictures").mkdir(exist_ok=True)
    with items_file.open(newline="") as file:
        header, *rows = csv.reader(file)
    drawn = set()
    for number, row in enumerate(rows):
        topic = int(world.items.topic[number])
        row.append(name := f"pictures/{topic}-{number % _VARIANTS}.jpg")
        if name not in drawn:
            drawn.add(name)
            picture = _picture(topic / world.shape.topics + 0.07, Random(name))
            picture.save(items_file.parent / name, quality=90)
    with items_file.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([[*header, "image"], *rows])


def _picture(hue: float, random: Random) -> Image.Image:
    hue, accent = hue + random.uniform(-0.03, 0.1), random.choice([-0.2, 0.2, 0.65])
    shades = [(0.04, 0.26, 0.35), (0, 0.46, 0.33), (accent, 0.68, 0.5), (-0.08, 0.9, 0.45)]
    colours = [
        tuple(round(255 * part) for part in hls_to_rgb((hue + shift) % 1, light, vivid))
        for shift, light, vivid in shades
    ]
    picture = Image.new("RGB", (_TILES * _TILE,) * 2)
    for place in range(_TILES**2):
        ground, ink = random.sample(colours, 2)
        tile = Image.new("RGB", (_TILE, _TILE), ground)
        discs = (-1, -1, 1, 1), (-1, -1, 1, 1), (0, -0.5, 1, 0.5), (0.2, 0.2, 0.8, 0.8)
        ImageDraw.Draw(tile).ellipse([_TILE * edge for edge in random.choice(discs)], ink)
        corner = place % _TILES * _TILE, place // _TILES * _TILE
        picture.paste(tile.rotate(90 * random.randrange(4)), corner)
    return picture.reduce(2)
