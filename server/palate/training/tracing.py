"""A torch model as ONNX."""

import io
import warnings
from collections.abc import Mapping, Sequence

import torch

_OPSET = 20


def traced(
    model: torch.nn.Module,
    example: Mapping[str, torch.Tensor],
    outputs: Sequence[str],
    free_axes: Mapping[str, Mapping[int, str]] | None = None,
    gradients: bool = True,
) -> bytes:
    """`example` names the model's arguments in order. Only `free_axes` may differ from it."""
    file = io.BytesIO()
    # The older exporter takes a second where torch.export takes tens. With gradients on, torch
    # keeps off the fused transformer kernels, which ONNX lacks.
    with warnings.catch_warnings(action="ignore"), torch.set_grad_enabled(gradients):
        torch.onnx.export(
            model,
            tuple(example.values()),
            file,  # type: ignore[arg-type]
            input_names=list(example),
            output_names=outputs,
            dynamic_axes=free_axes,
            opset_version=_OPSET,
            dynamo=False,
        )
    return file.getvalue()
