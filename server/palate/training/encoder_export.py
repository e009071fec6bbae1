"""Writes an encoder's folder."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import torch
from msgspec import json, structs

from palate.bundle.shelf import checksum
from palate.encoders.spec import MODEL_FILE, SPEC_FILE, TOKENIZER_FILE, EncoderSpec
from palate.training.encoder_originals import Original, TextOriginal
from palate.training.encoder_tracing import traced_graph


@torch.no_grad()
def export(original: Original, source: str, folder: Path, say: Callable[[str], None]) -> None:
    (folder / MODEL_FILE).write_bytes(traced_graph(original).SerializeToString())
    if isinstance(original, TextOriginal):
        length = original.vectors(["a"]).shape[1]
        original.tokenizer.backend_tokenizer.save(str(folder / TOKENIZER_FILE))
        spec = EncoderSpec(source, "text", length, "", max_tokens=original.max_tokens)
    else:
        size = original.crop.size
        length = original(torch.zeros(1, size, size, 3)).shape[1]
        spec = EncoderSpec(source, "image", length, "", original.crop)
    digest = hashlib.sha256("".join(map(checksum, sorted(folder.iterdir()))).encode())
    spec = structs.replace(spec, fingerprint=digest.hexdigest()[:32])
    (folder / SPEC_FILE).write_bytes(json.encode(spec))
