"""Turn content into raw embeddings with ONNX models."""
