"""killbot's rates and contrasts."""
