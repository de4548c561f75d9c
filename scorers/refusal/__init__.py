"""Finding refusals in words, for any task."""
