"""An encoder's ONNX graph, with its attention fused."""

from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from palate.errors import InputError, gist
from palate.training.encoders.originals import Original, TextOriginal
from palate.training.tracing import traced


def traced_graph(original: Original) -> onnx.ModelProto:
    if isinstance(original, TextOriginal):
        example, axes = torch.full((1, 7), 5), {"item": {1: "tokens"}}
    else:
        size = original.crop.size
        example, axes = torch.zeros((1, size, size, 3), dtype=torch.uint8), {}
    try:
        # What the tracer would warn of, a branch that depends on the input, fails the check
        # against the original.
        with _FusingAttention():
            content = traced(original, {"item": example}, ["vector"], axes, gradients=False)
    except Exception as error:  # the model's own code may raise anything
        raise InputError(f"this model cannot be exported to ONNX: {gist(error)}") from error
    return onnx.load_from_string(content)


class _FusingAttention(torch.overrides.TorchFunctionMode):
    """Has plain attention traced as onnxruntime's one operator for it."""

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = kwargs or {}
        if call is scaled_dot_product_attention and len(args) == 3:
            plain = options.get("attn_mask") is None and not options.get("is_causal")
            if plain and args[0].ndim == 4 and args[0].shape == args[1].shape == args[2].shape:
                heads, width = int(args[0].shape[1]), int(args[0].shape[3])
                joined = [each.transpose(1, 2).reshape(1, -1, heads * width) for each in args]
                mixed = _Attention.apply(*joined, heads, options.get("scale") or width**-0.5)
                return mixed.reshape(1, -1, heads, width).transpose(1, 2)
        return call(*args, **options)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, query: Tensor, key: Tensor, value: Tensor, *__: float) -> Tensor:
        return query.clone()  # only the shape matters to a trace

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, heads: int, scale: float) -> Any:
        return graph.op(
            "com.microsoft::MultiHeadAttention", query, key, value, num_heads_i=heads, scale_f=scale
        ).setType(query.type())
