"""Makes the ONNX encoders that `palate.encoders` runs."""
