"""Converters from ONNX's ops, a file for each family. Importing one registers it."""

from ge_mlir.frontends.onnx.converters import elementwise, layers, reductions, tensors

__all__ = ["elementwise", "layers", "reductions", "tensors"]
