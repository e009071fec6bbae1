"""Sentence vectors from an ONNX text model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from palate.encoders.runtime import ItemModel
from palate.encoders.spec import TOKENIZER_FILE, EncoderSpec
from palate.errors import InputError
from palate.records import Floats

# The tokenizer reads all of a text before it cuts, so a very long one is cut for it.
_MOST_CHARACTERS = 4096


class TextReader:
    def __init__(self, folder: Path, spec: EncoderSpec) -> None:
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        except Exception as error:  # tokenizers raises nothing narrower
            raise InputError(f"cannot load the tokenizer in {folder}: {error}") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(spec.max_tokens)
        self._prefix = spec.prefix

    def tokens(self, texts: Sequence[str]) -> list[NDArray[np.int64]]:
        found = [self._tokenizer.encode(self._prefix + text[:_MOST_CHARACTERS]) for text in texts]
        # A tokenizer that adds no markers may find nothing, and a model needs one token.
        return [np.array(each.ids or [0], np.int64) for each in found]


class TextEncoder:
    def __init__(self, folder: Path, threads: int) -> None:
        self._model = ItemModel(folder, threads)
        self._reader = TextReader(folder, self._model.spec)

    def encode(self, texts: Sequence[str]) -> Floats:
        """Unit vectors, one for each text."""
        return self._model.vectors(self._reader.tokens(texts))
