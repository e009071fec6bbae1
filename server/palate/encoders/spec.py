"""An encoder's folder: its ONNX model, and the record of how to feed it."""

from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from msgspec import Struct, json
from numpy.typing import NDArray

from palate.errors import InputError

SPEC_FILE = "encoder.json"
MODEL_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"

Pixels = NDArray[np.uint8]


class Crop(Struct, frozen=True):
    """The shorter side is scaled to `resize`, and the middle `size` by `size` pixels are kept."""

    resize: int = 224
    size: int = 224
    resample: Literal["bilinear", "bicubic"] = "bicubic"


class Agreement(Struct, frozen=True):
    """Between two models' vectors of the same samples, once their mean is taken off."""

    cosine: float
    least_cosine: float
    neighbours: float  # the share of each sample's nearest that are the same


class EncoderSpec(Struct, frozen=True):
    source: str
    reads: Literal["text", "image"]
    length: int
    fingerprint: str  # of all that bears on a vector
    crop: Crop = Crop()
    precision: Literal["fp32", "int8"] = "fp32"
    max_tokens: int = 0
    prefix: str = ""  # put before every text
    # The graph does the next three itself. They are here for people to read.
    pooling: str = ""
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    adapted_steps: int = 0
    samples: str = ""  # what `agreement` was measured on
    agreement: Agreement | None = None  # of the int8 form with the fp32 one, kept or not


def read_spec(folder: Path) -> EncoderSpec:
    try:
        return json.decode((folder / SPEC_FILE).read_bytes(), type=EncoderSpec)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{folder} is no encoder ({error}); run `palate encoder add`") from None
