"""Sparse polynomial zonotopes, and their images under a network (docs/internals/polyzono.md)."""
