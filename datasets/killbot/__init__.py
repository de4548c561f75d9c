"""A killbot study: its config, scenes and tools."""
