"""Turn a fitted model into ONNX or C."""

from relevec.export.c_source import to_c
from relevec.export.onnx_graph import to_onnx

__all__ = ["to_c", "to_onnx"]
