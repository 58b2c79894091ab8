"""Layers from ONNX models. Needs the `onnx` extra."""
