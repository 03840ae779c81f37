"""Fitted models as spreadsheets, source code and ONNX."""
