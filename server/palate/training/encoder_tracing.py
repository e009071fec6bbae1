"""The ONNX graph of any torch model, by tracing it."""

import io
import warnings

import onnx
import torch

from palate.errors import InputError
from palate.training.encoder_originals import Original, TextOriginal

OPSET = 20


def traced_graph(original: Original) -> onnx.ModelProto:
    if isinstance(original, TextOriginal):
        example, axes = torch.full((1, 7), 5), {"item": {1: "tokens"}}
    else:
        size = original.crop.size
        example, axes = torch.zeros((1, size, size, 3), dtype=torch.uint8), {}
    file = io.BytesIO()
    try:
        # The older exporter takes a second where torch.export takes tens. What the tracer warns
        # of, a branch that depends on the input, would fail the check against the original.
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                original,
                (example,),
                file,  # type: ignore[arg-type]
                input_names=["item"],
                output_names=["vector"],
                dynamic_axes=axes,
                opset_version=OPSET,
                dynamo=False,
            )
    except Exception as error:  # the model's own code may raise anything
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"this model cannot be exported to ONNX: {cause}") from error
    return onnx.load_from_string(file.getvalue())
