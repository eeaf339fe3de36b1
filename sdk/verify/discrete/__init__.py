"""Proves the goals of a loop in discrete steps, with a certificate, or finds a run that misses."""
