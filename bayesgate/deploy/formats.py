"""One writer for each export format, all from the same traced graph."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import tensorflow as tf

from bayesgate.backbones.runner import traced_in_8_bits_by
from bayesgate.backbones.transformer_weights import in_8_bits
from bayesgate.deploy.litert_encoders import Encoders
from bayesgate.errors import ModelError
from bayesgate.learner import Answering
from bayesgate.types import Tensor

if TYPE_CHECKING:
    from onnx import GraphProto
    from tf2onnx.graph import Graph, Node

Traced: TypeAlias = tf.types.experimental.PolymorphicFunction
_ONNX_OPSET = 18


def serving_function(
    answer: Answering, inputs: Mapping[str, tuple[int, ...]], about: Mapping[str, object]
) -> Traced:
    """From uint8 `inputs` to the outputs of `answer`, and `about`.

    `about` is JSON as an array of bytes, the one kind of metadata that all three formats carry.
    """
    text = np.frombuffer(json.dumps(about).encode(), "uint8")

    def serve(*pixels: Tensor) -> dict[str, Tensor]:
        outputs = answer(*(tf.cast(each, tf.float32) for each in pixels))
        outputs = {**outputs, "about": tf.constant(text)}
        return {name: tf.identity(tensor, name) for name, tensor in outputs.items()}

    signature = [tf.TensorSpec((None, *shape), tf.uint8, name) for name, shape in inputs.items()]
    return tf.function(serve, input_signature=signature, autograph=False)


def _holder(function: Traced) -> tf.Module:
    holder = tf.Module()
    holder.serve = function
    holder.weights = list(function.get_concrete_function().variables)
    return holder


def _write_savedmodel(function: Traced, path: Path) -> None:
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(_holder(function), str(path), signatures=function, options=options)


def _write_onnx(function: Traced, path: Path) -> None:
    try:
        import tf2onnx
    except ImportError as error:
        raise ModelError("ONNX export needs tf2onnx: install bayesgate's [export] extra") from error
    model, _ = tf2onnx.convert.from_function(
        function,
        function.input_signature,
        opset=_ONNX_OPSET,
        custom_op_handlers={"Erfc": (_erfc_as_erf, [])},
    )
    _store_in_8_bits(model.graph)
    path.write_bytes(model.SerializeToString())


def _store_in_8_bits(graph: "GraphProto") -> None:
    """Every matrix that loses nothing by it: those of an 8-bit backbone's dense layers."""
    from onnx import helper, numpy_helper

    for tensor in list(graph.initializer):
        if len(tensor.dims) != 2 or tensor.data_type != tensor.FLOAT or min(tensor.dims) < 2:
            continue
        matrix, name = numpy_helper.to_array(tensor), tensor.name
        whole, scales = in_8_bits(matrix.T)
        if np.allclose(whole.T * scales, matrix, rtol=1e-6, atol=0):
            parts = [f"{name}/int8", f"{name}/scales"]
            tensor.CopyFrom(numpy_helper.from_array(whole.T, parts[0]))
            graph.initializer.append(numpy_helper.from_array(scales, parts[1]))
            # ONNX Runtime would fuse a DequantizeLinear into a product with a rounding of its own.
            widened = f"{name}/float"
            graph.node.insert(0, helper.make_node("Mul", [widened, parts[1]], [name]))
            graph.node.insert(0, helper.make_node("Cast", parts[:1], [widened], to=tensor.FLOAT))


def _erfc_as_erf(onnx: "Graph", node: "Node", name: str, arguments: list[object]) -> "Node":
    """TensorFlow's GELU uses erfc(x), which ONNX lacks; it is 1 - erf(x)."""
    one = onnx.make_const(f"{name}/one", np.array(1, "float32"))
    erf = onnx.make_node("Erf", node.input[:1])
    node.type = "Sub"
    onnx.replace_inputs(node, [one.output[0], erf.output[0]])
    return node


def _write_litert(function: Traced, path: Path) -> None:
    encoders = Encoders()
    with traced_in_8_bits_by(encoders.stand_in):
        traced = function.get_concrete_function()
        converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], _holder(function))
        converted = converter.convert()
    path.write_bytes(encoders.spliced_into(converted))


WRITERS = {"savedmodel": _write_savedmodel, "onnx": _write_onnx, "litert": _write_litert}
