"""Sentence vectors from an ONNX text model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from palate.errors import InputError
from palate.records import Floats

MODEL_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
MAX_TOKENS = 128


class TextEncoder:
    def __init__(self, folder: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
            self._tokenizer.enable_padding()
            self._tokenizer.enable_truncation(MAX_TOKENS)
            self._model = onnxruntime.InferenceSession(
                str(folder / MODEL_FILE), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # neither library has a base class for its errors
            raise InputError(f"cannot load the text encoder in {folder}: {error}") from error
        self._inputs = [entry.name for entry in self._model.get_inputs()]

    def encode(self, texts: Sequence[str]) -> Floats:
        """Unit vectors: the model's first output, averaged over tokens if it has one for each."""
        encodings = self._tokenizer.encode_batch(list(texts))
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        inputs = {
            "input_ids": np.array([encoding.ids for encoding in encodings], np.int64),
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(mask),
        }
        vectors = self._model.run(None, {name: inputs[name] for name in self._inputs})[0]
        if vectors.ndim == 3:
            vectors = np.einsum("btd,bt->bd", vectors, mask.astype(vectors.dtype))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
