"""Checks of ONNX import and export, against ONNX Runtime and PyTorch."""
