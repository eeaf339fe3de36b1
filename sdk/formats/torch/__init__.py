"""Torch modules, in."""
