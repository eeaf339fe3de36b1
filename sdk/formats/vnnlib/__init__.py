"""VNN-LIB specs, in."""
