"""Frozen transformers on a CPU, run by LiteRT: quicker than TensorFlow, and without its import."""
