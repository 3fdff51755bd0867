"""Keeps a documented import working."""

from bayesgate.features.images import Images

__all__ = ["Images"]
