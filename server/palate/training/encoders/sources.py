"""Finds a model's files, in a folder or on the Hugging Face hub, and says what it reads."""

import json
from pathlib import Path
from typing import Any, Literal

import huggingface_hub  # loads its parts on first use

from palate.errors import InputError, UnavailableError, gist

Reads = Literal["text", "image"]
Precision = Literal["auto", "fp32", "int8"]

_SMALL_FILES = ["*.json", "vocab.txt", "merges.txt", "*.model"]
# A pickle is fetched only if there is nothing else, and torch reads only tensors from it.
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
PICTURE_TYPES = ("clip", "clip_vision_model", "dinov2")


def model_folder(data: Path, source: str) -> Path:
    folder = data / Path(source).expanduser()
    if not folder.is_dir():
        if source.startswith(("/", ".", "~")) or source.count("/") > 1:
            raise InputError(f"{folder} is not a folder; name a model's folder or a hub model")
        folder = _downloaded(source)
    if not (folder / "config.json").is_file() or not _has_weights(folder):
        raise InputError(
            f"{source} needs config.json and model.safetensors, as transformers and timm save them"
        )
    return folder


def settings_in(path: Path) -> Any:
    """A JSON file that a model need not have."""
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}") from None


def what_it_reads(folder: Path) -> Reads:
    config = settings_in(folder / "config.json")
    if not isinstance(config, dict):
        raise InputError(f"{folder / 'config.json'} is not a model's configuration")
    if "auto_map" in config:
        raise InputError(f"{folder} comes with code of its own, which Palate never runs")
    if "pretrained_cfg" in config or config.get("model_type") in PICTURE_TYPES:
        return "image"
    if "vocab_size" in config and not config.get("is_encoder_decoder"):
        return "text"
    raise InputError(
        f"models of type {config.get('model_type')} are not supported; use a text encoder such "
        "as BERT or RoBERTa, or CLIP, DINOv2 or a timm model"
    )


def _has_weights(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in _WEIGHTS)


def _downloaded(name: str) -> Path:
    cause = "it has no weights that transformers or timm can read"
    # The cache first, so that a model that was fetched once needs no network.
    for cached_only in (True, False):
        for weights in _WEIGHTS:
            patterns = [*_SMALL_FILES, weights]
            try:
                found = huggingface_hub.snapshot_download(
                    name, allow_patterns=patterns, local_files_only=cached_only
                )
            except Exception as error:  # the hub's client lets its HTTP library's errors through
                if not cached_only:
                    cause = gist(error)
                    break
            else:
                if _has_weights(folder := Path(found)):
                    return folder
    raise UnavailableError(
        f"the encoder {name} is not a folder, and cannot be downloaded ({cause}); copy the model "
        "to a folder, and name that in the [encoder] settings"
    )
