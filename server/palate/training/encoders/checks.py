"""Measures whether two forms of a model, or of its preprocessing, agree."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from palate.bundle.projection import unit
from palate.encoders.pictures import read_picture
from palate.encoders.spec import Agreement
from palate.records import Floats
from palate.training.encoders.originals import PictureOriginal

NEIGHBOURS = 5


def agreement_of(vectors: Floats, reference: Floats) -> Agreement:
    """After centring, because any two of RoBERTa's raw vectors have a cosine near 1."""
    ours, theirs = (unit(each - reference.mean(0)) for each in (vectors, reference))
    cosines = (ours * theirs).sum(1)
    shared = (_nearest(ours)[:, :, None] == _nearest(theirs)[:, None]).any(2).mean()
    return Agreement(*(round(float(each), 5) for each in (cosines.mean(), cosines.min(), shared)))


def preprocessing_gap(original: PictureOriginal, files: Sequence[Path]) -> float:
    """The worst picture's mean difference from the model's own processor, in levels of 255."""
    gaps = []
    for file in files:
        ours = original.normalised(torch.from_numpy(read_picture(file, original.crop))[None])[0]
        with Image.open(file) as picture:
            theirs = original.prepared(picture)
        # Libraries round an odd margin differently, which moves the crop by a pixel.
        side = original.crop.size - 1
        shifts = [ours[:, y : y + side, x : x + side] for y in (0, 1) for x in (0, 1)]
        gaps.append(min(float((each - theirs[:, :side, :side]).abs().mean()) for each in shifts))
    return max(gaps) * 255 * max(original.std)


def _nearest(vectors: Floats) -> np.ndarray:
    likeness = vectors @ vectors.T
    np.fill_diagonal(likeness, -np.inf)
    return np.argsort(-likeness, axis=1)[:, :NEIGHBOURS]
