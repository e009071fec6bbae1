"""Opens ONNX models, for encoders and bundles alike."""

from pathlib import Path
from typing import Any

import numpy as np

from palate.errors import InputError


def open_model(path: Path, threads: int) -> Any:
    import onnxruntime  # a server with no model does without it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not _has_vnni():
        # Then x86 sums int8 products in 16 bits. This picks a slower kernel that cannot overflow.
        options.add_session_config_entry("session.x64quantprecision", "1")
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime has no base class for its errors
        raise InputError(f"cannot load the model {path}: {error}") from error


def _has_vnni() -> bool:
    extensions = np.show_config("dicts").get("SIMD Extensions", {})
    present = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return not present.isdisjoint({"AVX512_CLX", "AVX512_ICL"})
