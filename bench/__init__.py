"""Compares graphc with ONNX Runtime, through graphc's command-line tools only."""
