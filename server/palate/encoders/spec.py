"""An encoder's folder: its ONNX model, and the record of how to feed it."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, json

from palate.errors import InputError

SPEC_FILE = "encoder.json"
MODEL_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"


class Crop(Struct, frozen=True):
    """The shorter side is scaled to `resize`, and the middle `size` by `size` pixels are kept."""

    resize: int = 224
    size: int = 224
    resample: Literal["bilinear", "bicubic"] = "bicubic"


class EncoderSpec(Struct, frozen=True):
    source: str
    reads: Literal["text", "image"]
    length: int
    fingerprint: str  # of all that bears on a vector
    crop: Crop = Crop()


def read_spec(folder: Path) -> EncoderSpec:
    try:
        return json.decode((folder / SPEC_FILE).read_bytes(), type=EncoderSpec)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{folder} is no encoder ({error}); run `palate encoder add`") from None
