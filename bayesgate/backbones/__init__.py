"""Pretrained networks: presets, preprocessing, and cutting at a layer."""
