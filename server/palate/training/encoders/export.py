"""Writes an encoder's folder: exports the model, checks it, and tries an int8 form."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from msgspec import json, structs
from numpy.typing import NDArray

from palate.bundle.shelf import checksum
from palate.encoders.pictures import read_picture
from palate.encoders.runtime import ItemModel
from palate.encoders.spec import MODEL_FILE, SPEC_FILE, TOKENIZER_FILE, EncoderSpec
from palate.encoders.text import TextReader
from palate.errors import InputError
from palate.progress import Say
from palate.records import Floats
from palate.training.encoders.checks import NEIGHBOURS, agreement_of, preprocessing_gap
from palate.training.encoders.int8 import has_matrices, to_int8
from palate.training.encoders.originals import Original, PictureOriginal, TextOriginal
from palate.training.encoders.samples import SAMPLES, Samples, generated_pictures, generated_texts
from palate.training.encoders.sources import Precision
from palate.training.encoders.tracing import traced_graph

Items = list[NDArray[Any]]

_CHECKED = 6  # generated samples, on which the export must match the original
_CALIBRATING = 8  # samples that int8 is fitted to, and so not judged on
_LEAST_EXPORT_COSINE = 0.999
_MOST_PIXEL_GAP = 2.0
_LEAST_INT8_COSINE = 0.99
_LEAST_INT8_NEIGHBOURS = 0.85


@torch.no_grad()
def export(
    original: Original,
    source: str,
    folder: Path,
    precision: Precision,
    own: Samples,
    say: Say,
    adapted_steps: int = 0,
) -> None:
    graph = traced_graph(original)
    if precision == "int8" and not has_matrices(graph):
        raise InputError(f"{source} is convolutional, and has no int8 form; leave --precision out")
    tries_int8 = precision != "fp32" and has_matrices(graph)
    if isinstance(original, TextOriginal):
        spec, expected, generated, items = _text_parts(original, folder, own)
    else:
        count = SAMPLES if tries_int8 and not own else _CHECKED
        spec, expected, generated, items = _picture_parts(original, count, own, say)
    spec = structs.replace(spec, source=source, adapted_steps=adapted_steps)
    _write(folder, graph, spec)
    reference = _checked_vectors(folder, generated, expected, items if tries_int8 else [], say)
    if tries_int8:
        samples = f"{len(reference)} {'of your' if own else 'generated'} samples"
        spec = structs.replace(spec, samples=samples)
        # Generated samples join the user's, so that titles alone do not set the ranges.
        calibrating = items[:_CALIBRATING] + (generated[:3] if own else [])
        spec = _with_int8(folder, graph, spec, precision, calibrating, items, reference, say)
    _seal(folder, spec)


def _text_parts(
    original: TextOriginal, folder: Path, own: Sequence[Any]
) -> tuple[EncoderSpec, Floats, Items, Items]:
    """The spec, the original's vectors of the first generated items, those, and items for int8."""
    original.tokenizer.backend_tokenizer.save(str(folder / TOKENIZER_FILE))
    texts = generated_texts()
    # One alone and the rest padded together, so that both must equal ours.
    expected = torch.cat([original.vectors(texts[:1]), original.vectors(texts[1:_CHECKED])]).numpy()
    spec = EncoderSpec(
        "",
        "text",
        expected.shape[1],
        "",
        max_tokens=original.max_tokens,
        prefix=original.prefix,
        pooling=original.pooling,
    )
    reader = TextReader(folder, spec)
    return spec, expected, reader.tokens(texts[:_CHECKED]), reader.tokens(own or texts)


def _picture_parts(
    original: PictureOriginal, count: int, own: Sequence[Any], say: Say
) -> tuple[EncoderSpec, Floats, Items, Items]:
    crop = original.crop
    with TemporaryDirectory() as scratch:
        files = generated_pictures(Path(scratch), count)
        gap = preprocessing_gap(original, files[:_CHECKED])
        generated = [read_picture(file, crop) for file in files]
    if not gap <= _MOST_PIXEL_GAP:
        raise InputError(
            f"this model prepares pictures in a way that Palate cannot follow ({gap:.1f} levels "
            "of 255 apart); choose another model"
        )
    say(
        f"  pictures: {crop.resample} to {crop.resize}, cropped to {crop.size}; "
        f"{gap:.2f} levels of 255 from the model's own processor"
    )
    expected = original(torch.from_numpy(np.stack(generated[:_CHECKED]))).numpy()
    spec = EncoderSpec(
        "",
        "image",
        expected.shape[1],
        "",
        crop,
        pooling=original.pooling,
        mean=original.mean,
        std=original.std,
    )
    items = [read_picture(file, crop) for file in own] or generated
    return spec, expected, generated[:_CHECKED], items


def _checked_vectors(
    folder: Path, generated: Items, expected: Floats, items: Items, say: Say
) -> Floats:
    """Checks the export, and returns its vectors of the items that int8 will be judged on."""
    model = ItemModel(folder, torch.get_num_threads())
    try:
        cosine = agreement_of(model.vectors(generated), expected).least_cosine
    except Exception as error:  # onnxruntime has no base class for its errors
        raise InputError(f"the exported model does not run ({error}); choose another") from error
    if not cosine >= _LEAST_EXPORT_COSINE:
        raise InputError(
            f"the exported model differs from the original (cosine {cosine:.4f}); choose another"
        )
    say(f"  fp32 against the original: least cosine {cosine:.4f}")
    return model.vectors(items[_CALIBRATING:])


def _with_int8(
    folder: Path,
    graph: onnx.ModelProto,
    spec: EncoderSpec,
    precision: Precision,
    calibrating: Items,
    items: Items,
    reference: Floats,
    say: Say,
) -> EncoderSpec:
    with TemporaryDirectory(dir=folder) as scratch:
        trial = Path(scratch)
        to_int8(graph, calibrating, trial / MODEL_FILE)
        _write(trial, graph, spec)
        vectors = ItemModel(trial, torch.get_num_threads()).vectors(items[_CALIBRATING:])
        found = agreement_of(vectors, reference)
        good = found.cosine >= _LEAST_INT8_COSINE and found.neighbours >= _LEAST_INT8_NEIGHBOURS
        if good or precision == "int8":
            (trial / MODEL_FILE).replace(folder / MODEL_FILE)
            spec = structs.replace(spec, precision="int8")
    verdict = "" if good else ", as asked" if precision == "int8" else ", since int8 loses too much"
    say(
        f"  int8 against fp32, on {spec.samples}: cosine {found.cosine:.4f} (least "
        f"{found.least_cosine:.4f}), {found.neighbours:.0%} of the {NEIGHBOURS} nearest the same\n"
        f"  keeping {spec.precision}{verdict}"
    )
    return structs.replace(spec, agreement=found)


def _write(folder: Path, graph: onnx.ModelProto, spec: EncoderSpec) -> None:
    (folder / MODEL_FILE).write_bytes(graph.SerializeToString())
    (folder / SPEC_FILE).write_bytes(json.encode(spec))


def _seal(folder: Path, spec: EncoderSpec) -> None:
    files = [checksum(file) for file in sorted(folder.iterdir()) if file.name != SPEC_FILE]
    digest = hashlib.sha256(json.encode([files, spec.crop, spec.max_tokens, spec.prefix]))
    spec = structs.replace(spec, fingerprint=digest.hexdigest()[:32])
    (folder / SPEC_FILE).write_bytes(json.format(json.encode(spec)))
