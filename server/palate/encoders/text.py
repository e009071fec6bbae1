"""Sentence vectors from an ONNX text model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from palate.encoders.runtime import ItemModel
from palate.encoders.spec import TOKENIZER_FILE
from palate.errors import InputError
from palate.records import Floats

# The tokenizer reads all of a text before it cuts, so a very long one is cut for it.
_MOST_CHARACTERS = 4096


class TextEncoder:
    def __init__(self, folder: Path, threads: int) -> None:
        self._model = ItemModel(folder, threads)
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        except Exception as error:  # tokenizers raises nothing narrower
            raise InputError(f"cannot load the tokenizer in {folder}: {error}") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._model.spec.max_tokens)

    def encode(self, texts: Sequence[str]) -> Floats:
        """Unit vectors, one for each text."""
        prefix = self._model.spec.prefix
        tokens = [self._tokenizer.encode(prefix + text[:_MOST_CHARACTERS]).ids for text in texts]
        return self._model.vectors([np.array(ids, np.int64) for ids in tokens])
