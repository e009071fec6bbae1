"""Finds the text encoder, in a local folder or on the Hugging Face hub, and copies it."""

import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download

from palate.bundle.shelf import checksum
from palate.encoders.text import MODEL_FILE, TOKENIZER_FILE
from palate.errors import InputError, UnavailableError

_MODEL_PLACES = (f"onnx/{MODEL_FILE}", MODEL_FILE)


def copy_text_model(name: str, data: Path, folder: Path) -> str:
    """Put the model and its tokenizer in a folder, and return their fingerprint."""
    local = data / Path(name).expanduser()
    files = _local_files(local) if local.is_dir() else _hub_files(name)
    folder.mkdir()
    for file, target in zip(files, (MODEL_FILE, TOKENIZER_FILE), strict=True):
        shutil.copyfile(file, folder / target)
    return checksum(folder / MODEL_FILE)[:16] + checksum(folder / TOKENIZER_FILE)[:16]


def _local_files(folder: Path) -> tuple[Path, Path]:
    models = [folder / place for place in _MODEL_PLACES if (folder / place).is_file()]
    if not models or not (folder / TOKENIZER_FILE).is_file():
        raise InputError(f"encoder.text: {folder} needs {MODEL_FILE} and {TOKENIZER_FILE}")
    return models[0], folder / TOKENIZER_FILE


def _hub_files(name: str) -> tuple[Path, Path]:
    # The cache first: a retrain needs no network, and keeps the model that it had.
    for cached_only in (True, False):
        try:
            model, tokenizer = (
                Path(hf_hub_download(name, file, local_files_only=cached_only))
                for file in (_MODEL_PLACES[0], TOKENIZER_FILE)
            )
        except Exception as error:  # the hub's client lets its HTTP library's errors through
            cause = str(error).strip().partition("\n")[0]
        else:
            return model, tokenizer
    raise UnavailableError(
        f"the text encoder {name} is not a folder, and cannot be downloaded ({cause}); set "
        f"encoder.text to a folder with {MODEL_FILE} and {TOKENIZER_FILE}"
    )
