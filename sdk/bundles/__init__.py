"""Writing, loading and describing a bundle."""
