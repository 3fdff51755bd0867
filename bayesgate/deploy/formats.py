"""One writer for each export format, all from the same traced graph."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import tensorflow as tf

from bayesgate.errors import ModelError
from bayesgate.types import Tensor

if TYPE_CHECKING:
    from tf2onnx.graph import Graph, Node

Traced: TypeAlias = tf.types.experimental.PolymorphicFunction
_ONNX_OPSET = 18


def serving_function(
    graph: Callable[[Tensor], dict[str, Tensor]], about: Mapping[str, object]
) -> Traced:
    """From uint8 pixels to the graph's outputs and `about`.

    `about` is JSON as an array of bytes, the one kind of metadata that all three formats carry.
    """
    size = about["image_size"]
    text = np.frombuffer(json.dumps(about).encode(), "uint8")

    def serve(pixels: Tensor) -> dict[str, Tensor]:
        outputs = {**graph(tf.cast(pixels, tf.float32)), "about": tf.constant(text)}
        return {name: tf.identity(tensor, name) for name, tensor in outputs.items()}

    signature = [tf.TensorSpec((None, size, size, 3), tf.uint8, "pixels")]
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
    path.write_bytes(model.SerializeToString())


def _erfc_as_erf(onnx: "Graph", node: "Node", name: str, arguments: list[object]) -> "Node":
    """TensorFlow's GELU uses erfc(x), which ONNX lacks; it is 1 - erf(x)."""
    one = onnx.make_const(f"{name}/one", np.array(1, "float32"))
    erf = onnx.make_node("Erf", node.input[:1])
    node.type = "Sub"
    onnx.replace_inputs(node, [one.output[0], erf.output[0]])
    return node


def _write_litert(function: Traced, path: Path) -> None:
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [function.get_concrete_function()], _holder(function)
    )
    path.write_bytes(converter.convert())


WRITERS = {"savedmodel": _write_savedmodel, "onnx": _write_onnx, "litert": _write_litert}
