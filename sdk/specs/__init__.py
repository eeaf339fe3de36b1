"""Inputs, claims, specs and their text."""
