"""Adapts a text encoder to a corpus: two spans of one text must find each other in a batch."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize

from palate.encoders.spec import read_spec
from palate.progress import Say
from palate.training.encoders.export import export
from palate.training.encoders.originals import TextOriginal, load_original
from palate.training.encoders.samples import text_samples
from palate.training.encoders.shelf import (
    changing_shelf,
    installed_encoder,
    new_encoder,
    place_of,
    plain_name,
)
from palate.training.encoders.sources import Precision, model_folder
from palate.training.loop import Fitted, Schedule, contrastive_loss, fit, in_bfloat16

LEAST_TEXTS = 200
LEAST_WORDS = 12
_MOST_CHARACTERS = 1500
# With the spaces after it. Thai, Japanese and Chinese have none, so two characters count as one.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}\s*|[^\s\u0e00-\u0e7f\u3040-\u9fff]+\s*")
_SPAN_WORDS = 32
_BATCH = 32
_HELD_OUT = 192
_RATE = 3e-5
_TEMPERATURE = 0.1


def adapted_encoder(data: Path, name: str, texts: Sequence[str], steps: int, say: Say) -> Path:
    """Made once for each encoder and number of steps, so that a retrain keeps its embeddings."""
    base = installed_encoder(data, name, "text", say)
    spec = read_spec(base)
    place = place_of(data, f"{plain_name(base.name)}-adapted-{steps}-{spec.fingerprint[:6]}")
    if place.is_dir():
        return place
    documents = [text for text in dict.fromkeys(texts) if len(_words(text)) >= LEAST_WORDS]
    if not steps or len(documents) < LEAST_TEXTS:
        say(
            f"The text encoder is not adapted: that takes {LEAST_TEXTS} different texts of "
            f"{LEAST_WORDS} words or more, and there are {len(documents)}"
        )
        return base
    original = load_original(model_folder(data, spec.source))
    assert isinstance(original, TextOriginal)
    fitted = adapt(original, documents, steps)
    with changing_shelf(data):
        if place.is_dir():
            return place
        with new_encoder(data, place) as folder:
            if fitted.steps:
                say(
                    f"Adapted the text encoder for {fitted.steps} steps, as {place.name}: held-out "
                    f"loss fell from {fitted.first_loss:.3f} to {fitted.loss:.3f}"
                )
                precision: Precision = "auto" if spec.precision == "int8" else "fp32"
                samples = text_samples(documents)
                export(original, spec.source, folder, precision, samples, say, fitted.steps)
            else:
                say("Adapting did not lower the held-out loss, so the text encoder stays as it was")
                # Stored all the same, so that the next training does not try again.
                shutil.copytree(base, folder, copy_function=_link_or_copy, dirs_exist_ok=True)
    return place


def adapt(model: TextOriginal, documents: Sequence[str], steps: int) -> Fitted:
    random = np.random.default_rng(0)
    order = random.permutation(len(documents))
    held, trained = np.split(order, [min(_HELD_OUT, len(order) // 4 // _BATCH * _BATCH)])
    checked = [[_spans(documents[at], random) for at in part] for part in held.reshape(-1, _BATCH)]
    # Most of the weights, of which a batch touches few; frozen, unseen words keep their places.
    model.network.get_input_embeddings().requires_grad_(False)

    def loss_of(pairs: list[tuple[str, str]]) -> torch.Tensor:
        with in_bfloat16(model):
            sides = torch.stack([model.vectors(side) for side in zip(*pairs, strict=True)]).float()
        # Centred, or the first steps would go on undoing the direction that all vectors share.
        left, right = normalize(sides - sides.mean((0, 1)), dim=2)
        return contrastive_loss(left, right, _TEMPERATURE)

    def batch_loss() -> torch.Tensor:
        chosen = random.choice(trained, _BATCH, replace=False)
        return loss_of([_spans(documents[at], random) for at in chosen])

    def checked_loss() -> float:
        return float(np.mean([float(loss_of(pairs)) for pairs in checked]))

    schedule = Schedule(steps, min(max(steps // 5, 20), 200), _RATE, warm_up=steps // 10)
    return fit("Adapting the text encoder", model, batch_loss, checked_loss, schedule)


def _words(text: str) -> list[str]:
    return _WORD.findall(text[:_MOST_CHARACTERS])


def _spans(text: str, random: np.random.Generator) -> tuple[str, str]:
    """One from each side of a random cut. They never overlap, or matching words would do."""
    words = _words(text)
    cut = random.integers(len(words) // 3, len(words) * 2 // 3 + 1)
    spans = []
    for side in (words[:cut], words[cut:]):
        start = random.integers(max(len(side) - _SPAN_WORDS, 0) + 1)
        spans.append("".join(side[start : start + _SPAN_WORDS]).strip())
    return spans[0], spans[1]


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
