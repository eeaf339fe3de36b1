"""Encloses every trajectory of a closed loop, or finds one that misses a goal."""
