"""Runs exported models in their own runtime: run_exported.py FORMAT PIXELS.npy FILE..."""

import sys

import numpy as np


def savedmodel(path, pixels):
    import tensorflow as tf

    model = tf.saved_model.load(path)
    return model.signatures["serving_default"](pixels=tf.constant(pixels))


def onnx(path, pixels):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, {"pixels": pixels}), strict=True))


def litert(path, pixels):
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(path).get_signature_runner()(pixels=pixels)


if __name__ == "__main__":
    runtime, pixels_file, *paths = sys.argv[1:]
    for path in paths:
        np.savez(f"{path}.npz", **globals()[runtime](path, np.load(pixels_file)))
    assert "bayesgate" not in sys.modules
