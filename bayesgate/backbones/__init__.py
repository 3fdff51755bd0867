"""Pretrained networks: presets, preprocessing, cutting at a layer, and the feature cache."""
