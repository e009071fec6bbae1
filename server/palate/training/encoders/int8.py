"""Rewrites a graph's matrix products and embedding tables to int8. Convolutions stay as they are.

A transformer's activations have a few huge channels and a few huge tokens, which would take the
whole range of a byte. So each channel is centred and scaled as calibration found it, with the
inverse folded into the weights and bias, and each token gets its own scale at run time.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from palate.onnx_models import open_model
from palate.records import Floats

_SMOOTHING = 0.6  # how much of a channel's spread moves into the weights
_LEAST_TABLE_ROWS = 4096  # positions are too few to be worth their error
_CONTRIB = "com.microsoft"


class _Bytes(NamedTuple):
    """An activation that has been quantised: (values - centre) / spread / token_scale."""

    name: str
    centre: Floats
    spread: Floats
    token_scale: str


def has_matrices(model: onnx.ModelProto) -> bool:
    return bool(_products(model.graph))


def to_int8(model: onnx.ModelProto, items: Sequence[NDArray[np.integer]], scratch: Path) -> None:
    """In place. `items` calibrate it, and the file `scratch` is overwritten."""
    rewriter = _Rewriter(model.graph, _activations(model, items, scratch))
    nodes, constants = rewriter.rewritten()
    for field in ("node", "initializer", "value_info"):
        model.graph.ClearField(field)
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(constants)
    if all(each.domain != _CONTRIB for each in model.opset_import):
        model.opset_import.append(helper.make_opsetid(_CONTRIB, 1))


def _products(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    matrices = {each.name for each in graph.initializer if len(each.dims) == 2}
    return [node for node in graph.node if node.op_type == "MatMul" and node.input[1] in matrices]


def _activations(
    model: onnx.ModelProto, items: Sequence[NDArray[np.integer]], scratch: Path
) -> dict[str, tuple[Floats, Floats]]:
    """For each input of a product: its channels' means, and how far they stray from them."""
    names = sorted({node.input[0] for node in _products(model.graph)})
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    scratch.write_bytes(model.SerializeToString())
    del model.graph.output[1:]
    session = open_model(scratch, 1)
    summaries: dict[str, list[Any]] = {name: [] for name in names}
    for item in items:
        for name, values in zip(names, session.run(names, {"item": item[None]}), strict=True):
            rows = values.reshape(-1, values.shape[-1])
            summaries[name].append((rows.mean(0), rows.min(0), rows.max(0)))
    found = {}
    for name, summary in summaries.items():
        centre = np.array(summary)[:, 0].mean(0)
        found[name] = centre, np.abs(np.array(summary) - centre).max((0, 1))
    return found


def _rounded(values: Floats, axis: int) -> tuple[NDArray[np.int8], Floats]:
    scales = np.abs(values).max(axis, keepdims=True).clip(1e-12) / 127
    return np.rint(values / scales).astype(np.int8), scales


class _Rewriter:
    def __init__(
        self, graph: onnx.GraphProto, activations: dict[str, tuple[Floats, Floats]]
    ) -> None:
        self._graph, self._activations, self._products = graph, activations, _products(graph)
        self._constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self._nodes: list[onnx.NodeProto] = []
        self._quantised: dict[str, _Bytes] = {}

    def rewritten(self) -> tuple[list[onnx.NodeProto], list[onnx.TensorProto]]:
        products, biases = {node.output[0] for node in self._products}, self._biases()
        absorbed = {output for _, output in biases.values()}
        for node in self._graph.node:
            output = node.output[0]
            if output in products:
                self._product(node, *biases.get(output, (np.float32(0), output)))
            elif self._is_table_lookup(node):
                self._lookup(node)
            elif output not in absorbed:
                self._nodes.append(node)
        used = {name for node in self._nodes for name in node.input}
        kept = [(values, name) for name, values in self._constants.items() if name in used]
        return self._nodes, [numpy_helper.from_array(*each) for each in kept]

    def _biases(self) -> dict[str, tuple[Any, str]]:
        """For each product that only has a constant added: that constant, and the sum's name."""
        readers = Counter(name for node in self._graph.node for name in node.input)
        products = {node.output[0] for node in self._products if readers[node.output[0]] == 1}
        return {
            product: (self._constants[bias], node.output[0])
            for node in self._graph.node
            if node.op_type == "Add"
            for product, bias in (node.input, node.input[::-1])
            if product in products and bias in self._constants
        }

    def _product(self, node: onnx.NodeProto, bias: Floats, output: str) -> None:
        if node.input[0] not in self._quantised:
            self._quantised[node.input[0]] = self._quantise(node.input[0])
        source, weights = self._quantised[node.input[0]], self._constants[node.input[1]]
        rounded, scales = _rounded(weights * source.spread[:, None], 0)
        inputs = source.name, rounded, np.float32(1 / 127), scales[0], np.uint8(128)
        sums = self._op("MatMulIntegerToFloat", *inputs, domain=_CONTRIB)
        scaled = self._op("Mul", sums, source.token_scale)
        self._op("Add", scaled, bias + source.centre @ weights, output=output)

    def _quantise(self, name: str) -> _Bytes:
        centre, reach = self._activations[name]
        readers = [
            self._constants[each.input[1]] for each in self._products if each.input[0] == name
        ]
        weight = np.hstack(readers).std(1)
        # The floors are for channels that happened to be quiet during calibration, or are dead.
        ratio = (reach + 0.3 * reach.mean() + 1e-6) / (weight + 0.01 * weight.mean() + 1e-6)
        spread = (ratio**_SMOOTHING).astype(np.float32)
        even = self._op("Mul", self._op("Sub", name, centre), 1 / spread)
        largest = self._op("ReduceMax", self._op("Abs", even), np.array([-1]))
        token_scale = self._op("Max", largest, np.float32(1e-12))
        unit = self._op("Mul", even, self._op("Reciprocal", token_scale))
        rounded = self._op("QuantizeLinear", unit, np.float32(1 / 127), np.uint8(128))
        return _Bytes(rounded, centre, spread, token_scale)

    def _is_table_lookup(self, node: onnx.NodeProto) -> bool:
        if node.op_type != "Gather" or any(each.i for each in node.attribute):
            return False
        table = self._constants.get(node.input[0], np.empty(0))
        return table.ndim == 2 and table.dtype == np.float32 and len(table) >= _LEAST_TABLE_ROWS

    def _lookup(self, node: onnx.NodeProto) -> None:
        rounded, scales = _rounded(self._constants[node.input[0]], 1)
        rows = self._op(
            "Cast", self._op("Gather", rounded, node.input[1]), to=onnx.TensorProto.FLOAT
        )
        self._op("Mul", rows, self._op("Gather", scales, node.input[1]), output=node.output[0])

    def _op(self, kind: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add a node whose inputs are names or constants, and return its output's name."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = output or f"int8/value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, values: Any) -> str:
        name = f"int8/constant{len(self._constants)}"
        self._constants[name] = np.asarray(values)
        return name
