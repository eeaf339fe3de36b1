"""A network as a value, its operators, and the passes over it."""
