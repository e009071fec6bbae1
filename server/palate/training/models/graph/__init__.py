"""The knowledge graph, its embeddings and its paths."""
